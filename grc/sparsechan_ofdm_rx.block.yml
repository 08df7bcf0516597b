id: sparsechan_ofdm_rx
label: OFDM Receiver (Sparse Channel)
category: '[Sparse Channel]'
flags: [python]

# The ids and defaults are those of digital_ofdm_rx, so that a flowgraph moves by changing one id.
parameters:
- id: fft_len
  label: FFT Length
  dtype: int
  default: '64'
- id: cp_len
  label: Cyclic Prefix Length
  dtype: int
  default: '16'
- id: packet_len_key
  label: Packet Length Tag Key
  dtype: string
  default: '"length"'
- id: occupied_carriers
  label: Occupied Carriers
  dtype: raw
  default: ()
  hide: ${ 'part' if repr(occupied_carriers) in ('()', '[]', 'None') else 'none' }
- id: pilot_carriers
  label: Pilot Carriers
  dtype: raw
  default: ()
  hide: ${ 'part' if repr(pilot_carriers) in ('()', '[]', 'None') else 'none' }
- id: pilot_symbols
  label: Pilot Symbols
  dtype: raw
  default: ()
  hide: ${ 'part' if repr(pilot_symbols) in ('()', '[]', 'None') else 'none' }
- id: sync_word1
  label: Sync Word 1
  dtype: raw
  default: ()
  hide: ${ 'part' if repr(sync_word1) in ('()', '[]', 'None') else 'none' }
- id: sync_word2
  label: Sync Word 2
  dtype: raw
  default: ()
  hide: ${ 'part' if repr(sync_word2) in ('()', '[]', 'None') else 'none' }
- id: header_mod
  label: Header Modulation
  dtype: enum
  default: '"BPSK"'
  options: ['"BPSK"', '"QPSK"']
  option_labels: [BPSK, QPSK]
  option_attributes:
    bps: ['1', '2']
- id: payload_mod
  label: Payload Modulation
  dtype: enum
  default: '"BPSK"'
  options: ['"BPSK"', '"QPSK"', '"8-PSK"', '"16-QAM"', '"other"']
  option_labels: [BPSK, QPSK, 8-PSK, 16-QAM, Other]
  option_attributes:
    bps: ['1', '2', '3', '4', None]
- id: constellation
  label: Constellation
  dtype: raw
  default: None
  hide: ${ 'none' if payload_mod.bps == 'None' else 'all' }
- id: scramble_bits
  label: Scramble Bits
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: ${ 'part' if scramble_bits == 'False' else 'none' }
- id: samp_rate
  label: Sample Rate
  dtype: raw
  default: None
  hide: ${ 'part' if samp_rate is None else 'none' }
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
  category: Advanced
  hide: ${ 'part' if opt is None else 'none' }
- id: log
  label: Log Each Frame
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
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
  multiplicity: ${ len(antennas) if hasattr(antennas, 'positions') else antennas }

outputs:
- label: out
  domain: stream
  dtype: byte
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
  ${ 8 <= fft_len <= 32768
  # FFT Length is out of range }
- >-
  ${ 0 <= cp_len <= fft_len
  # the prefix is at most as long as the FFT }
- >-
  ${ packet_len_key != ''
  # packets need a Packet Length Tag Key }
- >-
  ${ companion.carriers_fit(fft_len, occupied_carriers, pilot_carriers, pilot_symbols)
  # carriers are whole numbers within the FFT (the default ones reach 26), and each pilot carrier needs one pilot symbol }
- >-
  ${ companion.word_fits(fft_len, sync_word1) and companion.word_fits(fft_len, sync_word2)
  # a sync word has FFT Length cells, not all zero }
- >-
  ${ payload_mod.bps != 'None' or sparsechan.packet_waveform(sparsechan.frame_format(constellation=constellation)) and constellation is not None
  # Other needs a Constellation of 2, 4, 8... points }
- >-
  ${ samp_rate is None or 0 < samp_rate < 1e15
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
  imports: |-
    from gnuradio import sparsechan
    from gnuradio.sparsechan import companion
  make: |-
    sparsechan.ofdm_rx(
        fft_len=${fft_len},
        cp_len=${cp_len},
        packet_length_tag_key=${packet_len_key},
        **companion.carriers(
            (${occupied_carriers or None}), (${pilot_carriers or None}), (${pilot_symbols or None})),
        % if sync_word1:
        **companion.sync_words((${sync_word1}), (${sync_word2 or None})),
        % else:
        sync_word2=(${sync_word2 or None}),
        % endif
        bps_header=${header_mod.bps},
        bps_payload=${payload_mod.bps},
        % if payload_mod.bps == 'None':
        constellation=(${constellation}),
        % endif
        debug_log=${log},
        scramble_bits=${scramble_bits},
        opt=${opt or None},
        samp_rate=${samp_rate or None},
        freq_offset=${freq_offset or 0},
        bandwidth=${bandwidth or None},
        real_valued=${real_valued},
        antennas=${antennas or 1})
  callbacks:
  - set_options(${opt or None})
  - set_samp_rate(${samp_rate or None})
  - set_freq_offset(${freq_offset or 0})
  - set_bandwidth(${bandwidth or None})

documentation: |-
  Receives the packets of GNU Radio's OFDM Transmitter, in place of its OFDM Receiver. Give it the transmitter's settings.

  Input: complex samples, at any level, with a carrier offset as large as the guard band allows.

  Outputs
    out: the bytes of each packet whose CRC is right. The first has the length tag, packet_num and rx_time.
    estimate: a PDU for each frame with a good header. Its vector is the frequency response, DC in the middle. Its dictionary has crc_ok, the paths' delays (samples) and gains, cfo (carrier spacings), cfo_hz, snr_db, and offset (samples).
    symbols: a PDU of each frame's equalized payload cells.
    bytes: a PDU of each decoded payload, also when its checksum is wrong. Its dictionary is the estimate's, with crc_ok.

  Carriers, pilots and sync words: a cleared field is the transmitter's default, as in the stock block, and so is None. So is (), except that beside your own carriers it means no pilots, and beside your own or a cleared Sync Word 1 no second word.
  Constellation: with Other, a constellation object or its points, indexed by their bits.
  Sample Rate: the input's, in Hz. None takes it from rx_rate tags. Behind a resampler, set it: the tags are then wrong.
  Frequency Offset: where the signal's centre is in the input, in Hz.
  Bandwidth: the signal's own sample rate, FFT length times the carrier spacing, in Hz. The input is resampled to it. None is the Sample Rate.
  Real-Valued Input: the input comes from Float To Complex, and Frequency Offset is its carrier.
  Options: the ID of an Estimator Options block, or None.
  Log Each Frame: a line in the console, where the stock block writes files.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
