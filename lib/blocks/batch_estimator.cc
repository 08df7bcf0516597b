// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/ordered_pool.h"
#include "em/require.h"

#include <gnuradio/sparsechan/batch_estimator.h>

#include <algorithm>
#include <atomic>

namespace gr::sparsechan {
namespace {

//! Small frames go to a thread several at a time, so that handing them over costs next to nothing.
constexpr std::size_t cells_per_job = 4096;

struct frame_range {
    std::size_t first, end;
};

} // namespace

batch_estimator::batch_estimator(const frame_format& format, const options& opt)
    : d_fft_len(format.fft_len())
{
    opt.check();
    for (int worker = 0; worker < opt.threads; ++worker)
        d_estimators.emplace_back(format, opt);
}

std::vector<channel_estimate> batch_estimator::compute(const std::vector<frame_view>& frames,
                                                       const std::vector<equalized_view>& equalized,
                                                       const std::function<void()>& between_frames)
{
    require(equalized.empty() || equalized.size() == frames.size(), "equalized", "has ",
            equalized.size(), " entries for ", frames.size(), " frames");
    std::vector<channel_estimate> results(frames.size());
    std::atomic<bool> given_up = false;
    const auto run = [&](frame_range range, int worker) {
        try {
            for (std::size_t index = range.first; index < range.end && !given_up; ++index) {
                if (worker == 0 && between_frames)
                    between_frames();
                d_estimators[worker].compute(frames[index], results[index],
                                             equalized.empty() ? equalized_view{}
                                                               : equalized[index]);
            }
        } catch (...) { // The pool throws it again only after the jobs before this one.
            given_up = true;
            throw;
        }
    };
    const auto threads = std::clamp<std::size_t>(frames.size(), 1, d_estimators.size());
    ordered_pool<frame_range> pool(static_cast<int>(threads), run);

    for (std::size_t next = 0; next < frames.size() || !pool.empty();) {
        if (next == frames.size() || pool.full()) {
            pool.wait();
            pool.pop();
            if (between_frames) // The helpers may have left this thread no job.
                between_frames();
            continue;
        }
        const std::size_t first = next;
        std::size_t cells = 0;
        while (next < frames.size() && cells < cells_per_job)
            cells += static_cast<std::size_t>(frames[next++].n_symbols) * d_fft_len;
        pool.draft() = { first, next };
        pool.submit(0); // The samples are the caller's: a job holds no memory.
    }
    return results;
}

} // namespace gr::sparsechan
