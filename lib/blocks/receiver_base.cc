// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/receiver_base.h"

#include "blocks/estimate_pdu.h"
#include "blocks/tag_keys.h"

namespace gr::sparsechan {

receiver_base::receiver_base(const waveform::sptr& kind,
                             const options& opt,
                             std::optional<double> samp_rate)
    : burst_block(kind, opt, samp_rate, reading::payloads),
      d_header_symbols(kind->header_symbols()),
      d_estimate_port(*this, "estimate", estimate_pdu_bytes(format().fft_len())),
      d_symbols_port(*this, "symbols", 32 * estimate_pdu_bytes(format().fft_len()))
{
}

void receiver_base::complete(job& done)
{
    d_job = &done;
    d_pdu = nullptr;
    if (!done.frame.crc_ok)
        ++d_bad_crcs;
    deliver(done.frame, *done.decoder);
    if (d_symbols_port.connected())
        if (const pmt::pmt_t cells = payload_cells(); pmt::length(cells) > 0)
            d_symbols_port.defer(pmt::cons(estimate_dict(), cells));
    if (d_estimate_port.connected())
        d_estimate_port.defer(estimate_pdu());
}

void receiver_base::flush_messages()
{
    d_symbols_port.flush();
    d_estimate_port.flush();
}

const pmt::pmt_t& receiver_base::estimate_pdu()
{
    static const pmt::pmt_t crc_ok = pmt::intern("crc_ok");
    if (!d_pdu) {
        const received_frame& frame = d_job->frame;
        // The header's fields go in as tags: adding to the finished dictionary would search it.
        std::vector<tag_t> tags = d_job->tags;
        for (pmt::pmt_t rest = d_job->decoder->describe(pmt::make_dict()); pmt::is_pair(rest);
             rest = pmt::cdr(rest)) {
            tags.emplace_back().key = pmt::caar(rest);
            tags.back().value = pmt::cdar(rest);
        }
        d_pdu = make_estimate_pdu(frame.estimate, frame.offset, d_job->samp_rate, tags,
                                  { { crc_ok, pmt::from_bool(frame.crc_ok) },
                                    { tag_keys().sample_offset, pmt::from_uint64(frame.offset) } });
    }
    return d_pdu;
}

pmt::pmt_t receiver_base::payload_cells() const
{
    std::vector<gr_complex> cells;
    d_job->frame.gather(format(), d_header_symbols, cells, nullptr);
    return pmt::init_c32vector(cells.size(), cells);
}

} // namespace gr::sparsechan
