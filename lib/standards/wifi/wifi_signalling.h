// SPDX-License-Identifier: GPL-3.0-or-later
// What a frame says of itself: SIGNAL, HT-SIG and VHT-SIG-A.
#pragma once

#include "standards/wifi/ldpc.h"

#include <optional>

namespace gr::sparsechan::wifi {

//! The SERVICE field comes before a frame's bytes, and each encoder's tail after them.
constexpr int service_bits = 16;
constexpr int tail_bits = 6;
//! Before their tails.
constexpr int signal_bits = 18, announcement_bits = 42;

//! How bits become the cells of a symbol. The default is that of the signalling: 6 Mb/s.
struct mode {
    standard kind = standard::legacy;
    int width = 1;
    int bits_per_cell = 1;
    code_rate rate{};
    //! Spatial streams.
    int n_streams = 1;
    bool is_ldpc = false;

    //! These are of one symbol.
    int n_cells() const { return static_cast<int>(data_carriers_of(kind, width).size()); }
    int coded_bits() const { return n_cells() * bits_per_cell * n_streams; }
    int data_bits() const { return rate.of(coded_bits()); }
    //! Convolutional encoders that take turns.
    int n_encoders() const;

    auto key() const
    {
        return std::tuple(kind, width, bits_per_cell, rate.data_bits, n_streams, is_ldpc);
    }
};

//! The symbols that hold a frame's bytes.
struct data_field {
    wifi::mode mode;
    //! In bytes, with any delimiters and padding.
    int length = 0;
    int n_symbols = 0;
    //! SERVICE, the bytes, and any padding that comes before the code's tail or parity.
    int n_bits = 0;
    std::optional<ldpc_plan> words{};
};

//! What HT-SIG or VHT-SIG-A says. A frame that only sounds the channel has no data symbols.
struct announcement {
    body_shape shape;
    data_field data;
    int mcs = 0;
    bool is_aggregate = false;
    //! In 802.11n: the channel is not to be smoothed.
    bool is_beamformed = false;

    bool has_stbc() const { return shape.n_ports > data.mode.n_streams; }
};

//! The CRC-8 of the signalling and of delimiters, over the lowest \p n_bits, as it is sent.
unsigned crc8(std::uint64_t bits, int n_bits);

// In the \p bits the first is lowest. Each gives none for a wrong check or an impossible value.

std::optional<data_field> parse_signal(std::uint64_t bits);
bool has_right_crc(std::uint64_t announcement);
/*!
 * Also none for what is not received: several users, 160 MHz, more than four streams, MCS 32 and
 * up. \p signal, the frame's SIGNAL field, bounds its duration.
 */
std::optional<announcement>
parse_announcement(standard kind, std::uint64_t bits, const data_field& signal);

} // namespace gr::sparsechan::wifi
