// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/lte/lte_search.h"
#include "sync/continuous/flywheel.h"

namespace gr::sparsechan::lte {

//! One cell, from radio frame to radio frame.
class followed_cell final : public followed_signal
{
public:
    //! The search began at \p origin in the stream, and had so many \p seconds of it.
    followed_cell(const found_cell& found,
                  const cellular::stream_tuning& tuned,
                  double origin,
                  double seconds);

    std::string name() const override;
    int most_missed() const override;
    bool differs_from(const followed_signal& found) const override;
    sample_range next_frame() const override;
    std::optional<frame_task> take_frame(const stream_span& stream, frame_tools& tools) override;

    double cfo_hz() const;

private:
    //! What the work on a frame needs, on any thread.
    struct cell_reader;

    std::shared_ptr<const cell_reader> d_cell;
    //! Of the first port, in the middle of the band: enough to follow the clocks.
    frame_reader d_middle;
    pilot_odds d_odds;
    std::vector<sounding> d_soundings;
    flywheel d_wheel;
    master_information d_due;
    int d_n_unheard = 0;
};

} // namespace gr::sparsechan::lte
