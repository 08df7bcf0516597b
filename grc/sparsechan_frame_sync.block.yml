id: sparsechan_frame_sync
label: Frame Sync
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: fmt
  label: Frame Format
  dtype: raw
  default: None
  hide: ${ 'all' if length_from == 'wifi' else 'none' }
- id: length_from
  label: Frame Length From
  dtype: enum
  default: fixed
  options: [fixed, packet, wifi]
  option_labels: [Fixed Length, OFDM Transmitter's Header, Wi-Fi SIGNAL Field]
  hide: ${ 'part' if length_from == 'fixed' else 'none' }
- id: frame_len
  label: Frame Length (symbols)
  dtype: int
  default: '12'
  hide: ${ 'none' if length_from == 'fixed' else 'all' }
- id: bps_header
  label: Header Modulation
  dtype: enum
  default: '1'
  options: ['1', '2', '3']
  option_labels: [BPSK, QPSK, 8-PSK]
  hide: ${ 'none' if length_from == 'packet' else 'all' }
- id: scramble_bits
  label: Scramble Bits
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: ${ 'none' if length_from == 'packet' else 'all' }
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
- id: max_cfo
  label: Max Offset (carriers)
  dtype: raw
  default: None
  category: Advanced
  hide: part
- id: length_tag_key
  label: Length Tag Key
  dtype: string
  default: frame_len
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
  dtype: complex
  vlen: ${ 64 if length_from == 'wifi' else getattr(fmt, 'fft_len', 64) }
  multiplicity: ${ len(antennas) if hasattr(antennas, 'positions') else antennas }

asserts:
- >-
  ${ fmt is None or isinstance(fmt, sparsechan.frame_format)
  # Frame Format is the ID of a Frame Format block, or None }
- >-
  ${ length_from == 'wifi' or getattr(fmt, 'n_sync_words', 2) > 0
  # frames are found by their sync words, so the format needs some }
- >-
  ${ length_from != 'fixed' or getattr(fmt, 'n_sync_words', 2) <= frame_len <= getattr(fmt, 'max_symbols', 65536)
  # Frame Length includes the sync words, and is at most 65536 symbols and 2^24 cells }
- >-
  ${ samp_rate is None or 0 < samp_rate < 1e15
  # Sample Rate is in Hz, or None }
- >-
  ${ max_cfo is None or max_cfo >= 0
  # Max Offset is a size, without a sign }
- >-
  ${ length_tag_key != ''
  # the next block needs a Length Tag Key }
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
    sparsechan.frame_sync(
        % if length_from == 'packet':
        sparsechan.packet_waveform(
            ${fmt or None}, bps_header=${bps_header}, scramble_bits=${scramble_bits}),
        % elif length_from == 'wifi':
        sparsechan.wifi_waveform(),
        % else:
        ${fmt or None},
        frame_len=${frame_len},
        % endif
        max_cfo=${max_cfo or None},
        samp_rate=${samp_rate or None},
        length_tag_key=${length_tag_key},
        freq_offset=${freq_offset or 0},
        bandwidth=${bandwidth or None},
        real_valued=${real_valued},
        antennas=${antennas or 1})
  callbacks:
  - set_max_cfo(${max_cfo or None})
  - set_samp_rate(${samp_rate or None})
  - set_freq_offset(${freq_offset or 0})
  - set_bandwidth(${bandwidth or None})

documentation: |-
  Finds OFDM frames in a stream of samples by their sync words. There is no threshold to set.

  Input: complex samples, at any level.

  Output: one OFDM symbol in each item, DC in the middle, for the Channel Estimator or the Equalizer. The carrier offset is still in the symbols, so their estimate's cfo is the total. A frame's first symbol has the tags frame_len, sample_offset (where the frame starts in the input), rx_time, cfo_hint and cfo_reach. A frame that is cut short is dropped, with a warning.

  Frame Format: the ID of a Frame Format block with sync words. None is the format of the OFDM Transmitter.
  Frame Length From: a fixed length, or each frame's header. For the OFDM Transmitter's header, the format's constellation is the payload's (BPSK if it has none).
  Frame Length: in symbols, sync words included.
  Sample Rate: the input's, in Hz. None takes it from rx_rate tags. Behind a resampler, set it: the tags are then wrong.
  Frequency Offset: where the signal's centre is in the input, in Hz.
  Bandwidth: the signal's own sample rate, FFT length times the carrier spacing, in Hz. The input is resampled to it. None is the Sample Rate.
  Real-Valued Input: the input comes from Float To Complex, and Frequency Offset is its carrier.
  Max Offset: the largest carrier offset, in carrier spacings. None is all that the guard band allows.
  Antennas: their count, or the ID of an Antenna Array block. Each has an input and an output, and all get the same windows and tags.

file_format: 1
