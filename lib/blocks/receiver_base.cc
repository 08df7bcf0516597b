// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/receiver_base.h"

#include "blocks/tag_keys.h"

namespace gr::sparsechan {
namespace {

//! For the size of a message of the port `symbols`.
constexpr int typical_symbols = 32;

//! The frame's estimate, with `crc_ok`, the stream's tags and the header's fields.
pmt::pmt_t make_pdu(const burst_job& job)
{
    static const pmt::pmt_t crc_ok = pmt::intern("crc_ok");
    const received_frame& frame = job.frame;
    // A tag gives way to a field of the header.
    std::vector<tag_t> tags;
    if (!job.tags.empty())
        std::copy_if(job.tags.begin(), job.tags.end(), std::back_inserter(tags),
                     [fields = job.decoder->describe(pmt::make_dict())](const tag_t& tag) {
                         return !pmt::dict_has_key(fields, tag.key);
                     });
    pmt::pmt_t pdu =
        make_estimate_pdu(frame.estimate, frame.offset, job.samp_rate, tags,
                          { { crc_ok, pmt::from_bool(frame.crc_ok) },
                            { tag_keys().sample_offset, pmt::from_uint64(frame.offset) } });
    pmt::set_car(pdu, job.decoder->describe(pmt::car(pdu)));
    return pdu;
}

} // namespace

receiver_base::receiver_base(const waveform::sptr& kind,
                             const options& opt,
                             std::optional<double> samp_rate,
                             const tuning& wanted,
                             std::optional<bonded_channel> bonding)
    : burst_block(kind, opt, samp_rate, wanted, reading::payloads, bonding),
      d_header_symbols(kind->header_symbols()),
      d_estimate_port(
          add_message_port("estimate", estimate_pdu_bytes(n_antennas() * format().fft_len()))),
      d_symbols_port(
          add_message_port("symbols", typical_symbols * estimate_pdu_bytes(format().fft_len()))),
      d_bytes_port(add_message_port("bytes", typical_bytes_pdu))
{
}

void receiver_base::process(burst_job& job, int worker)
{
    job.frame.bytes.clear();
    read_payload(job, worker);
    job.pdu = job.wants_pdu ? make_pdu(job) : nullptr;
}

void receiver_base::read_payload(burst_job& job, int worker)
{
    job.decoder->read_payload(job.frame, (*job.estimators)[worker]);
}

void receiver_base::publish(burst_job& job)
{
    if (!job.frame.crc_ok)
        ++d_bad_crcs;
    if (!job.pdu)
        return;
    if (d_symbols_port.connected())
        if (const std::vector<gr_complex> cells = payload_cells(job); !cells.empty())
            d_symbols_port.defer(
                pmt::cons(pmt::car(job.pdu), pmt::init_c32vector(cells.size(), cells)));
    if (d_bytes_port.connected() && !job.frame.bytes.empty())
        send_bytes(job, d_bytes_port);
    d_estimate_port.defer(std::exchange(job.pdu, nullptr));
}

void receiver_base::send_bytes(const burst_job& job, message_port& port) const
{
    port.defer(
        pmt::cons(pmt::car(job.pdu), pmt::init_u8vector(job.frame.bytes.size(), job.frame.bytes)));
}

std::vector<gr_complex> receiver_base::payload_cells(const burst_job& job) const
{
    std::vector<gr_complex> cells;
    job.frame.gather(format(), d_header_symbols, cells, nullptr);
    return cells;
}

} // namespace gr::sparsechan
