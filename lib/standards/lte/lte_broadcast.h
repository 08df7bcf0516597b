// SPDX-License-Identifier: GPL-3.0-or-later
// LTE's broadcast channel: TS 36.211 clause 6.6, TS 36.212 clause 5.3.1, and the MIB of TS 36.331.
#pragma once

#include "standards/lte/lte_signals.h"

#include <gnuradio/sparsechan/frame_estimator.h>

#include <optional>

namespace gr::sparsechan::lte {

constexpr int n_broadcast_symbols = 4;
//! The first of them.
inline int broadcast_symbol(const frame_structure& structure)
{
    return structure.symbols_per_slot();
}

//! What one radio frame's broadcast channel says.
struct master_information {
    //! The MIB's 24 bits, the first one highest.
    std::uint32_t bits = 0;
    //! Which of the four frames with these bits it is.
    int quarter = 0;
    int n_ports = 1;

    int n_blocks() const;
    int frame_number() const;
    bool has_extended_phich() const;
    //! "1/6", "1/2", "1" or "2".
    const char* phich_resource() const;
    bool has_format_of(const master_information& other) const
    {
        return n_blocks() == other.n_blocks() && n_ports == other.n_ports;
    }
    //! What the cell will send so many frames later, if it changes nothing.
    master_information later(int n_frames) const;
};

/*!
 * \brief The soft bits of one frame's broadcast channel, still scrambled.
 *
 * \param symbols The channel's own.
 * \param estimate Of the frame, as its cells were cut. Its ports choose the transmit diversity.
 */
std::vector<float> broadcast_soft_bits(const cell_identity& cell,
                                       const frame_view& symbols,
                                       const channel_estimate& estimate);

class broadcast_decoder
{
public:
    explicit broadcast_decoder(const cell_identity& cell);

    //! What the first of a run of frames said, from all of them. A lost frame has no soft bits.
    std::optional<master_information> decode(const std::vector<std::vector<float>>& frames) const;
    //! What one frame says. One that is too weak to be read can still confirm what is \p due.
    std::optional<master_information> read(const std::vector<float>& frame,
                                           const master_information& due) const;

private:
    std::vector<float> d_scrambling;
};

} // namespace gr::sparsechan::lte
