// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

/*!
 * \brief Finds and follows the frames of any format by its guards and its known cells.
 *
 * It needs no sync word. The port `estimate` gives a PDU for each frame, and the port `symbols`
 * its equalized data cells.
 */
class SPARSECHAN_API layout_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<layout_rx>;

    //! In Hz. A format of up to this rate is taken for sound, whose time scale may be off by
    //! 2,000 ppm; a faster one for radio, and 150 ppm.
    static constexpr double most_sound_rate = 400e3;

    /*!
     * \param frame_len In symbols, sync words included.
     * \param zero_padded Each symbol is followed by `cp_len` samples of silence, and has no prefix.
     * \param samp_rate The input's, in Hz. Unset: from `rx_rate` tags.
     * \param wanted Where the signal lies in the input.
     */
    static sptr make(const frame_format& format,
                     int frame_len,
                     bool zero_padded = false,
                     std::optional<double> samp_rate = std::nullopt,
                     const options& opt = {},
                     const tuning& wanted = {});
};

} // namespace gr::sparsechan
