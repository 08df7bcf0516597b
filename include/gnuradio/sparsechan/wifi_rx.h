// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/options.h>
#include <gnuradio/sparsechan/receiver.h>

#include <memory>

namespace gr::sparsechan {

/*!
 * \brief Receives 802.11a, g and p at all eight rates, and estimates each frame's channel.
 *
 * The port `frames` gives each MAC frame whose
 * FCS is right, FCS included. The port `estimate` gives a PDU for every frame with a plausible
 * SIGNAL field; that of an 802.11n or later frame comes from its legacy preamble alone.
 */
class SPARSECHAN_API wifi_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<wifi_rx>;

    /*!
     * \param samp_rate The input's, in Hz.
     * \param wanted Where the channel lies in the input. Its `bandwidth` is the channel's width.
     *        Unset, that is the widest of 20, 10 and 5 MHz whose carriers fit, or else, below
     *        5 Msamples/s, \p samp_rate.
     */
    static sptr make(double samp_rate = 20e6, const options& opt = {}, tuning wanted = {});
};

} // namespace gr::sparsechan
