// SPDX-License-Identifier: GPL-3.0-or-later
// Between estimates, which hold the radios' response, and tracks, which are the air's alone.
#pragma once

#include "track/track.h"

#include <gnuradio/sparsechan/channel_tracker.h>

namespace gr::sparsechan::tracking {

//! Throws std::invalid_argument unless an estimator with these options could have given it.
void check_frame(const channel_estimate& frame, const options& opt);

//! The carriers that were measured. Its count is 0 if none was.
band band_of(const channel_estimate& frame);

//! An estimate's response = level * radios * the track's.
struct track_units {
    //! For a track that starts at this frame. Its level is not normal if the frame has none.
    track_units(const channel_estimate& frame, const band& carriers, const options& opt);

    float level = 0;
    //! Empty without a calibration.
    responses radios;
};

observation
observe(const channel_estimate& frame, double time, const band& carriers, const track_units& units);

//! For a track that starts at this frame.
track_grid grid_for(const channel_estimate& frame,
                    const observation& first,
                    const band& carriers,
                    const options& opt,
                    fft_plans& plans);

//! Puts the track's findings in place of the frame's own, which \p result holds.
void report(const tracked_frame& found,
            const track_grid& grid,
            const track_units& units,
            const options& opt,
            tracked_estimate& result);

} // namespace gr::sparsechan::tracking
