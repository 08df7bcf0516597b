FFT_LEN: 16.0
cp_len: 5, 4
occupied_carriers:
- &outer [-6, -5, -4, 4, 5, 6]
- [-2, -1, 1, 2]
- *outer
pilot_carriers: [[-3, 3], []]
pilot_symbols: [[1 - 1i, -1j], []]
sync_words: []
constellation: [1, 1j, -1, -1j]
frame_len: 14
samp_rate: 1.92e6
