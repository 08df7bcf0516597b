// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/message_reader.h"
#include "blocks/throttled_log.h"

namespace gr::sparsechan {

/*!
 * \brief An output message port with back-pressure.
 *
 * GNU Radio queues messages without bound, or drops them where a port has no handler. This port
 * waits for a slow reader instead, as a stream would, so that no message is lost and memory stays
 * flat. It does not wait for a reader that has ended. Call it from the block's own thread.
 */
class message_port
{
public:
    //! Registers the port. \p message_bytes, a typical size, sets how many messages may queue.
    message_port(basic_block& owner,
                 const char* name,
                 std::size_t message_bytes,
                 gr::logger_ptr logger);

    //! For the block's start().
    void start();
    //! For the start of each work call.
    void find_new_readers();
    //! For the block's stop(). What a slow reader has no room for waits for the next start().
    void stop_waiting() { d_waits = false; }

    //! False when nothing reads the port: a message then need not be built.
    bool connected() const { return !d_readers.empty(); }
    /*!
     * Publishes later, with others. Waking a reader costs as much as a small frame, and a burst
     * wakes it once. Call flush() before the work call returns.
     */
    void defer(pmt::pmt_t message);
    void flush();
    //! Whether the end of the stream must wait, lest a reader end before it has read all.
    bool is_unread() const;
    void wait_until_read();

private:
    //! Also returns when the reader is absent, or the flowgraph is being stopped.
    template <class Condition>
    void wait_until(Condition holds, message_reader& reader);

    basic_block& d_owner;
    const pmt::pmt_t d_name;
    const std::size_t d_max_queued;
    throttled_log d_log;
    pmt::pmt_t d_subscribers; //!< The list from which d_readers was made.
    std::vector<message_reader> d_readers;
    std::vector<pmt::pmt_t> d_deferred;
    bool d_waits = true;
};

} // namespace gr::sparsechan
