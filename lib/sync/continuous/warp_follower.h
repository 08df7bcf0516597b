// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/pattern_follower.h"

namespace gr::sparsechan {

/*!
 * \brief Follows a signal whose time scale changes within a frame, as on a boat in a swell.
 *
 * Its flywheel turns once for each segment of the pattern. Where the segments of a frame differ,
 * each is cut at its own scale, and they are joined with no step in time or phase.
 */
class warp_follower : public followed_signal
{
public:
    //! Gets the way to cut a frame's cells, and its mean clocks.
    using reader =
        std::function<void(const frame_cutter&, const signal_place&, frame_tools&, frame_reading&)>;

    //! The pattern has segments, and outlives the follower. The \p limits' walk is for a frame.
    warp_follower(const frame_pattern& frame,
                  const clock_limits& limits,
                  const signal_place& first,
                  reader read);

    sample_range next_frame() const override;
    std::optional<frame_task> take_frame(const stream_span& stream, frame_tools& tools) override;

private:
    const frame_pattern& d_frame;
    const double d_carrier;
    flywheel d_wheel;
    const reader d_read;
};

} // namespace gr::sparsechan
