// SPDX-License-Identifier: GPL-3.0-or-later
// Finds moving paths in what many frames leave.
#pragma once

#include "track/links.h"

#include <deque>
#include <optional>

namespace gr::sparsechan::tracking {

//! The sum of one or more aligned frames in a row, less the moving paths that are known.
struct snapshot {
    measurement sums;
    double time = 0; //!< Their mean, by weight.
    double weight = 0;
    int n_frames = 0;

    void add(const snapshot& more);
};

//! A path whose gains turn steadily over a run of snapshots.
struct mover_detection {
    traced_path path;
    double time; //!< At which it has those gains: the run's middle.
    double span; //!< Of the run.
    double snr;  //!< Of the whole run, on all links together.
    //! The run's sum without it.
    snapshot still;
};

/*!
 * \brief The strongest peak over delay and Doppler, if it stands out from all else at its delay.
 *
 * What a frame's own delay, phase and level could explain counts for nothing. So a path close to
 * the still ones leaves no image at the opposite Doppler.
 */
std::optional<mover_detection> find_mover(const std::deque<snapshot>& run, const track_grid& grid);

} // namespace gr::sparsechan::tracking
