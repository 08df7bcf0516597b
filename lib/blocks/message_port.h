// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>

namespace gr::sparsechan {

/*!
 * \brief An output message port with back-pressure.
 *
 * GNU Radio queues messages without bound. This port waits for a slow reader instead, as a stream
 * would, so that no message is lost and memory stays flat. Call it from the block's own thread.
 */
class message_port
{
public:
    //! Registers the port. \p message_bytes, a typical size, sets how many messages may queue.
    message_port(gr::block& owner, const char* name, std::size_t message_bytes);

    //! False when nothing reads the port: a message then need not be built.
    bool connected();
    /*!
     * Publishes later, with others. Waking a reader costs as much as a small frame, and a burst
     * wakes it once. Call flush() before the work call returns.
     */
    void defer(pmt::pmt_t message);
    void flush();
    //! Turn waiting off to publish from stop(): by then the readers may have stopped too.
    void set_waits(bool waits) { d_waits = waits; }

private:
    struct reader {
        std::weak_ptr<gr::block> block;
        pmt::pmt_t port;
    };

    void wait_for(gr::block& target, const pmt::pmt_t& port);

    gr::block& d_owner;
    const pmt::pmt_t d_name;
    const std::size_t d_max_queued;
    pmt::pmt_t d_subscribers; //!< The list from which d_readers was made.
    std::vector<reader> d_readers;
    std::vector<pmt::pmt_t> d_deferred;
    bool d_waits = true;
};

} // namespace gr::sparsechan
