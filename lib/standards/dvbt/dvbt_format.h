// SPDX-License-Identifier: GPL-3.0-or-later
// The frames of ETSI EN 300 744, clauses 4.3.5 to 4.6.
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

#include <array>

namespace gr::sparsechan::dvbt {

constexpr std::array<double, 4> channel_widths = { 8e6, 7e6, 6e6, 5e6 };
//! The sample rate over the channel's width, and the carriers' span over that rate.
constexpr double rate_over_width = 8.0 / 7, occupied_share = 1705.0 / 2048;
constexpr int frame_len = 68, frames_per_superframe = 4;
//! Each in the order of the signalling's codes. A guard is the FFT length over its divisor.
constexpr std::array<int, 2> fft_lens = { 2048, 8192 };
constexpr std::array<int, 4> guard_divisors = { 32, 16, 8, 4 };

constexpr int n_data_cells(int fft_len) { return fft_len / 2048 * 1512; }

struct modulation {
    //! 2, 4 or 6.
    int bits = 2;
    //! The gap between quadrants over that between points: 1, or in a hierarchy also 2 or 4.
    int alpha = 1;
};

//! Its pilots are the scattered and the continual ones. The signalling's carriers are in no list.
frame_format format(int fft_len, int guard_divisor, modulation data);
//! The scattered pilots alone. They are evenly spaced, so they show no paths but the true ones.
frame_format scattered_format(int fft_len, int guard_divisor);
std::vector<int> signalling_carriers(int fft_len);

} // namespace gr::sparsechan::dvbt
