// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/estimate_pdu.h"
#include "blocks/message_port.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sparsechan/tracker.h>

#include <atomic>
#include <mutex>

namespace gr::sparsechan {
namespace {

//! It only sets how many messages may queue for a slow reader.
constexpr int typical_response_len = 2048;

//! The PDU \p changes, with the entries of \p fields that it does not replace.
pmt::pmt_t merged(const pmt::pmt_t& fields, const pmt::pmt_t& changes)
{
    std::vector<const pmt::pmt_base*> replaced;
    pmt::pmt_t all = pmt::car(changes);
    for (pmt::pmt_t rest = all; pmt::is_pair(rest); rest = pmt::cdr(rest))
        replaced.push_back(pmt::caar(rest).get());
    for (pmt::pmt_t rest = fields; pmt::is_pair(rest); rest = pmt::cdr(rest))
        if (const pmt::pmt_t entry = pmt::car(rest);
            std::find(replaced.begin(), replaced.end(), pmt::car(entry).get()) == replaced.end())
            all = pmt::dcons(entry, all);
    return pmt::cons(all, pmt::cdr(changes));
}

class tracker_impl : public tracker
{
public:
    tracker_impl(const options& opt, int max_senders)
        : gr::block("tracker", io_signature::make(0, 0, 0), io_signature::make(0, 0, 0)),
          d_antennas(opt.antennas), d_max_senders(max_senders), d_tracker(opt, max_senders),
          d_output(*this, "estimate", estimate_pdu_bytes(typical_response_len), d_logger),
          d_log(d_logger)
    {
        message_port_register_in(d_input);
        set_msg_handler(d_input, [this](const pmt::pmt_t& message) { handle(message); });
    }

    void set_options(const options& opt) override
    {
        options kept = opt;
        kept.antennas = d_antennas;
        pdu_tracker made(kept, d_max_senders);
        const std::lock_guard lock(d_mutex);
        d_tracker = std::move(made);
    }

    int n_senders() const override
    {
        const std::lock_guard lock(d_mutex);
        return d_tracker.n_senders();
    }

    bool start() override
    {
        d_output.start();
        return true;
    }

    bool stop() override
    {
        d_output.stop_waiting();
        return true;
    }

    //! A sender's "done" could overtake its last estimates, so it waits in line behind them.
    void post(pmt::pmt_t port, pmt::pmt_t message) override
    {
        if (port == d_system && pmt::equal(message, d_done))
            block::post(d_input, d_done);
        else
            block::post(port, message);
    }

private:
    void handle(const pmt::pmt_t& message)
    {
        if (pmt::equal(message, d_done)) {
            d_output.wait_until_read();
            return block::post(d_system, d_done);
        }
        d_output.find_new_readers();
        d_output.defer(tracked(message));
        d_output.flush();
    }

    pmt::pmt_t tracked(const pmt::pmt_t& pdu)
    {
        const std::lock_guard lock(d_mutex);
        try {
            const pmt::pmt_t changes = d_tracker.changes(pdu);
            return merged(pmt::car(pdu), changes);
        } catch (const std::invalid_argument& fault) {
            d_log.warn("a message is passed on untracked: ", fault.what());
            return pdu;
        }
    }

    const pmt::pmt_t d_input = pmt::intern("estimate"), d_system = pmt::intern("system");
    const pmt::pmt_t d_done = pmt::cons(pmt::intern("done"), pmt::from_long(1));
    const antenna_array d_antennas;
    const int d_max_senders;
    mutable std::mutex d_mutex;
    pdu_tracker d_tracker;
    message_port d_output;
    throttled_log d_log;
};

} // namespace

tracker::sptr tracker::make(const options& opt, int max_senders)
{
    return gnuradio::make_block_sptr<tracker_impl>(opt, max_senders);
}

} // namespace gr::sparsechan
