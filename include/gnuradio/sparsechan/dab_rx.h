// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

/*!
 * \brief Finds and follows a DAB or DAB+ ensemble in mode I, and estimates each frame's channel.
 *
 * The port `estimate` gives a PDU for each frame, from all of its 76 symbols. The port `symbols`
 * gives its equalized cells.
 */
class SPARSECHAN_API dab_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<dab_rx>;

    /*!
     * \param samp_rate The input's, in Hz.
     * \param wanted Where the ensemble lies in the input. Unset, its `bandwidth` is 2.048 MHz.
     */
    static sptr make(double samp_rate = 2.048e6, const options& opt = {}, tuning wanted = {});
};

} // namespace gr::sparsechan
