// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

/*!
 * \brief Finds and follows every cell of an LTE carrier, and estimates each port's channel.
 *
 * The port `estimate` gives a PDU for each cell's radio frame, with what its MIB says. Nothing is
 * read but what a cell broadcasts about itself.
 */
class SPARSECHAN_API lte_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<lte_rx>;

    /*!
     * \param samp_rate The input's, in Hz. Any from 1.095e6 on will do.
     * \param freq_offset Where the carrier's centre is in the input, in Hz.
     * \param center_freq The input's on the air, in Hz, which bounds the search for the offset.
     *        Unset, it comes from `rx_freq` tags, if there are any.
     */
    static sptr make(double samp_rate = 1.92e6,
                     const options& opt = {},
                     double freq_offset = 0,
                     std::optional<double> center_freq = std::nullopt);
};

} // namespace gr::sparsechan
