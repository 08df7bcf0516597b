id: sparsechan_dab_rx
label: DAB Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: samp_rate
  label: Sample Rate
  dtype: real
  default: 2.048e6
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
- id: estimate
  domain: message
  optional: true
- id: symbols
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
    sparsechan.dab_rx(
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
  Finds and follows a DAB or DAB+ ensemble in mode I, and lists the paths of each 96 ms frame from all of its symbols. It plays no audio. There is no threshold to set.

  Input: complex samples at any level and any rate from 1.54 Msamples/s up.

  Outputs
    estimate: a PDU for each frame. Its vector is the frequency response on 2,048 carriers, DC in the middle. Its dictionary has valid and status, the paths' delays (samples at 2.048 MHz) and gains, cfo_hz, sfo_ppm, snr_db and crc_ok; and, where they were read, ensemble_id and cif_count.
    symbols: a PDU of each frame's equalized cells, for a constellation plot.

  Sample Rate: in Hz. It must be the source's rate.
  Frequency Offset: where the signal's centre is in the input, in Hz.
  Bandwidth: the signal's own sample rate in Hz. None is 2.048e6.
  Real-Valued Input: the input comes from Float To Complex, and Frequency Offset is its carrier.
  Options: the ID of an Estimator Options block, or None.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
