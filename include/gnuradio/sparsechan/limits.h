// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>

//! Anything past these is refused before memory is set aside for it.
namespace gr::sparsechan::limits {

constexpr int min_fft_len = 8;
//! DVB-T2's largest mode.
constexpr int max_fft_len = 32768;
//! The longest packet of GNU Radio's ofdm_tx, on one BPSK carrier, has 32,763 symbols.
constexpr int max_frame_symbols = 65536;
//! Symbols times FFT length: 512 symbols of DVB-T2 32K, whose frames have at most 68.
constexpr std::size_t max_frame_cells = std::size_t{ 1 } << 24;
//! 4096-QAM, as in Wi-Fi 7 and DOCSIS 3.1.
constexpr int max_constellation_points = 4096;
//! Of pilots, sync words and points: the squares of their sums must fit a float.
constexpr float min_cell_power = 1e-12f, max_cell_power = 1e12f;
//! Coherent antennas of one receiver, and ports of one frame.
constexpr int max_antennas = 16, max_ports = 4;
//! In wavelengths, from the first antenna: the search for angles grows with its square.
constexpr double max_aperture = 32;
constexpr int max_threads = 256;
//! A receiver's input rate over the span of its carriers: a sound modem's 2 kHz from 122
//! Msamples/s.
constexpr int max_decimation = 65536;

} // namespace gr::sparsechan::limits
