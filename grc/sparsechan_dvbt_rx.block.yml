id: sparsechan_dvbt_rx
label: DVB-T Receiver
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: fft_len
  label: Transmission Mode
  dtype: enum
  default: '8192'
  options: ['2048', '8192', None]
  option_labels: [2K, 8K, 'Either, with no output']
  option_attributes:
    n_cells: [1512, 6048, 1]
- id: samp_rate
  label: Sample Rate
  dtype: real
  default: 64e6 / 7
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
- label: out
  domain: stream
  dtype: complex
  vlen: ${ fft_len.n_cells }
  optional: true
  hide: ${ fft_len.n_cells == 1 }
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
    sparsechan.dvbt_rx(
        ${fft_len},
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
  Finds and follows a DVB-T multiplex with any guard and modulation, lists the paths of each frame, and equalizes it. It replaces OFDM Symbol Acquisition, the FFT and Demod Reference Signals in the DVB-T receiver of gr-dtv. There is no threshold to set.

  Input: complex samples at any level and any rate that holds the channel.

  Outputs
    out: each symbol's data cells for DVB-T Demap, with the tags that the decoder needs: superframe_start, where it can begin, and symbol_index.
    estimate: a PDU for each frame of 68 symbols. Its vector is the frequency response, DC in the middle. Its dictionary has valid and status, the paths' delays (samples at its samp_rate) and gains, cfo_hz, sfo_ppm, snr_db, crc_ok, frame_number, fft_len, guard, modulation, hierarchy and code_rate; and, where they are sent, code_rate_lp and tps_cell_id.
    symbols: a PDU of each frame's equalized data cells, for a constellation plot.

  Transmission Mode: the FFT length, which sets the output's width.
  Sample Rate: in Hz. It must be the source's rate.
  Frequency Offset: where the signal's centre is in the input, in Hz.
  Bandwidth: the channel's width in Hz. None is the widest of 8, 7, 6 and 5 MHz whose carriers fit.
  Real-Valued Input: the input comes from Float To Complex, and Frequency Offset is its carrier.
  Options: the ID of an Estimator Options block, or None.
  Antennas: their count, or the ID of an Antenna Array block to get the paths' angles. Each has an input, and tags are read from the first.

file_format: 1
