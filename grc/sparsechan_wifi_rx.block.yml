id: sparsechan_wifi_rx
label: Wi-Fi Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: samp_rate
  label: Sample Rate
  dtype: real
  default: 20e6
  options: [20e6, 10e6, 5e6]
  option_labels: ['20 MHz (802.11a/g)', '10 MHz (802.11p)', '5 MHz']
- id: opt
  label: Options
  dtype: raw
  default: None
  hide: ${ 'part' if opt is None else 'none' }

inputs:
- label: in
  domain: stream
  dtype: complex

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

asserts:
- >-
  ${ samp_rate > 0
  # Sample Rate is in Hz }
- >-
  ${ opt is None or isinstance(opt, sparsechan.options)
  # Options is the ID of an Estimator Options block, or None }

templates:
  imports: from gnuradio import sparsechan
  make: sparsechan.wifi_rx(${samp_rate}, ${opt or None})
  callbacks:
  - set_options(${opt or None})

documentation: |-
  Receives 802.11a, g and p at all eight rates, and finds each frame's multipath channel and carrier offset from the whole frame. There is no threshold to set.

  Input: complex samples at any level, of one channel, at a sample rate equal to the channel's width.

  Outputs
    frames: a PDU of bytes for each MAC frame whose FCS is right. The FCS is its last four bytes, and its dictionary is the estimate's.
    estimate: a PDU for each frame with a plausible SIGNAL field. Its vector is the frequency response on 64 carriers, DC in the middle. Its dictionary has valid and status, the paths' delays (samples) and gains, cfo_hz, sfo_ppm, snr_db, crc_ok and standard; and, where they are known, rate_mbps, length (bytes) and sender.
    symbols: a PDU of each frame's equalized data cells, for a constellation plot.

  Frames of 802.11n and later are not decoded. Their estimate comes from the legacy preamble alone.

  Sample Rate: in Hz. It must be the source's rate.
  Options: the ID of an Estimator Options block, or None.

file_format: 1
