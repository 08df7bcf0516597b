// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/basic_block.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <optional>

namespace gr::sparsechan {

/*!
 * \brief A block that reads one of our ports, as the sender sees it: is it there, and how much may
 * it be given?
 *
 * A block with a handler reads all that it has been given before it stops. So its queue is kept to
 * what it reads in a moment, and to all that memory allows while it keeps up.
 */
class message_reader
{
public:
    //! No more than \p max_queued messages will wait at the \p port of \p target.
    message_reader(const basic_block_sptr& target, pmt::pmt_t port, std::size_t max_queued);

    bool is(const basic_block_sptr& target, const pmt::pmt_t& port) const
    {
        return port == d_port && target == d_target.lock();
    }
    std::string name() const;
    //! Call this each time that the flowgraph starts, since the reader then has a new thread.
    void watch_thread();

    void add(const std::vector<pmt::pmt_t>& messages);
    //! Posts as many of the added messages as there is room for. Says whether that was all.
    bool post();
    //! Posts all that the scheduler will keep, however slow the reader is.
    void post_backlog();
    bool has_unposted() const { return !d_unposted.empty(); }
    //! Drops those that are left.
    void give_up() { d_unposted.clear(); }

    //! Whether its thread has ended, for any reason, or belongs to no running flowgraph.
    bool is_absent();
    //! Whether it has messages left that it would lose if it were told that the sender is done.
    bool would_end_early() const;

private:
    using clock = std::chrono::steady_clock;

    struct thread_watch {
        std::atomic<bool> has_begun = false;
        std::promise<void> exit;
        std::future<void> exited = exit.get_future();
    };

    std::size_t post_some(basic_block& target, std::size_t most);
    void adapt_window(std::size_t n_queued);

    std::weak_ptr<basic_block> d_target;
    pmt::pmt_t d_port;
    std::size_t d_max_queued;
    std::deque<pmt::pmt_t> d_unposted;
    bool d_uses_queue = false;

    std::shared_ptr<thread_watch> d_thread;
    std::optional<clock::time_point> d_first_missed;

    //! How many messages may wait at a port with a handler.
    std::size_t d_window;
    //! As of the last look at the queue, with those posted since.
    std::size_t d_n_queued = 0;
    //! The reader has been behind since then, and has read so many.
    clock::time_point d_period_begin;
    std::size_t d_n_read_in_period = 0;
};

} // namespace gr::sparsechan
