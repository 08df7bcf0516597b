id: sparsechan_lte_rx
label: LTE Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: samp_rate
  label: Sample Rate
  dtype: real
  default: 1.92e6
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
  ${ 1.095e6 <= samp_rate <= 500e6
  # Sample Rate is in Hz, from 1.095e6 to 500e6 }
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
    sparsechan.lte_rx(
        ${samp_rate},
        ${opt or None},
        freq_offset=${freq_offset or 0},
        center_freq=${center_freq or None},
        antennas=${antennas or 1})
  callbacks:
  - set_options(${opt or None})
  - set_freq_offset(${freq_offset or 0})

documentation: |-
  Finds and follows every cell of an LTE carrier, FDD or TDD, and lists the paths from all of its antenna ports. It reads only the MIB, which a cell broadcasts about itself. There is no threshold to set.

  Input: complex samples at any level. As much of the cell's band is used as the input holds.

  Output
    estimate: a PDU for each cell's 10 ms radio frame. Its vector is each port's frequency response, DC in the middle. Its dictionary has valid and status, the paths' delays (samples at its samp_rate) and gains, cfo_hz, sfo_ppm and snr_db; and cell_id, duplex, cyclic_prefix, n_ports, n_rb, frame_number and crc_ok.

  Sample Rate: in Hz. It must be the source's rate, and need not be one of LTE's.
  Frequency Offset: where the carrier's centre is in the input, in Hz.
  Centre Frequency: the radio's, in Hz. Offsets of 100 ppm of it are searched. None takes it from rx_freq tags, or else searches 270 kHz each way.
  Options: the ID of an Estimator Options block, or None.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
