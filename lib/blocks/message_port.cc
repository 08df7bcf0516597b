// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/message_port.h"

#include <gnuradio/block_registry.h>
#include <gnuradio/prefs.h>

#include <boost/thread/thread.hpp>

#include <algorithm>
#include <thread>

namespace gr::sparsechan {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_queued_bytes = 8 << 20;
constexpr std::size_t largest_burst = 128;
//! Nothing tells a sender that its reader has read, so it looks, less and less often.
constexpr std::chrono::microseconds shortest_pause = 50us, longest_pause = 4ms;
constexpr auto time_before_warning = 5s;

std::size_t max_queued(std::size_t message_bytes)
{
    // Past this the scheduler drops what no handler takes. Half is left for other senders.
    const long scheduler_limit = prefs::singleton()->get_long("DEFAULT", "max_messages", 100);
    return std::min(std::clamp<std::size_t>(max_queued_bytes / message_bytes, 16, 2048),
                    static_cast<std::size_t>(std::max(scheduler_limit / 2, 1L)));
}

} // namespace

message_port::message_port(basic_block& owner,
                           const char* name,
                           std::size_t message_bytes,
                           gr::logger_ptr logger)
    : d_owner(owner), d_name(pmt::intern(name)), d_max_queued(max_queued(message_bytes)),
      d_log(std::move(logger))
{
    owner.message_port_register_out(d_name);
}

void message_port::start()
{
    d_waits = true;
    d_subscribers = nullptr;
    find_new_readers();
    // If the stream ended before lock(), the scheduler gives no further work call after unlock().
    for (message_reader& reader : d_readers)
        reader.post_backlog();
}

void message_port::find_new_readers()
{
    const pmt::pmt_t subscribers = d_owner.message_subscribers(d_name);
    if (subscribers == d_subscribers)
        return;
    d_subscribers = subscribers;
    std::vector<message_reader> earlier = std::exchange(d_readers, {});
    for (auto rest = subscribers; pmt::is_pair(rest); rest = pmt::cdr(rest)) {
        const basic_block_sptr target = global_block_registry.block_lookup(pmt::caar(rest));
        const pmt::pmt_t port = pmt::cdar(rest);
        const auto known = std::find_if(earlier.begin(), earlier.end(), [&](const auto& reader) {
            return reader.is(target, port);
        });
        d_readers.push_back(known != earlier.end() ? std::move(*known)
                                                   : message_reader(target, port, d_max_queued));
        d_readers.back().watch_thread();
    }
}

void message_port::defer(pmt::pmt_t message)
{
    d_deferred.push_back(std::move(message));
    if (d_deferred.size() == largest_burst)
        flush();
}

void message_port::flush()
{
    for (message_reader& reader : d_readers) {
        reader.add(d_deferred);
        reader.post();
    }
    d_deferred.clear();
    for (message_reader& reader : d_readers) {
        wait_until([&] { return reader.post(); }, reader);
        if (reader.has_unposted() && reader.is_absent() && !reader.post()) {
            d_log.warn(reader.name(), " is not running, so its messages are dropped");
            reader.give_up();
        }
    }
}

bool message_port::is_unread() const
{
    return std::any_of(d_readers.begin(), d_readers.end(),
                       std::mem_fn(&message_reader::would_end_early));
}

void message_port::wait_until_read()
{
    for (message_reader& reader : d_readers)
        wait_until([&] { return !reader.would_end_early(); }, reader);
}

template <class Condition>
void message_port::wait_until(Condition holds, message_reader& reader)
{
    std::chrono::microseconds pause = shortest_pause, waited{};
    // A pending stop must not unwind the caller's work half done: it ends the wait instead.
    while (!holds() && d_waits && !reader.is_absent() &&
           !boost::this_thread::interruption_requested()) {
        std::this_thread::sleep_for(pause);
        if (waited < time_before_warning && (waited += pause) >= time_before_warning)
            d_log.warn("waiting for ", reader.name(), " to read its messages");
        pause = std::min(2 * pause, longest_pause);
    }
}

} // namespace gr::sparsechan
