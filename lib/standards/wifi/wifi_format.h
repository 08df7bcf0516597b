// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

#include <array>

//! The OFDM physical layer of IEEE 802.11 (clause 17): 802.11a, g and p.
namespace gr::sparsechan::wifi {

constexpr int fft_len = 64;
constexpr int cp_len = 16;
constexpr int n_data_carriers = 48;
//! In bytes: the most that SIGNAL can state.
constexpr int max_length = 4095;

//! The SERVICE field comes before a frame's bytes, and the code's tail after them.
constexpr int service_bits = 16;
constexpr int tail_bits = 6;

//! One of the eight pairs of a modulation and a code rate.
struct rate {
    unsigned signal_code; //!< RATE in the SIGNAL field, with its first bit lowest.
    int bits_per_cell;
    int data_bits_per_symbol;

    int coded_bits_per_symbol() const { return n_data_carriers * bits_per_cell; }
    //! How many symbols follow SIGNAL in a frame of \p length bytes.
    int data_symbols(int length) const
    {
        return (service_bits + 8 * length + tail_bits - 1) / data_bits_per_symbol + 1;
    }
};

//! 6 to 54 Mb/s in a channel of 20 MHz. SIGNAL itself is sent at the first.
constexpr std::array<rate, 8> rates = { { { 0b1011, 1, 24 },
                                          { 0b1111, 1, 36 },
                                          { 0b1010, 2, 48 },
                                          { 0b1110, 2, 72 },
                                          { 0b1001, 4, 96 },
                                          { 0b1101, 4, 144 },
                                          { 0b1000, 6, 192 },
                                          { 0b1100, 6, 216 } } };

//! Gray-coded points of unit mean power. A cell's first bit is the highest of the point's index.
std::vector<gr_complex> constellation(int bits_per_cell);

//! A frame from its long training field on, which is read as two symbols with prefixes.
const frame_format& format();

} // namespace gr::sparsechan::wifi
