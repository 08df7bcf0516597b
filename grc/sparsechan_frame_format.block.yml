id: sparsechan_frame_format
label: Frame Format
category: '[Sparse Channel]'
flags: [show_id, python]

parameters:
- id: layout_file
  label: Layout File
  dtype: file_open
  default: ''
  hide: ${ 'none' if layout_file else 'part' }
- id: fft_len
  label: FFT Length
  dtype: raw
  default: '64'
  hide: ${ 'all' if layout_file else 'none' }
- id: cp_len
  label: Cyclic Prefix
  dtype: raw
  default: '16'
  hide: ${ 'all' if layout_file else 'none' }
- id: occupied_carriers
  label: Occupied Carriers
  dtype: raw
  default: None
  hide: ${ 'all' if layout_file else 'part' if occupied_carriers is None else 'none' }
- id: pilot_carriers
  label: Pilot Carriers
  dtype: raw
  default: None
  hide: ${ 'all' if layout_file else 'part' if pilot_carriers is None else 'none' }
- id: pilot_symbols
  label: Pilot Symbols
  dtype: raw
  default: None
  hide: ${ 'all' if layout_file else 'part' if pilot_symbols is None else 'none' }
- id: sync_words
  label: Sync Words
  dtype: raw
  default: None
  hide: ${ 'all' if layout_file else 'part' if sync_words is None else 'none' }
- id: constellation
  label: Constellation
  dtype: raw
  default: None
  hide: ${ 'all' if layout_file else 'part' if constellation is None else 'none' }
- id: ports
  label: Ports
  dtype: int
  default: '1'
  hide: ${ 'all' if layout_file else 'part' if ports == 1 else 'none' }

value: ${ sparsechan.read_layout(layout_file).format if layout_file else sparsechan.frame_format(fft_len, cp_len, occupied_carriers, pilot_carriers, pilot_symbols, sync_words, constellation, ports) }

# Brackets make 0,5,20 one argument. The callback has no keywords: Companion would take them for
# the flowgraph's variables.
templates:
  imports: from gnuradio import sparsechan
  var_make: |-
    % if layout_file():
    self.${id} = ${id} = sparsechan.read_layout(${layout_file}).format
    % else:
    self.${id} = ${id} = sparsechan.frame_format(
        fft_len=(${fft_len or None}),
        cp_len=(${cp_len or None}),
        occupied_carriers=(${occupied_carriers or None}),
        pilot_carriers=(${pilot_carriers or None}),
        pilot_symbols=(${pilot_symbols or None}),
        sync_words=(${sync_words or None}),
        constellation=(${constellation or None}),
        ports=${ports})
    % endif
  callbacks:
  - >-
    self.set_${id}(sparsechan.read_layout(${layout_file}).format if ${layout_file} else
    sparsechan.frame_format(
    (${fft_len or None}),
    (${cp_len or None}),
    (${occupied_carriers or None}),
    (${pilot_carriers or None}),
    (${pilot_symbols or None}),
    (${sync_words or None}),
    (${constellation or None}),
    ${ports}))

documentation: |-
  What the cells of an OFDM frame hold: sync words, then symbols of pilots and data. Give its ID to the Sparse Channel blocks.

  Layout File: a YAML layout, as for gr_sparsechan --layout. It takes the place of all other fields. Give its full path. Its other keys are sparsechan.read_layout(path).frame_len, .samp_rate, .center_freq and .zero_padded.

  FFT Length: cells in a symbol, from 8 to 32768.
  Cyclic Prefix: in samples, or a list that cycles from the frame's first symbol.

  The four lists are those of the OFDM Carrier Allocator: carrier 0 is DC.
    None, or a blank: the list that the OFDM Transmitter uses by default.
    () or []: no such carriers, or no sync words.
    -21,-7,7,21 or range(-26, 27): one set, for every symbol.
    A list of lists: sets that cycle, from the first symbol after the sync words.
  Each sync word has FFT Length cells, DC in the middle. A carrier in no list may hold anything.

  Constellation: a Constellation Object, or its points at the scale at which they are sent. None is safe for any modulation, but slower, and less accurate unless BPSK, 8PSK or a square QAM is clear enough to be recognised.

  Ports: antennas or streams that send at once, up to 4. With several, Pilot Symbols and Sync Words are lists with an entry for each port, and have no default.

file_format: 1
