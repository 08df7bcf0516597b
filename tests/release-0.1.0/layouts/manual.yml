fft_len: 16
cp_len: 4
occupied_carriers: [-5, -4, -2, -1, 1, 2, 4, 5]
pilot_carriers: [-3, 3]
pilot_symbols:
- [1, 1]
- [1, -1]
sync_words:
- [0, 0, 0, 1, 1, -1, 1j, 1, 0, -1, 1, 1j, -1j, 1, 0, 0]
- [0, 0, 0, 1, -1, -1, 1, 1j, 0, 1j, 1, -1, 1, -1j, 0, 0]
- [0, 0, 0, -1, 1j, 1, 1, -1j, 0, 1, 1j, 1, 1, -1, 0, 0]
constellation: qpsk
frame_len: 20
