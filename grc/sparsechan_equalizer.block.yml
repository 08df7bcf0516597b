id: sparsechan_equalizer
label: Channel Equalizer
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: fmt
  label: Frame Format
  dtype: raw
  default: None
- id: opt
  label: Options
  dtype: raw
  default: None
  hide: ${ 'part' if opt is None else 'none' }
- id: domain
  label: Input
  dtype: enum
  default: frequency
  options: [frequency, time]
  option_labels: [Frequency Domain, Time Domain]
  hide: ${ 'part' if domain == 'frequency' else 'none' }
- id: length_tag_key
  label: Length Tag Key
  dtype: string
  default: frame_len
- id: frame_len
  label: Fixed Frame Length
  dtype: int
  default: '0'
  hide: ${ 'part' if frame_len == 0 else 'none' }
- id: samp_rate
  label: Sample Rate
  dtype: raw
  default: None
  hide: ${ 'part' if samp_rate is None else 'none' }
- id: llr_output
  label: LLR Output
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part
- id: lsb_first
  label: Bit Order
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [MSB First, LSB First]
  hide: ${ 'part' if llr_output == 'True' else 'all' }
- id: pilot_tag_key
  label: Pilot Tag Key
  dtype: string
  default: pilots
  category: Advanced
  hide: part
- id: constellation_tag_key
  label: Constellation Tag Key
  dtype: string
  default: constellation
  category: Advanced
  hide: part
- id: symbols_skipped
  label: Symbols Skipped
  dtype: int
  default: '0'
  category: Advanced
  hide: part
- id: packet_len_tag_key
  label: Packet Length Tag Key
  dtype: string
  default: ''
  category: Advanced
  hide: part
- id: antennas
  label: Antennas
  dtype: raw
  default: '1'
  hide: ${ 'part' if antennas == 1 else 'none' }

inputs:
- label: in
  domain: stream
  dtype: complex
  vlen: ${ getattr(fmt, 'fft_len', 64) }
  multiplicity: ${ len(antennas) if hasattr(antennas, 'positions') else antennas }

outputs:
- label: out
  domain: stream
  dtype: complex
  vlen: ${ getattr(fmt, 'fft_len', 64) }
  multiplicity: ${ getattr(fmt, 'ports', 1) }
- label: llr
  domain: stream
  dtype: float
  multiplicity: ${ getattr(fmt, 'ports', 1) }
  hide: ${ llr_output == 'False' }
- id: estimate
  domain: message
  optional: true

asserts:
- >-
  ${ fmt is None or isinstance(fmt, sparsechan.frame_format)
  # Frame Format is the ID of a Frame Format block, or None }
- >-
  ${ opt is None or isinstance(opt, sparsechan.options)
  # Options is the ID of an Estimator Options block, or None }
- >-
  ${ 0 <= frame_len <= getattr(fmt, 'max_symbols', 65536)
  # a frame has up to 65536 symbols and 2^24 cells }
- >-
  ${ frame_len > 0 or length_tag_key != ''
  # give a Length Tag Key or a Fixed Frame Length }
- >-
  ${ samp_rate is None or 0 <= samp_rate < 1e15
  # Sample Rate is in Hz, or None }
- >-
  ${ 0 <= symbols_skipped <= 65536
  # Symbols Skipped is a count }
- >-
  ${ len({length_tag_key or 1, pilot_tag_key or 2, constellation_tag_key or 3, packet_len_tag_key or 4}) == 4
  # each tag needs a key of its own }
- >-
  ${ isinstance(antennas, sparsechan.antenna_array) or antennas in range(1, 17)
  # Antennas is a count up to 16, or the ID of an Antenna Array block }

templates:
  imports: from gnuradio import sparsechan
  make: |-
    sparsechan.equalizer(
        ${fmt or None},
        ${opt or None},
        length_tag_key=${length_tag_key},
        pilot_tag_key=${pilot_tag_key},
        constellation_tag_key=${constellation_tag_key},
        frame_len=${frame_len},
        time_domain=${domain == 'time'},
        samp_rate=${samp_rate or None},
        symbols_skipped=${symbols_skipped},
        packet_len_tag_key=${packet_len_tag_key},
        lsb_first=${lsb_first},
        antennas=${antennas or 1})
  callbacks:
  - set_format(${fmt or None})
  - set_options(${opt or None})
  - set_frame_len(${frame_len})
  - set_samp_rate(${samp_rate or None})

documentation: |-
  Estimates the channel and the carrier offset of each OFDM frame, and takes both out. It replaces OFDM Channel Estimation and OFDM Frame Equalizer together.

  Input: one OFDM symbol in each item. Frequency Domain is the output of an FFT with Shift on. Time Domain is the same symbol before that FFT, with no prefix.
    A length tag on a frame's first symbol counts its symbols, sync words included. With no such tags, set Fixed Frame Length.
    A pilots tag on any symbol is a complex vector of FFT length for each port in turn. Its non-zero cells are known.
    A constellation tag on any symbol is a complex vector of points, in force to the frame's end.

  Outputs
    out: the symbols after the sync words, unsliced, DC in the middle, at the scale at which they were sent. Each frame has a length tag. A frame that gave no estimate is zeros.
    llr: with LLR Output, ln P(1)/P(0) for each bit of the data cells, as the FEC decoders take it, with a length tag for each frame. A cell's bits are its point's index, so the format or a tag must give a constellation.
    With several ports in the format, each has an out and an llr.
    estimate: a PDU for each frame, as from the Channel Estimator.

  Frame Format: the ID of a Frame Format block. None is the format of the OFDM Transmitter.
  Options: the ID of an Estimator Options block, or None.
  Fixed Frame Length: in symbols, sync words included. 0 leaves it to the tags.
  Sample Rate: in Hz, for cfo_hz. None takes it from rx_rate tags.
  Symbols Skipped: symbols taken out upstream, such as a header. The carrier lists start after them.
  Packet Length Tag Key: a tag that counts the frame's used data cells, when the last symbol is not full.
  Bit Order: which bit of a point's index comes first on llr.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

  In place of the payload equalizer of a stock receiver: a format with Sync Words (), and Symbols Skipped 1.

file_format: 1
