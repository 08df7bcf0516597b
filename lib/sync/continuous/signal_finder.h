// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/standard.h"
#include "sync/sample_buffer.h"

#include <atomic>

namespace gr::sparsechan {

//! A frame that was followed, and is still to be read.
struct due_frame {
    frame_task task;
    std::string sender;
    //! It does not follow on from a frame of its signal.
    bool is_first = false;
    //! Valid until the finder's next call.
    stream_span samples;
};

/*!
 * \brief Searches a stream for a standard's signals, follows each, and searches again after a loss.
 *
 * Searches and frames are taken in the order in which they begin, each when all its samples are
 * there. So nothing depends on how the stream is cut into pieces.
 */
class signal_finder
{
public:
    signal_finder(std::unique_ptr<continuous_standard> standard, const options& opt);

    continuous_standard& standard() const { return *d_standard; }
    void set_options(const options& opt) { d_tools.emplace(opt); }

    //! Forgets all signals. The next sample is at position 0.
    void restart();
    //! They have passed a sample_cleaner.
    void append(const gr_complex* samples, std::size_t count, int antenna);
    //! No more samples will come.
    void finish() { d_is_finished = true; }
    std::int64_t oldest_needed() const;

    //! Says whether the samples so far complete another frame.
    bool next(due_frame& frame);

    //! Any thread may read these.
    std::atomic<std::uint64_t> n_detected = 0, n_truncated = 0;

private:
    struct lock_state {
        //! Frames in a row that were missing.
        int n_missed = 0;
        bool has_held = false, follows_on = false;
        //! Frames that begin before this were taken by the signal that this one has replaced.
        std::int64_t taken_until = std::numeric_limits<std::int64_t>::min();
    };

    std::int64_t end() const { return d_buffers.front().end(); }
    stream_span span_of(sample_range range) const;
    void search();
    void adopt(std::unique_ptr<followed_signal> signal);
    bool take_frame(std::size_t index, sample_range range, due_frame& frame);
    void drop(std::size_t index, std::int64_t position);

    const std::unique_ptr<continuous_standard> d_standard;
    std::optional<frame_tools> d_tools;

    //! One for each antenna.
    std::vector<sample_buffer> d_buffers;
    std::int64_t d_begin = 0;
    bool d_is_finished = false;

    signal_list d_signals;
    //! One for each of them.
    std::vector<lock_state> d_locks;
    std::int64_t d_last_search = 0, d_next_search = 0;
    int d_n_fruitless = 0;
};

} // namespace gr::sparsechan
