// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/wifi/wifi_format.h"
#include "sync/channelizer.h"
#include "sync/frame_finder.h"

namespace gr::sparsechan::wifi {

/*!
 * \brief Cuts the FFT windows of one shape of body out of a frame's excerpt.
 *
 * With the long guard they stay where the preamble has put them. The short one leaves no room for
 * the preamble's cyclic shifts, so there the body's own training fields place them anew.
 */
class body_cutter
{
public:
    //! For a channel of \p n_subchannels, no fewer than the body's width. The format outlives it.
    body_cutter(const body_shape& shape, const frame_format& format, int n_subchannels);
    body_cutter(const body_cutter&) = delete;

    //! Sets \p windows to antennas x symbols x fft_len. Returns how many of \p n_symbols there are.
    int cut(const found_frame& found, int n_symbols, std::vector<gr_complex>& windows);

private:
    //! Fills d_own_band, and takes the DC offset out of \p place.
    void narrow(const frame_excerpt& excerpt, detection& place);
    //! Returns whether the guard holds all the paths that the training fields show.
    bool place_short_guard(const antenna_streams& streams, detection& place);

    const int d_width;
    const frame_format d_training;
    //! Only for the short guard.
    std::optional<sync_word_reader> d_reader;
    window_trim d_trim;
    window_cutter d_cutter;
    //! For a body that is narrower than the channel.
    std::optional<channelizer> d_channelizer;
    antenna_streams d_own_band;
    detection d_place;
};

} // namespace gr::sparsechan::wifi
