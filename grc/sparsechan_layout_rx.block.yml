id: sparsechan_layout_rx
label: Layout Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: fmt
  label: Frame Format
  dtype: raw
  default: None
- id: frame_len
  label: Frame Length (symbols)
  dtype: int
  default: '12'
- id: zero_padded
  label: Guard
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Cyclic Prefix, Zero Padding]
- id: samp_rate
  label: Sample Rate
  dtype: raw
  default: None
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
  hide: ${ 'part' if real_valued == 'False' else 'none' }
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
  ${ fmt is None or isinstance(fmt, sparsechan.frame_format)
  # Frame Format is the ID of a Frame Format block, or None }
- >-
  ${ frame_len > 0
  # Frame Length is at least one symbol, and includes the sync words }
- >-
  ${ samp_rate is None or samp_rate > 0
  # Sample Rate is in Hz, or None }
- >-
  ${ opt is None or isinstance(opt, sparsechan.options)
  # Options is the ID of an Estimator Options block, or None }
- >-
  ${ bandwidth is None or 0 < bandwidth < 1e15
  # Bandwidth is in Hz, or None }
- >-
  ${ samp_rate is None or abs(freq_offset) <= samp_rate / 2
  # Frequency Offset is within half the Sample Rate }
- >-
  ${ isinstance(antennas, sparsechan.antenna_array) or antennas in range(1, 17)
  # Antennas is a count up to 16, or the ID of an Antenna Array block }

templates:
  imports: from gnuradio import sparsechan
  make: |-
    sparsechan.layout_rx(
        ${fmt or None},
        ${frame_len},
        ${zero_padded},
        ${samp_rate or None},
        ${opt or None},
        freq_offset=${freq_offset or 0},
        bandwidth=${bandwidth or None},
        real_valued=${real_valued},
        antennas=${antennas or 1})
  callbacks:
  - set_options(${opt or None})
  - set_freq_offset(${freq_offset or 0})

documentation: |-
  Finds and follows the frames of any OFDM format by its guards and its pilots, and lists the paths of each. It needs no sync word. A format of up to 400 ksamples/s is taken for sound, whose time scale may be off by 2,000 ppm.

  Input: complex samples at any level. For a microphone or a hydrophone, use Float To Complex and set Real-Valued Input.

  Outputs
    estimate: a PDU for each frame. Its vector is the frequency response, DC in the middle. Its dictionary has valid and status, the paths' delays (samples at the format's rate) and gains, cfo (carrier spacings), cfo_hz, snr_db, and the time scale as sfo_ppm.
    symbols: a PDU of each frame's equalized data cells, for a constellation plot.

  Frame Format: the ID of a Frame Format block with pilots or sync words.
  Frame Length: symbols in a frame, sync words included.
  Guard: with Zero Padding, each symbol is followed by silence as long as the format's prefix.
  Sample Rate: the input's, in Hz. None takes it from rx_rate tags.
  Frequency Offset: where the signal's centre is in the input, in Hz.
  Bandwidth: the format's own sample rate in Hz, to which the input is resampled. None is the Sample Rate.
  Real-Valued Input: the input comes from Float To Complex, and Frequency Offset is its carrier.
  Options: the ID of an Estimator Options block, or None.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
