id: sparsechan_nr_rx
label: 5G NR Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: samp_rate
  label: Sample Rate
  dtype: real
  default: 7.68e6
- id: freq_offset
  label: Frequency Offset
  dtype: real
  default: '0'
  hide: ${ 'none' if freq_offset else 'part' }
- id: center_freq
  label: Centre Frequency
  dtype: raw
  default: None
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

asserts:
- >-
  ${ 3.6e6 <= samp_rate <= 500e6
  # Sample Rate is in Hz, from 3.6e6 to 500e6 }
- >-
  ${ opt is None or isinstance(opt, sparsechan.options)
  # Options is the ID of an Estimator Options block, or None }
- >-
  ${ center_freq is None or 0 < center_freq <= 100e9
  # Centre Frequency is in Hz, or None }
- >-
  ${ abs(freq_offset) <= samp_rate / 2
  # Frequency Offset is within half the Sample Rate }
- >-
  ${ isinstance(antennas, sparsechan.antenna_array) or antennas in range(1, 17)
  # Antennas is a count up to 16, or the ID of an Antenna Array block }

templates:
  imports: from gnuradio import sparsechan
  make: |-
    sparsechan.nr_rx(
        ${samp_rate},
        ${opt or None},
        freq_offset=${freq_offset or 0},
        center_freq=${center_freq or None},
        antennas=${antennas or 1})
  callbacks:
  - set_options(${opt or None})
  - set_freq_offset(${freq_offset or 0})

documentation: |-
  Finds the synchronisation blocks of 5G NR at 15 and 30 kHz anywhere in its input, follows each beam, and lists its paths. It reads only the MIB, which a cell broadcasts about itself. There is no threshold to set.

  Input: complex samples at any level. A block is 3.6 MHz wide at 15 kHz, and needs 7.68 Msamples/s at 30 kHz.

  Output
    estimate: a PDU for each block. Its vector is the frequency response on 256 carriers, with the block's centre in the middle. Its dictionary has valid and status, the paths' delays (samples at its samp_rate) and gains, cfo_hz, sfo_ppm and snr_db; and cell_id, ssb_index, frame_number, crc_ok, spacing_hz and ssb_offset_hz.

  Sample Rate: in Hz. It must be the source's rate, and need not be one of NR's.
  Frequency Offset: where a block is expected in the input, in Hz. Weaker ones are found there than elsewhere.
  Centre Frequency: the radio's, in Hz. It makes cfo_hz precise. None takes it from rx_freq tags, if there are any.
  Options: the ID of an Estimator Options block, or None.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
