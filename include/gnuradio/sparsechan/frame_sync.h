// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>
#include <gnuradio/sparsechan/waveform.h>

#include <string>

namespace gr::sparsechan {

/*!
 * \brief Finds frames in samples by their sync words, for the estimator or the equalizer.
 *
 * One output item is one symbol, as `fft_vcc(shift=True)` gives it, with the carrier offset still
 * in it. A frame's first symbol has its length, `cfo_hint` and `cfo_reach` for the offset search,
 * `sample_offset`, and the frame's input tags. A frame that ends early is counted and dropped.
 */
class SPARSECHAN_API frame_sync : virtual public receiver
{
public:
    using sptr = std::shared_ptr<frame_sync>;

    /*!
     * \param frame_len In symbols, sync words included.
     * \param max_cfo The largest offset, in carrier spacings. Unset: the guard band.
     * \param samp_rate The input's, in Hz. Unset: from `rx_rate` tags.
     * \param wanted Where the signal lies in the input.
     * \param antennas Each has an input and an output. All get the same windows and tags.
     */
    static sptr make(const frame_format& format,
                     int frame_len,
                     std::optional<double> max_cfo = std::nullopt,
                     std::optional<double> samp_rate = std::nullopt,
                     const std::string& length_tag_key = "frame_len",
                     const tuning& wanted = {},
                     int antennas = 1);

    //! For frames whose header gives their length. What else it tells goes into `pilots` and
    //! `constellation` tags.
    static sptr make(const waveform::sptr& kind,
                     std::optional<double> max_cfo = std::nullopt,
                     std::optional<double> samp_rate = std::nullopt,
                     const std::string& length_tag_key = "frame_len",
                     const tuning& wanted = {},
                     int antennas = 1);

    virtual void set_samp_rate(std::optional<double> samp_rate) = 0;
    virtual void set_bandwidth(std::optional<double> bandwidth) = 0;
};

} // namespace gr::sparsechan
