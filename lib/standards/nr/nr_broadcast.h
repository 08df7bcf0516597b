// SPDX-License-Identifier: GPL-3.0-or-later
// NR's broadcast channel: TS 38.211 clause 7.3.3, TS 38.212 clause 7.1, and the MIB of TS 38.331.
#pragma once

#include <gnuradio/gr_complex.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace gr::sparsechan::nr {

//! What one block's broadcast channel says, in a band below 7 GHz.
struct master_information {
    //! The MIB's 24 bits, the first one highest, and after them the 8 of the physical layer.
    std::uint32_t payload = 0;
    //! Which of the half frame's blocks, and so which beam, it is.
    int ssb_index = 0;

    int frame_number() const;
    int half_frame() const;
    //! In Hz: that of the cell's other channels.
    double common_spacing() const;
    //! How many 15 kHz carriers the block lies above the grid of resource blocks.
    int k_ssb() const;
    //! `pdcch-ConfigSIB1`
    int sib1_config() const;
    bool is_barred() const;
    //! What the beam will send so many half frames later, if it changes nothing.
    master_information later(int n_half_frames) const;
};

//! The channel's QPSK points.
std::vector<gr_complex> broadcast_points(int cell_id, const master_information& mib);

//! \p soft_bits are two for each point, positive for a zero.
std::optional<master_information>
decode_broadcast(int cell_id, int ssb_index, const std::vector<float>& soft_bits);

} // namespace gr::sparsechan::nr
