// SPDX-License-Identifier: GPL-3.0-or-later
// Where a pattern's first frame starts, once a clock_search has found the signal somewhere.
#pragma once

#include "sync/continuous/clock_search.h"

#include <optional>

namespace gr::sparsechan {

/*!
 * \brief The start of the first frame up to \p last_start, to a fraction of a symbol.
 *
 * The signal may have begun with silence, or have paused. None: what was \p found lacks the first
 * of its known symbols.
 */
std::optional<double>
find_onset(const clock_search& search, const clock_search::candidate& found, double last_start);

//! Symbols with the same carriers may differ by their signs alone, which only a sum of them shows.
//! Returns the first start near that of \p place at which they are in order.
double start_in_order(const clock_search& search, signal_place place);

/*!
 * \brief The start near that of \p place at which the guard holds the echoes.
 *
 * Known cells on every n-th carrier cannot tell a late echo from an early one, but the wrong choice
 * leaves it outside the guard, where it is noise. So the quietest start is taken, unless the one
 * that the guards suggest is as quiet.
 */
double quietest_start(const clock_search& search, signal_place place);

} // namespace gr::sparsechan
