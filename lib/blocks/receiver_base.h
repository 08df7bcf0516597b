// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/burst_block.h"
#include "blocks/message_port.h"

namespace gr::sparsechan {

/*!
 * \brief Samples in, decoded frames out, with the ports `estimate` and `symbols`.
 *
 * A block derives from this and from its public class, constructs gr::block with one complex
 * input, and says in deliver() what it makes of a frame.
 */
class receiver_base : public burst_block
{
public:
    std::uint64_t bad_crcs() const override { return d_bad_crcs; }

protected:
    //! Without \p samp_rate, the rate comes from `rx_rate` tags.
    receiver_base(const waveform::sptr& kind, const options& opt, std::optional<double> samp_rate);

    //! Called in order, on the block's thread, for each frame with a good header, just before its
    //! estimate is published.
    virtual void deliver(const received_frame& frame, const frame_decoder& decoder) = 0;

    //! Within deliver(): the dictionary of the frame's estimate, with `crc_ok`, the stream's tags
    //! and the header's fields.
    pmt::pmt_t estimate_dict() { return pmt::car(estimate_pdu()); }
    //! Within deliver(): the stream's tags that belong to the frame.
    const std::vector<tag_t>& frame_tags() const { return d_job->tags; }

    void flush_messages() override;

private:
    void complete(job& done) final;
    const pmt::pmt_t& estimate_pdu();
    pmt::pmt_t payload_cells() const;

    const int d_header_symbols;
    message_port d_estimate_port;
    message_port d_symbols_port;
    std::atomic<std::uint64_t> d_bad_crcs = 0;
    const job* d_job = nullptr;
    //! That job's, built when it is first wanted.
    pmt::pmt_t d_pdu;
};

} // namespace gr::sparsechan
