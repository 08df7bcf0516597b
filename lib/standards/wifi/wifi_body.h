// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/wifi/body_cutter.h"
#include "standards/wifi/wifi_codec.h"
#include "standards/wifi/wifi_mac.h"

namespace gr::sparsechan::wifi {

/*!
 * Where only the code makes the data certain, knowing it improves an estimate by 1 to 3 dB.
 * Elsewhere, and when the training is much of the frame, that would not repay the time.
 */
bool gains_from_known_data(const data_field& data, const channel_estimate& estimate);

//! Estimates and decodes the bodies of 802.11n and ac frames. Use one for each thread.
class body_reader
{
public:
    //! \p opt are the receiver's, for a channel of \p n_subchannels.
    body_reader(std::shared_ptr<const options> opt, int n_subchannels);

    //! Throws std::invalid_argument if the options do not suit the widest bodies.
    static void check(const options& opt, int n_subchannels);
    const std::shared_ptr<const options>& given_options() const { return d_options; }

    /*!
     * \brief Sets the frame's estimate. Returns false if its training fields are not all there.
     *
     * If there is a payload, and the antennas suffice, it also sets \p contents, `bytes`, and
     * `cells`: the rows of one spatial stream after another. Otherwise it clears the cells.
     */
    bool read(const announcement& announced, found_frame& found, payload& contents);

private:
    //! What one shape of body needs. It is made when the first such frame comes.
    struct tools {
        tools(const body_shape& shape, const options& given, int n_subchannels);

        const frame_format format;
        const std::vector<gr_complex> turns;
        bool is_turned, has_own_calibration;
        body_cutter cutter;
        std::optional<frame_estimator> estimator;
        //! It leaves the data out. Only for more ports than antennas.
        std::optional<frame_estimator> by_pilots;
    };

    //! Tries the ways to decode that may help, the quickest first.
    void
    decode(const announcement& announced, tools& own, received_frame& frame, payload& contents);
    void decode_once(const announcement& announced,
                     frame_estimator& estimator,
                     received_frame& frame,
                     payload& contents);
    //! Returns whether that gives more right MPDUs, and only then replaces what was there.
    bool decode_again(const announcement& announced,
                      frame_estimator& estimator,
                      received_frame& frame,
                      payload& contents);
    void
    estimate_from_known_data(const announcement& announced, tools& own, channel_estimate& estimate);

    std::shared_ptr<const options> d_options;
    int d_n_subchannels;
    std::map<decltype(body_shape().key()), tools> d_tools;
    codec d_codec;
    frame_view d_view;
    std::vector<gr_complex> d_windows, d_known_cells;
    received_frame d_retried;
    payload d_retried_contents;
};

} // namespace gr::sparsechan::wifi
