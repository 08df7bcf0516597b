// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

/*!
 * \brief Finds and follows a DVB-T multiplex, with any guard and modulation, and equalizes it.
 *
 * The output, which may be left open, is that of gr-dtv's `dvbt_demod_reference_signals`: each
 * symbol's 1,512 or 6,048 data cells, with the tag `symbol_index`. It begins, also after a loss,
 * with a frame that starts a transport packet, and marks that with `superframe_start`. The port
 * `estimate` gives a PDU for each frame, and the port `symbols` its data cells.
 */
class SPARSECHAN_API dvbt_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<dvbt_rx>;

    /*!
     * \param fft_len 2048 or 8192. Unset: whichever the signal has, and there is no output.
     * \param samp_rate The input's, in Hz. Unset: 8/7 of the channel's width, the signal's own.
     * \param wanted Where the multiplex lies in the input. Its `bandwidth` is the channel's
     *        width; unset, likely_bandwidth().
     */
    static sptr make(std::optional<int> fft_len = std::nullopt,
                     std::optional<double> samp_rate = std::nullopt,
                     const options& opt = {},
                     tuning wanted = {});

    //! The widest channel of 8, 7, 6 and 5 MHz whose carriers fit; or else the one whose own rate
    //! is \p samp_rate, as amateurs send.
    static double likely_bandwidth(double samp_rate);
};

} // namespace gr::sparsechan
