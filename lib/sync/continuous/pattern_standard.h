// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/pattern_follower.h"

namespace gr::sparsechan {

//! One signal of one format, which is found and followed by the format's known cells.
class pattern_standard : public continuous_standard
{
public:
    pattern_standard(const frame_format& format,
                     const frame_pattern::settings& settings,
                     const clock_limits& limits);

    occupied_band band() const final { return d_pattern.band(); }
    void check(const options& opt) const final { frame_estimator(*d_format, opt); }
    double share_at_dc() const final { return d_pattern.share_at_dc(); }

    std::int64_t search_len() const final { return searcher().span(); }
    std::int64_t search_step(int n_followed, int) const final
    {
        return n_followed > 0 ? never : d_backoff.step(searcher().step());
    }
    signal_list search(const stream_span& stream, const signal_list&, frame_tools& tools) final;

protected:
    //! On any thread, before a frame's \p cells are estimated: may change them, and add fields.
    virtual void prepare(std::vector<gr_complex>& /*cells*/, frame_reading&) const {}

    clock_limits d_limits;

private:
    class follower;

    void read(const frame_cutter& cut,
              const signal_place& place,
              frame_tools& tools,
              frame_reading& reading) const;
    //! Where the paths change too much for one estimate, takes that of the frame's first segments.
    void shorten(frame_view view,
                 const signal_place& place,
                 frame_tools& tools,
                 frame_reading& reading) const;
    std::unique_ptr<followed_signal> follower_from(const signal_place& first) const;
    pattern_search searcher() const { return { d_pattern, d_limits }; }

    const shared_format d_format;
    const frame_pattern d_pattern;
    search_backoff d_backoff;
};

} // namespace gr::sparsechan
