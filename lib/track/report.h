// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "track/observation.h"

#include <gnuradio/sparsechan/channel_tracker.h>

namespace gr::sparsechan::tracking {

//! Puts the track's findings in place of the frame's own, which \p result holds.
void report(const tracked_frame& found,
            const track_grid& grid,
            const track_units& units,
            const options& opt,
            tracked_estimate& result);

} // namespace gr::sparsechan::tracking
