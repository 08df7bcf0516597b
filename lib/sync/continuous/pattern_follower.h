// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/pattern_search.h"
#include "sync/continuous/standard.h"

namespace gr::sparsechan {

//! A signal that is followed by its pattern's known cells, and by its prefixes where those are few.
class pattern_follower : public followed_signal
{
public:
    sample_range next_frame() const final;
    std::optional<frame_task> take_frame(const stream_span& stream, frame_tools& tools) final;

protected:
    //! The pattern outlives the follower.
    pattern_follower(const frame_pattern& pattern,
                     const clock_limits& limits,
                     const signal_place& first);

    using reader = decltype(frame_task::read);

private:
    //! For a frame that is whole. None: its signalling shows that it is not where it should be.
    virtual reader
    read_frame(const stream_span& stream, const signal_place& place, frame_tools& tools) = 0;

    //! Takes the offset from the prefixes. False: they are not where the windows are.
    bool follow_prefixes(const stream_span& stream);

    const frame_pattern& d_pattern;
    flywheel d_wheel;
};

//! Cuts one frame's symbols, as of this shape, into the cells of a thread's tools.
using frame_cutter = std::function<frame_view(const symbol_shape&)>;

//! Whether the frame at \p place is whole.
bool holds_frame(const stream_span& stream,
                 const frame_pattern& pattern,
                 const signal_place& place);

//! Fills \p reading, but for its fields, from the \p view of a frame that was cut at \p place.
void estimate_frame(const frame_pattern& pattern,
                    const shared_format& format,
                    const signal_place& place,
                    frame_view view,
                    frame_tools& tools,
                    frame_reading& reading);

} // namespace gr::sparsechan
