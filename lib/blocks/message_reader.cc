// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/message_reader.h"

#include <algorithm>

namespace gr::sparsechan {
namespace {

using namespace std::chrono_literals;

//! A slow reader's queue takes this long to read, and so does stop().
constexpr auto queue_time = 200ms;
//! Before anything is known of a reader; and enough that it never waits for the sender.
constexpr std::size_t first_window = 8, least_window = 2;
//! The threads of a flowgraph start together, so one that has not by then is not among them.
constexpr auto start_time = 2s;

// GNU Radio gives the length of a block's queue without taking the queue's lock, and keeps the lock
// private. An explicit instantiation is the one place where C++ lets it be named.
gr::thread::mutex& queue_mutex(basic_block& target);

template <gr::thread::mutex basic_block::*Member>
struct queue_mutex_access {
    friend gr::thread::mutex& queue_mutex(basic_block& target) { return target.*Member; }
};
template struct queue_mutex_access<&basic_block::mutex>;

struct queue_state {
    std::size_t length;
    //! It holds messages, and no handler will take them: the block does so itself.
    bool is_polled;
};

queue_state state_of_queue(basic_block& target, const pmt::pmt_t& port)
{
    const gr::thread::scoped_lock lock(queue_mutex(target));
    const std::size_t length = target.nmsgs(port);
    return { length, length > 0 && target.empty_handled_p(port) };
}

} // namespace

message_reader::message_reader(const basic_block_sptr& target,
                               pmt::pmt_t port,
                               std::size_t max_queued)
    : d_target(target), d_port(std::move(port)), d_max_queued(max_queued),
      d_window(std::min(first_window, max_queued))
{
}

std::string message_reader::name() const
{
    const basic_block_sptr target = d_target.lock();
    return target ? target->alias() : "a deleted block";
}

/*!
 * An exception ends a block's thread and leaves no mark on the block. So the reader is sent "not
 * done", which changes nothing. Its own thread lets go of that message, and so runs the deleter.
 */
void message_reader::watch_thread()
{
    d_thread = std::make_shared<thread_watch>();
    d_first_missed.reset();
    d_period_begin = clock::now();
    const pmt::pmt_t not_done = pmt::cons(pmt::intern("done"), pmt::from_long(0));
    const auto on_readers_thread = [not_done, watch = d_thread](pmt::pmt_base*) {
        watch->exit.set_value_at_thread_exit();
        watch->has_begun = true;
    };
    if (const basic_block_sptr target = d_target.lock())
        target->post(pmt::intern("system"), pmt::pmt_t(not_done.get(), on_readers_thread));
}

bool message_reader::is_absent()
{
    if (d_thread->has_begun)
        return d_thread->exited.wait_for(0s) == std::future_status::ready;
    if (!d_first_missed)
        d_first_missed = clock::now();
    return clock::now() - *d_first_missed > start_time;
}

void message_reader::add(const std::vector<pmt::pmt_t>& messages)
{
    d_unposted.insert(d_unposted.end(), messages.begin(), messages.end());
}

bool message_reader::post()
{
    const basic_block_sptr target = d_target.lock();
    if (!target)
        d_unposted.clear();
    if (d_unposted.empty())
        return true;

    const queue_state queue = state_of_queue(*target, d_port);
    adapt_window(queue.length);
    // An absent reader may only be paused by lock(), and reads its queue after unlock().
    const bool can_delay_stop = !queue.is_polled && !(queue.length >= d_window && is_absent());
    const std::size_t most = can_delay_stop ? d_window : d_max_queued;
    std::size_t count = std::min(d_unposted.size(), most - std::min(most, d_n_queued));
    d_n_queued += count;
    while (count > 0)
        count -= post_some(*target, count);
    return d_unposted.empty();
}

void message_reader::post_backlog()
{
    d_window = std::min(std::max(d_window, d_n_queued + d_unposted.size()), d_max_queued);
    if (post())
        return;
    // The scheduler drops none of what a handler will take, and these have their memory already.
    const basic_block_sptr target = d_target.lock();
    if (!target || state_of_queue(*target, d_port).is_polled)
        return;
    d_n_queued += d_unposted.size();
    while (!d_unposted.empty())
        post_some(*target, d_unposted.size());
}

/*!
 * Each post() wakes the reader, and where cores are scarce that costs two context switches. So all
 * but the last of a burst go straight into the queue, once post() has been seen to use it: a block
 * may override that.
 */
std::size_t message_reader::post_some(basic_block& target, std::size_t most)
{
    const std::size_t count = d_uses_queue ? most : 1;
    const auto last = d_unposted.begin() + static_cast<std::ptrdiff_t>(count) - 1;
    if (count > 1) {
        const gr::thread::scoped_lock lock(queue_mutex(target));
        auto& queue = const_cast<std::deque<pmt::pmt_t>&>(target.get_msg_map().at(d_port));
        std::move(d_unposted.begin(), last, std::back_inserter(queue));
    }
    target.post(d_port, std::move(*last));
    d_unposted.erase(d_unposted.begin(), last + 1);
    d_uses_queue = d_uses_queue || state_of_queue(target, d_port).length > 0;
    return count;
}

void message_reader::adapt_window(std::size_t n_queued)
{
    const std::size_t n_read = d_n_queued - std::min(d_n_queued, n_queued);
    d_n_queued = n_queued;
    d_n_read_in_period += n_read;
    const auto now = clock::now();
    if (n_queued == 0) {
        d_window += n_read;
    } else if (const auto elapsed = now - d_period_begin; elapsed > queue_time && n_read > 0) {
        d_window = std::max<std::size_t>(d_n_read_in_period * queue_time / elapsed, least_window);
    } else {
        return;
    }
    d_window = std::min(d_window, d_max_queued);
    d_period_begin = now;
    d_n_read_in_period = 0;
}

//! Once told, a source such as pdu_to_tagged_stream ends the first time that it gives no output.
bool message_reader::would_end_early() const
{
    const basic_block_sptr target = d_target.lock();
    return target && target->input_signature()->max_streams() == 0 &&
           target->output_signature()->max_streams() != 0 &&
           state_of_queue(*target, d_port).is_polled;
}

} // namespace gr::sparsechan
