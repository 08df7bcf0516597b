// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/options.h>
#include <gnuradio/sparsechan/receiver.h>

#include <memory>

namespace gr::sparsechan {

/*!
 * \brief Receives 802.11a, g, p, n and ac, and estimates each frame's channel.
 *
 * The port `frames` gives each MAC frame whose FCS is right, FCS included. The port `estimate`
 * gives a PDU for every frame with a plausible SIGNAL field, with a port for each space-time
 * stream; that of an 802.11ax or later frame comes from its legacy preamble alone.
 */
class SPARSECHAN_API wifi_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<wifi_rx>;

    /*!
     * \param samp_rate The input's, in Hz.
     * \param wanted Where the channel lies in the input. Its `bandwidth` is the channel's width.
     *        Unset, that is the widest of 20, 10 and 5 MHz whose carriers fit, or else, below
     *        5 Msamples/s, \p samp_rate. A channel of 40 or 80 MHz may hold narrower frames too.
     */
    static sptr make(double samp_rate = 20e6, const options& opt = {}, tuning wanted = {});
};

} // namespace gr::sparsechan
