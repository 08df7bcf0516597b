// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/options.h>
#include <gnuradio/sparsechan/receiver.h>

#include <memory>

namespace gr::sparsechan {

/*!
 * \brief Receives 802.11a, g and p at all eight rates, and estimates each frame's channel.
 *
 * The input is one channel, sampled at its own width. The port `frames` gives each MAC frame whose
 * FCS is right, FCS included. The port `estimate` gives a PDU for every frame with a plausible
 * SIGNAL field; that of an 802.11n or later frame comes from its legacy preamble alone.
 */
class SPARSECHAN_API wifi_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<wifi_rx>;

    //! \param samp_rate  in Hz: 20e6 for 802.11a and g, 10e6 for 802.11p.
    static sptr make(double samp_rate = 20e6, const options& opt = {});
};

} // namespace gr::sparsechan
