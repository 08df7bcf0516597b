// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/wifi/wifi_body.h"

namespace gr::sparsechan::wifi {

//! Reads a frame's legacy preamble, finds its standard, and decodes a legacy payload.
class decoder : public frame_decoder
{
public:
    //! \p samp_rate is that of one subchannel.
    explicit decoder(double samp_rate) : d_samp_rate(samp_rate) {}

    std::optional<int> read_header(received_frame& frame, frame_estimator& estimator) override;
    //! Of the frames of later standards this gives only the preamble's estimate.
    void read_payload(received_frame& frame, frame_estimator& estimator) override;
    //! This also reads the bodies of 802.11n and ac, from the frame's excerpt.
    void read_payload(found_frame& found, frame_estimator& estimator, body_reader& bodies);
    pmt::pmt_t describe(pmt::pmt_t dict) const override;

    const payload& contents() const { return d_contents; }
    //! Of what the estimate was made from, in subchannels.
    int width() const { return d_has_body ? d_announced->shape.width : 1; }
    //! Those of each symbol, stream after stream.
    std::vector<gr_complex> data_cells(const received_frame& frame) const;

private:
    std::optional<data_field> decode_signal(const received_frame& frame, int symbol);
    //! Sets d_standard and d_announced.
    void identify(received_frame& frame, frame_estimator& estimator);
    standard find_standard(const received_frame& frame);
    std::optional<std::uint64_t> decode_announcement(const received_frame& frame);
    void read_without_body(received_frame& frame, frame_estimator& estimator);
    void read_legacy(received_frame& frame, frame_estimator& estimator);
    bool is_data_like_signal(received_frame& frame, frame_estimator& estimator);
    void decode_data(received_frame& frame, frame_estimator& estimator);
    void estimate_from_known_data(received_frame& frame, frame_estimator& estimator);

    double d_samp_rate;
    codec d_codec;
    data_field d_signal;
    std::array<gr_complex, fft_len> d_signal_cells{};
    std::vector<gr_complex> d_data_cells;
    standard d_standard = standard::legacy;
    std::optional<announcement> d_announced;
    bool d_has_body = false;
    payload d_contents;
};

} // namespace gr::sparsechan::wifi
