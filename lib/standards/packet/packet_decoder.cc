// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/packet/packet_decoder.h"

#include "standards/clear_symbols.h"

#include <algorithm>

namespace gr::sparsechan {

packet_decoder::packet_decoder(const frame_format& format,
                               const std::vector<gr_complex>& header_points,
                               bool scrambled)
    : d_format(format), d_header_points(header_points),
      d_header_demapper(header_points, bit_order::lsb_first),
      d_payload_demapper(format.constellation(), bit_order::lsb_first),
      d_codec(static_cast<int>(format.occupied_carriers_at(0).size()) *
                  d_header_demapper.bits_per_cell(),
              scrambled),
      d_header_row(format.fft_len())
{
}

std::optional<int> packet_decoder::read_header(received_frame& frame, frame_estimator& estimator)
{
    // The padding after the header's fields serves as pilots.
    const int header_symbol = d_format.n_sync_words();
    const int header_bits = d_header_demapper.bits_per_cell();
    set_known_header_cells((packet_codec::field_bits + header_bits - 1) / header_bits);
    frame.view.pilots = { { header_symbol, d_header_row.data() } };
    frame.view.constellations = { { header_symbol, d_header_points.data(),
                                    static_cast<int>(d_header_points.size()) } };
    const auto decode = [&] {
        demap(frame, 0, d_header_demapper);
        return d_codec.decode_header(d_llrs.data());
    };
    const bool is_clear = read_clear_symbols(frame, d_format, 1, d_header_points);
    auto header = is_clear ? decode() : std::nullopt;
    // With other scrambling those pilots are wrong, and an estimate would only blur the bits.
    if (!header && !(is_clear && has_other_padding())) {
        frame.equalize(estimator, d_format);
        header = decode();
    }
    if (!header)
        return std::nullopt;
    d_header = *header;
    set_known_header_cells(0);
    frame.view.constellations.clear();

    const int payload_bits = d_payload_demapper.bits_per_cell();
    int cells_left = (8 * d_header.length + payload_bits - 1) / payload_bits;
    int row = 1;
    for (int room = 0;
         (room = static_cast<int>(d_format.occupied_carriers_at(row).size())) < cells_left; ++row)
        cells_left -= room;
    frame.view.last_symbol_cells = cells_left;
    return header_symbol + row + 1;
}

void packet_decoder::read_payload(received_frame& frame, frame_estimator& estimator)
{
    if (frame.truncated) {
        frame.estimate.reject(frame_status::truncated, d_format.fft_len(), frame.view.n_symbols,
                              frame.estimate.n_antennas);
        frame.cells.clear();
        return;
    }
    frame.equalize(estimator, d_format);
    demap(frame, 1, d_payload_demapper);
    // Without an estimate every bit reads as 0, and that must not pass for a packet.
    const bool has_bits =
        std::any_of(d_llrs.begin(), d_llrs.end(), [](float llr) { return llr != 0; });
    frame.crc_ok = has_bits && d_codec.decode_payload(d_llrs.data(), d_header.length, frame.bytes);
}

pmt::pmt_t packet_decoder::describe(pmt::pmt_t dict) const
{
    static const pmt::pmt_t length = pmt::intern("length"), number = pmt::intern("packet_num");
    dict = pmt::acons(length, pmt::from_long(d_header.length - packet_codec::crc_bytes), dict);
    return pmt::acons(number, pmt::from_long(d_header.number), dict);
}

void packet_decoder::set_known_header_cells(int first)
{
    const int n_bits = d_header_demapper.bits_per_cell();
    int cell = 0;
    for (int carrier : d_format.occupied_carriers_at(0)) {
        int label = 0;
        for (int bit = 0; bit < n_bits; ++bit)
            label |= d_codec.header_bit(cell * n_bits + bit) << bit;
        d_header_row[d_format.bin(carrier)] = cell++ >= first ? d_header_points[label] : 0;
    }
}

bool packet_decoder::has_other_padding() const
{
    const auto n_bits = static_cast<int>(d_llrs.size());
    int n_wrong = 0;
    for (int bit = packet_codec::field_bits; bit < n_bits; ++bit)
        n_wrong += (d_llrs[bit] > 0) != d_codec.header_bit(bit);
    // Fades cost a clear header a bit or two; other scrambling changes half of them.
    return n_wrong > std::max(2, (n_bits - packet_codec::field_bits) / 4);
}

void packet_decoder::demap(const received_frame& frame, int first_row, soft_demapper& demapper)
{
    frame.gather(d_format, first_row, d_cells, &d_precisions);
    d_llrs.resize(d_cells.size() * demapper.bits_per_cell());
    demapper.llrs(d_cells.data(), d_precisions.data(), d_cells.size(), d_llrs.data());
}

} // namespace gr::sparsechan
