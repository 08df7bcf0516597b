// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

#include <array>
#include <tuple>

//! The OFDM physical layers of IEEE 802.11: a, g and p (clause 17), n (19) and ac (21).
namespace gr::sparsechan::wifi {

//! Of a subchannel of 20 MHz. A frame that is `width` of them wide has so many times these.
constexpr int fft_len = 64;
constexpr int cp_len = 16;
constexpr int symbol_len = fft_len + cp_len;
//! In subchannels: 80 MHz.
constexpr int max_width = 4;

//! From the long training field on, a frame has two symbols of that, SIGNAL, and then the data.
constexpr int signal_symbol = 2;
constexpr int first_data_symbol = 3;
//! 802.11n and ac have two more of signalling there, and a short training field before their body.
constexpr int announcing_symbols = 2;
constexpr int first_body_symbol = first_data_symbol + announcing_symbols + 1;

enum class standard { legacy, ht, vht, he, eht };

//! data_bits / (data_bits + 1).
struct code_rate {
    int data_bits = 1;

    int of(int coded_bits) const { return coded_bits / (data_bits + 1) * data_bits; }
    bool operator==(code_rate other) const { return data_bits == other.data_bits; }
};

constexpr std::array<code_rate, 4> code_rates = { { { 1 }, { 2 }, { 3 }, { 5 } } };

//! Gray-coded points of unit mean power. A cell's first bit is the highest of the point's index.
const std::vector<gr_complex>& constellation(int bits_per_cell);

//! A legacy frame from its long training field on, which is read as two symbols with prefixes.
const frame_format& format();

//! The carriers that hold data, in the order in which they are filled.
const std::vector<int>& data_carriers_of(standard kind, int width);

//! What the cells of an 802.11n or ac frame's body hold: its own training fields, and the data.
struct body_shape {
    standard kind = standard::ht;
    int width = 1;
    //! Space-time streams.
    int n_ports = 1;
    //! Symbols between training and data: extension training fields, or VHT-SIG-B.
    int n_further_words = 0;
    bool has_short_guard = false;

    int n_training_words() const { return n_ports == 3 ? 4 : n_ports; }
    int n_words() const { return n_training_words() + n_further_words; }
    //! In samples of one subchannel.
    int data_symbol_len() const { return fft_len + (has_short_guard ? cp_len / 2 : cp_len); }

    auto key() const { return std::tuple(kind, width, n_ports, n_further_words, has_short_guard); }
};

//! The body's cells before stream_turns(). Without its data, only the known ones are looked at.
frame_format body_format(const body_shape& shape, bool with_data = true);
//! Its training fields alone, as they are sent.
frame_format training_format(const body_shape& shape);
//! What each port's cyclic shift and the subchannels' rotations multiply its fft_len cells by.
std::vector<gr_complex> stream_turns(const body_shape& shape);

} // namespace gr::sparsechan::wifi
