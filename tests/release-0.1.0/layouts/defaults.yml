# What is left out is as in GNU Radio's OFDM Transmitter.
constellation: qpsk
