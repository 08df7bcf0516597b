// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/nr/nr_broadcast.h"
#include "standards/nr/nr_signals.h"

namespace gr::sparsechan::nr {

//! What it takes to read a cell's blocks, wherever they are.
struct block_format {
    cellular::numerology symbols;
    int cell_id = 0;
    /*!
     * \brief The turns by which each symbol leads the last, beside what its offset gives.
     *
     * A sender starts each symbol's carrier anew, so this follows from the block's frequency on the
     * air (TS 38.211 clause 5.4).
     */
    double symbol_turn = 0;

    symbol_shape shape() const { return symbols.shape(cellular::normal_prefix, n_bins); }
    //! When the prefix of this symbol of the block ends.
    double window(int symbol) const;
    std::vector<double> body_windows() const { return { window(1), window(2), window(3) }; }
    //! Whether the stream has the body of a block at \p place.
    bool is_held(const stream_span& stream, const signal_place& place) const;
    //! The cells with `symbol_turn` put on them.
    body_cells turned(body_cells cells) const;
};

//! A cell of up to four beams numbers its DM-RS from 4 on in the second half of a frame.
struct beam_number {
    int dmrs_index = 0;
    std::optional<int> ssb_index = std::nullopt;
};

const shared_format& body_format();
//! The known cells, and those of the broadcast channel that says this.
body_cells all_cells(int cell_id, int dmrs_index, const master_information& mib);

/*!
 * \brief Estimates a block's channel, from its decoded cells too if its MIB can be read.
 *
 * The clocks of \p place are left out of \p estimate.
 */
std::optional<master_information> read_block(const stream_span& stream,
                                             const block_format& format,
                                             const signal_place& place,
                                             beam_number beam,
                                             frame_tools& tools,
                                             channel_estimate& estimate);

} // namespace gr::sparsechan::nr
