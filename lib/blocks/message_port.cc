// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/message_port.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/block_registry.h>

#include <boost/thread/thread.hpp>

#include <algorithm>
#include <thread>

namespace gr::sparsechan {
namespace {

constexpr std::size_t max_queued_bytes = 8 << 20;
constexpr std::size_t largest_burst = 32;
constexpr int milliseconds_before_warning = 5000;

//! Its thread has left the scheduler, so what is posted to it would only pile up.
bool has_ended(gr::block& block)
{
    const auto detail = block.detail();
    return detail && (detail->done() || (detail->noutputs() == 0 && block.finished()));
}

} // namespace

message_port::message_port(gr::block& owner, const char* name, std::size_t message_bytes)
    : d_owner(owner), d_name(pmt::intern(name)),
      d_max_queued(std::clamp<std::size_t>(max_queued_bytes / message_bytes, 16, 2048))
{
    owner.message_port_register_out(d_name);
}

bool message_port::connected()
{
    const pmt::pmt_t subscribers = d_owner.message_subscribers(d_name);
    if (subscribers != d_subscribers) {
        d_subscribers = subscribers;
        d_readers.clear();
        for (auto rest = subscribers; pmt::is_pair(rest); rest = pmt::cdr(rest))
            d_readers.push_back({ std::dynamic_pointer_cast<gr::block>(
                                      global_block_registry.block_lookup(pmt::caar(rest))),
                                  pmt::cdar(rest) });
    }
    return !d_readers.empty();
}

void message_port::defer(pmt::pmt_t message)
{
    d_deferred.push_back(std::move(message));
    if (d_deferred.size() == largest_burst)
        flush();
}

void message_port::flush()
{
    if (!d_deferred.empty() && connected()) {
        for (const auto& [block, port] : d_readers)
            if (const auto target = block.lock())
                for (const pmt::pmt_t& message : d_deferred)
                    target->post(port, message);
        for (const auto& [block, port] : d_readers)
            if (const auto target = block.lock(); target && d_waits)
                wait_for(*target, port);
    }
    d_deferred.clear();
}

void message_port::wait_for(gr::block& target, const pmt::pmt_t& port)
{
    // GNU Radio keeps the queue's lock private, and its scheduler too reads the length without it.
    // A wrong reading costs a millisecond, or lets one more burst in.
    // The scheduler itself bounds the queue of a port that has no handler.
    for (int waited = 0; target.nmsgs(port) > d_max_queued && !target.empty_handled_p(port);) {
        if (has_ended(target) || !target.detail()) {
            target.delete_head_nowait(port);
            continue;
        }
        // A pending stop must not unwind the caller's work half done: it ends the wait instead.
        if (boost::this_thread::interruption_requested())
            return;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (++waited == milliseconds_before_warning)
            gr::logger(d_owner.alias()).warn("waiting for {} to read its messages", target.alias());
    }
}

} // namespace gr::sparsechan
