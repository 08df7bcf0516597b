// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/frame_state.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief What the known cells of the head gave, and the checks of later results against it.
 *
 * Data far outnumber the known cells, so data that are not as stated would otherwise outvote them.
 */
class yardstick
{
public:
    yardstick() = default;
    //! From a settled head. \p evidence_lacking is how far it is from standing out from noise.
    yardstick(const frame_state& head, double evidence_lacking);

    const phase_track::origin& origin() const { return d_origin; }
    double noise_var() const { return d_noise_var; }

    //! With the wrong points, decisions either fit badly or drag the response off the known cells.
    bool points_are_wrong(const frame_state& now, bool is_moving) const;
    //! The error in a known cell, in noise variances, from a change in the response's size.
    double rescaling(const frame_state& now) const;
    //! Whether the head stood out from noise, or data that lie on their points have made it good.
    bool signal_is_certain(const frame_state& now, bool has_seen_data) const;

private:
    phase_track::origin d_origin;
    double d_noise_var = 0, d_count = 0;
    double d_response_power = 0, d_cell_power = 0;
    double d_evidence_lacking = 0;
};

//! True when the known cells of the frame's last third have all but vanished.
bool signal_ends_early(frame_state& now);

} // namespace gr::sparsechan::ofdm
