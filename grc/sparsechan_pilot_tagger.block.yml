id: sparsechan_pilot_tagger
label: Pilot Tagger
category: '[Sparse Channel]'
flags: [python]

parameters:
- id: fft_len
  label: FFT Length
  dtype: int
  default: '64'
- id: frame_len
  label: Frame Length
  dtype: int
  default: '12'
- id: pilots
  label: Pilots
  dtype: raw
  default: '[]'
- id: ports
  label: Ports
  dtype: int
  default: '1'
  hide: ${ 'part' if ports == 1 else 'none' }
- id: length_tag_key
  label: Length Tag Key
  dtype: string
  default: frame_len
  hide: part
- id: pilot_tag_key
  label: Pilot Tag Key
  dtype: string
  default: pilots
  hide: part

inputs:
- domain: stream
  dtype: complex
  vlen: ${fft_len}

outputs:
- domain: stream
  dtype: complex
  vlen: ${fft_len}

asserts:
- >-
  ${ 8 <= fft_len <= 32768
  # FFT Length is out of range }
- >-
  ${ 1 <= frame_len <= min(65536, 2**24 // fft_len)
  # a frame has up to 65536 symbols and 2^24 cells }
- >-
  ${ sparsechan.pilot_tagger(fft_len, 1, pilots, ports=ports)
  # Pilots holds rows of FFT Length cells, not carrier numbers }
- >-
  ${ length_tag_key != pilot_tag_key
  # each tag needs a key of its own }

templates:
  imports: from gnuradio import sparsechan
  make: |-
    sparsechan.pilot_tagger(${fft_len}, ${frame_len}, (${pilots}), ${length_tag_key}, ${pilot_tag_key}, ${ports})
  callbacks:
  - set_frame_len(${frame_len})
  - set_pilots((${pilots}))

documentation: |-
  Tags a stream of OFDM symbols for the Channel Estimator and the Channel Equalizer.

  Input and output: one symbol of FFT Length cells in each item, unchanged. The first frame starts at the first symbol, and a new one at each rx_time tag.

  Frame Length: symbols in a frame, sync words included.
  Pilots: rows of FFT Length cells, DC in the middle, that cycle from each frame's first symbol. A non-zero cell is known. An empty row, [], is a symbol with no pilots. A flat list is one row, for every symbol.
  Ports: with several, Pilots is a list of such rows for each port. Of several antennas, only the first needs a tagger.

  Frame Length and Pilots can change while the flowgraph runs, from the next frame.

file_format: 1
