// SPDX-License-Identifier: GPL-3.0-or-later
// What an LTE cell always sends, and when: TS 36.211, clauses 6.10.1, 6.11 and 6.12.
#pragma once

#include "standards/cellular/sequences.h"

namespace gr::sparsechan::lte {

constexpr double carrier_spacing = 15e3;
//! Times here are in FFT lengths, from the start of a radio frame.
constexpr double frame_time = 150;
constexpr int subframes_per_frame = 10, slots_per_frame = 20;
//! A cell's identity is n_sectors * group + sector.
constexpr int n_sectors = 3, n_groups = 168;
constexpr int carriers_per_block = 12, n_sync_carriers = 62;

struct channel_width {
    int n_blocks, fft_len;
};
constexpr std::array<channel_width, 6> channel_widths = {
    { { 6, 128 }, { 15, 256 }, { 25, 512 }, { 50, 1024 }, { 75, 1536 }, { 100, 2048 } }
};
//! The narrowest cell is the middle of every other.
constexpr int least_blocks = channel_widths[0].n_blocks, least_fft_len = channel_widths[0].fft_len;
constexpr double least_rate = least_fft_len * carrier_spacing;

//! The carrier of the cell that is \p index above the middle of the band. DC is not used.
constexpr int carrier_of(int index) { return index < 0 ? index : index + 1; }

//! Symbols are counted from the start of the radio frame.
struct frame_structure {
    bool is_tdd = false, has_extended_prefix = false;

    int symbols_per_slot() const { return has_extended_prefix ? 6 : 7; }
    //! The shortest.
    double prefix() const;
    //! When the symbol's prefix ends.
    double window(int symbol) const;
    //! Of the first half of the frame.
    int pss_symbol() const { return is_tdd ? 2 * symbols_per_slot() + 2 : symbols_per_slot() - 1; }
    int sss_symbol() const { return is_tdd ? 2 * symbols_per_slot() - 1 : symbols_per_slot() - 2; }
    //! The symbols that hold reference signals of any of so many ports, rising.
    std::vector<int> reference_symbols(int n_ports) const;
};

struct cell_identity {
    int id = 0;
    frame_structure structure;
};

std::array<gr_complex, n_sync_carriers> primary_sync(int sector);
using sync_signs = cellular::aligned_signs<n_sync_carriers>;
sync_signs secondary_sync(int cell_id, bool is_second_half);

struct pilot {
    int carrier;
    gr_complex value;
};

//! From one carrier to another, both included.
struct carrier_range {
    int lowest, highest;

    static constexpr carrier_range of_blocks(int n_blocks)
    {
        return { -carriers_per_block / 2 * n_blocks, carriers_per_block / 2 * n_blocks };
    }
};

//! The port's reference signals in that symbol, rising. Most symbols have none.
std::vector<pilot>
reference_signals(const cell_identity& cell, int port, int symbol, carrier_range carriers);

} // namespace gr::sparsechan::lte
