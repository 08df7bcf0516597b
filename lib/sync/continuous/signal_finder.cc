// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/signal_finder.h"

namespace gr::sparsechan {

signal_finder::signal_finder(std::unique_ptr<continuous_standard> standard, const options& opt)
    : d_standard(std::move(standard)), d_tools(std::in_place, opt), d_buffers(opt.antennas.size())
{
}

void signal_finder::restart()
{
    for (sample_buffer& buffer : d_buffers)
        buffer.restart(0);
    d_signals.clear();
    d_locks.clear();
    d_begin = d_last_search = d_next_search = 0;
    d_n_fruitless = 0;
    d_is_finished = false;
}

void signal_finder::append(const gr_complex* samples, std::size_t count, int antenna)
{
    sample_buffer& buffer = d_buffers[antenna];
    buffer.release_before(std::min(d_begin, buffer.end()));
    buffer.append(samples, count);
}

std::int64_t signal_finder::oldest_needed() const { return std::min(d_begin, end()); }

stream_span signal_finder::span_of(sample_range range) const
{
    stream_span span;
    span.end = std::clamp(range.end, oldest_needed(), end());
    span.begin = std::clamp(range.begin, oldest_needed(), span.end);
    for (const sample_buffer& buffer : d_buffers)
        span.antennas.push_back(buffer.at(span.begin));
    return span;
}

bool signal_finder::next(due_frame& frame)
{
    for (;;) {
        sample_range range{ d_next_search, d_next_search + d_standard->search_len() };
        std::optional<std::size_t> due;
        for (std::size_t index = 0; index < d_signals.size(); ++index) {
            if (const sample_range own = d_signals[index]->next_frame(); own.begin < range.begin) {
                range = own;
                due = index;
            }
        }
        // What a search finds may have begun a little earlier.
        d_begin = std::max(d_begin, range.begin - d_standard->search_len() / 4);
        if (d_is_finished ? range.begin >= end() : range.end > end())
            return false;
        if (!due)
            search();
        else if (take_frame(*due, range, frame))
            return true;
    }
}

void signal_finder::search()
{
    d_last_search = d_next_search;
    ++d_n_fruitless;
    const stream_span span = span_of({ d_last_search, d_last_search + d_standard->search_len() });
    for (auto& signal : d_standard->search(span, d_signals, *d_tools))
        adopt(std::move(signal));
    d_next_search =
        d_last_search + d_standard->search_step(static_cast<int>(d_signals.size()), d_n_fruitless);
}

void signal_finder::adopt(std::unique_ptr<followed_signal> signal)
{
    const auto same = std::find_if(d_signals.begin(), d_signals.end(), [&](const auto& followed) {
        return followed->name() == signal->name();
    });
    if (same == d_signals.end()) {
        d_signals.push_back(std::move(signal));
        d_locks.emplace_back();
        d_n_fruitless = 0;
        return;
    }
    lock_state& lock = d_locks[same - d_signals.begin()];
    if (lock.n_missed == 0 && !(*same)->differs_from(*signal))
        return;
    const sample_range due = (*same)->next_frame();
    const bool was_followed = std::exchange(lock, {}).n_missed == 0;
    if (was_followed)
        lock.taken_until = due.begin - (due.end - due.begin) / 2;
    *same = std::move(signal);
}

bool signal_finder::take_frame(std::size_t index, sample_range range, due_frame& frame)
{
    followed_signal& signal = *d_signals[index];
    lock_state& lock = d_locks[index];
    frame.samples = span_of(range);
    std::optional<frame_task> task = signal.take_frame(frame.samples, *d_tools);
    if (!task) {
        lock.follows_on = false;
        if (++lock.n_missed > signal.most_missed())
            drop(index, range.begin);
        return false;
    }
    if (range.begin < lock.taken_until)
        return false;
    frame.is_first = !lock.follows_on;
    lock = { 0, true, bool(task->read) };
    ++n_detected;
    if (!task->read) {
        ++n_truncated;
        return false;
    }
    frame.task = std::move(*task);
    frame.sender = signal.name();
    return true;
}

void signal_finder::drop(std::size_t index, std::int64_t position)
{
    const bool was_real = d_locks[index].has_held;
    d_signals.erase(d_signals.begin() + static_cast<std::ptrdiff_t>(index));
    d_locks.erase(d_locks.begin() + static_cast<std::ptrdiff_t>(index));
    // What is found but cannot be followed must not make the searches come faster.
    const std::int64_t step = was_real && d_signals.empty()
                                  ? 1
                                  : d_standard->search_step(static_cast<int>(d_signals.size()), 1);
    d_next_search = std::min(d_next_search, std::max(position, d_last_search + step));
}

} // namespace gr::sparsechan
