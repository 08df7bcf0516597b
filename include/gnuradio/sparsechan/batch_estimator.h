// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_estimator.h>

#include <functional>

namespace gr::sparsechan {

//! Estimates frames that are in memory, on `options::threads` threads.
class SPARSECHAN_API batch_estimator
{
public:
    //! Throws std::invalid_argument when the options are wrong, or do not suit the format.
    explicit batch_estimator(const frame_format& format, const options& opt = {});

    //! One estimate for each frame. \p equalized is empty, or has one entry for each frame.
    //! \p between_frames runs in the caller's thread, and may throw to give up.
    std::vector<channel_estimate> compute(const std::vector<frame_view>& frames,
                                          const std::vector<equalized_view>& equalized = {},
                                          const std::function<void()>& between_frames = {});

private:
    int d_fft_len;
    std::vector<frame_estimator> d_estimators;
};

} // namespace gr::sparsechan
