// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

/*!
 * \brief Finds the synchronisation blocks of 5G NR anywhere in its input, and follows each beam.
 *
 * The port `estimate` gives a PDU for each block, with what its MIB says. Nothing is read but what
 * a cell broadcasts about itself.
 */
class SPARSECHAN_API nr_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<nr_rx>;

    /*!
     * \param samp_rate The input's, in Hz: from 3.6e6 on, and from 7.68e6 for 30 kHz carriers.
     * \param freq_offset Where a block is expected in the input, in Hz. Weaker ones are found
     *        there.
     * \param center_freq The input's on the air, in Hz, which makes `cfo_hz` precise. Unset, it
     *        comes from `rx_freq` tags, if there are any.
     */
    static sptr make(double samp_rate = 7.68e6,
                     const options& opt = {},
                     double freq_offset = 0,
                     std::optional<double> center_freq = std::nullopt);
};

} // namespace gr::sparsechan
