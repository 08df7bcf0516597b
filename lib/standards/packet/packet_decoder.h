// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/soft_bits.h"
#include "standards/packet/packet_codec.h"

#include <gnuradio/sparsechan/waveform.h>

namespace gr::sparsechan {

//! Reads one packet of `digital.ofdm_tx` at a time.
class packet_decoder : public frame_decoder
{
public:
    //! \p format has the payload's constellation. Both it and \p header_points outlive the decoder.
    packet_decoder(const frame_format& format,
                   const std::vector<gr_complex>& header_points,
                   bool scrambled);

    std::optional<int> read_header(received_frame& frame, frame_estimator& estimator) override;
    void read_payload(received_frame& frame, frame_estimator& estimator) override;
    pmt::pmt_t describe(pmt::pmt_t dict) const override;

    int packet_number() const { return d_header.number; }

private:
    //! Makes the header's cells known from this one on, and those before it unknown.
    void set_known_header_cells(int first);
    //! Whether d_llrs, a header's, contradict much of the padding after its fields.
    bool has_other_padding() const;
    //! Sets d_llrs from the frame's data cells, from \p first_row after the sync words.
    void demap(const received_frame& frame, int first_row, soft_demapper& demapper);

    const frame_format& d_format;
    const std::vector<gr_complex>& d_header_points;
    soft_demapper d_header_demapper;
    soft_demapper d_payload_demapper;
    packet_codec d_codec;
    packet_codec::header d_header{};

    std::vector<gr_complex> d_header_row;
    std::vector<gr_complex> d_cells;
    std::vector<float> d_precisions;
    std::vector<float> d_llrs;
};

} // namespace gr::sparsechan
