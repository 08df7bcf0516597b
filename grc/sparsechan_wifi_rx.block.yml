id: sparsechan_wifi_rx
label: Wi-Fi Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: samp_rate
  label: Sample Rate
  dtype: real
  default: 20e6
- id: freq_offset
  label: Frequency Offset
  dtype: real
  default: '0'
  hide: ${ 'none' if freq_offset else 'part' }
- id: bandwidth
  label: Bandwidth
  dtype: raw
  default: None
  hide: ${ 'part' if bandwidth is None else 'none' }
- id: real_valued
  label: Real-Valued Input
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  category: Advanced
  hide: part
- id: opt
  label: Options
  dtype: raw
  default: None
  hide: ${ 'part' if opt is None else 'none' }
- id: antennas
  label: Antennas
  dtype: raw
  default: '1'
  hide: ${ 'part' if antennas == 1 else 'none' }

inputs:
- label: in
  domain: stream
  dtype: complex
  multiplicity: ${ len(antennas) if hasattr(antennas, 'positions') else antennas }

outputs:
- id: frames
  domain: message
  optional: true
- id: estimate
  domain: message
  optional: true
- id: symbols
  domain: message
  optional: true
- id: bytes
  domain: message
  optional: true

asserts:
- >-
  ${ samp_rate > 0
  # Sample Rate is in Hz }
- >-
  ${ opt is None or isinstance(opt, sparsechan.options)
  # Options is the ID of an Estimator Options block, or None }
- >-
  ${ bandwidth is None or 0 < bandwidth < 1e15
  # Bandwidth is in Hz, or None }
- >-
  ${ abs(freq_offset) <= samp_rate / 2
  # Frequency Offset is within half the Sample Rate }
- >-
  ${ isinstance(antennas, sparsechan.antenna_array) or antennas in range(1, 17)
  # Antennas is a count up to 16, or the ID of an Antenna Array block }

templates:
  imports: from gnuradio import sparsechan
  make: |-
    sparsechan.wifi_rx(
        ${samp_rate},
        ${opt or None},
        freq_offset=${freq_offset or 0},
        bandwidth=${bandwidth or None},
        real_valued=${real_valued},
        antennas=${antennas or 1})
  callbacks:
  - set_options(${opt or None})
  - set_freq_offset(${freq_offset or 0})

documentation: |-
  Receives 802.11a, g, p, n and ac, and finds each frame's multipath channel and carrier offset from the whole frame. There is no threshold to set.

  Input: complex samples at any level and any rate that holds the channel.

  Outputs
    frames: a PDU of bytes for each MAC frame whose FCS is right. The FCS is its last four bytes, and its dictionary is the estimate's.
    estimate: a PDU for each frame with a plausible SIGNAL field. Its vector is the frequency response on 64 carriers for each 20 MHz, DC in the middle, from each space-time stream to each antenna. Its dictionary has valid and status, the paths' delays (samples) and gains, cfo_hz, sfo_ppm, snr_db, crc_ok and standard; and, where they are known, rate_mbps, mcs, length (bytes) and sender.
    symbols: a PDU of each frame's equalized data cells, for a constellation plot.
    bytes: as frames, but also when the FCS is wrong; crc_ok tells.

  Several spatial streams are decoded when there are as many antennas, and estimated in any case. Frames of 802.11ax and later are not decoded: their estimate comes from the legacy preamble alone.

  Sample Rate: in Hz. It must be the source's rate.
  Frequency Offset: where the signal's centre is in the input, in Hz.
  Bandwidth: the channel's width in Hz: 20e6 for 802.11a and g, 10e6 for 802.11p, and 20e6, 40e6 or 80e6 for 802.11n and ac. A wide channel's narrower frames are received too. None is the widest of 20, 10 and 5 MHz whose carriers fit; below 5 Msamples/s it is the Sample Rate, for a link that is clocked down.
  Real-Valued Input: the input comes from Float To Complex, and Frequency Offset is its carrier.
  Options: the ID of an Estimator Options block, or None.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
