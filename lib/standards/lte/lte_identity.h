// SPDX-License-Identifier: GPL-3.0-or-later
// From a place where a primary signal may be, to the cell that is there. Samples are at least_rate.
#pragma once

#include "standards/lte/lte_primary_search.h"
#include "sync/continuous/symbol_cutter.h"

#include <optional>

namespace gr::sparsechan::lte {

struct located_cell {
    cell_identity identity;
    //! Of one radio frame, by the strongest path.
    signal_place place;

    //! Of the radio frames that have a part in \p stream.
    std::vector<signal_place> frames(const stream_span& stream) const;
    //! Its own primary signal.
    sync_candidate sync() const;
};

/*!
 * \brief The cells whose secondary signal may go with \p candidate, the likeliest first.
 *
 * Those of \p known cells are taken out first, since the cells of one mast send at the same time.
 */
std::vector<located_cell> guess_cells(const stream_span& stream,
                                      const sync_candidate& candidate,
                                      const std::vector<located_cell>& known,
                                      symbol_cutter& cutter);

//! The cell with a precise offset, if its reference signals are within \p reach_hz of the guess's.
std::optional<located_cell>
confirm_cell(const stream_span& stream, located_cell guess, double reach_hz, symbol_cutter& cutter);

} // namespace gr::sparsechan::lte
