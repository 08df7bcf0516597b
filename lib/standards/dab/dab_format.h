// SPDX-License-Identifier: GPL-3.0-or-later
// Transmission mode I of ETSI EN 300 401, clause 14.
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

namespace gr::sparsechan::dab {

constexpr double samp_rate = 2.048e6;
constexpr int fft_len = 2048, guard_len = 504, null_len = 2656, n_carriers = 1536;
//! From the phase reference symbol on.
constexpr int frame_len = 76;

//! Its data are QPSK once every second symbol has been turned by an eighth of a turn.
frame_format format();

//! The carrier of each of a symbol's QPSK points, in the order in which they were sent.
const std::vector<int>& interleaved_carriers();

} // namespace gr::sparsechan::dab
