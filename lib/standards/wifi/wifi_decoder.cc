// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_decoder.h"

#include "standards/clear_symbols.h"

#include <cmath>
#include <utility>

namespace gr::sparsechan::wifi {
namespace {

//! With I and Q swapped, the training field looks much like itself six carriers lower.
constexpr double mirror_cfo = -6;

//! \p n_rows of the frame's cells, from \p symbol on.
equalized_rows rows_of(const received_frame& frame, int symbol, int n_rows)
{
    const int first = (symbol - signal_symbol) * fft_len;
    return { frame.cells.data() + first, frame.precisions.data() + first, n_rows };
}

//! Whether a BPSK symbol's data lies on the imaginary axis.
bool is_rotated(const received_frame& frame, int symbol)
{
    const equalized_rows row = rows_of(frame, symbol, 1);
    float evidence = 0;
    for (int carrier : format().occupied_carriers_at(0)) {
        const int bin = format().bin(carrier);
        const gr_complex cell = row.cells[bin];
        evidence += row.precisions[bin] * (std::abs(cell.imag()) - std::abs(cell.real()));
    }
    return evidence > 0;
}

bool is_lowest_rate(const data_field& signal) { return signal.mode.key() == mode().key(); }

//! Equalizes the preamble, with the two symbols after SIGNAL taken for these \p points.
void equalize_preamble(received_frame& frame,
                       frame_estimator& estimator,
                       const std::vector<gr_complex>& points)
{
    const int all_symbols =
        std::exchange(frame.view.n_symbols, first_data_symbol + announcing_symbols);
    const auto stated = std::exchange(frame.view.constellations.front(),
                                      { first_data_symbol, points.data(), size_of(points) });
    frame.equalize(estimator, format());
    frame.view.n_symbols = all_symbols;
    frame.view.constellations.front() = stated;
}

void estimate_from_preamble(received_frame& frame, frame_estimator& estimator)
{
    frame.view.n_symbols = first_data_symbol;
    frame.view.constellations.clear();
    estimator.compute(frame.view, frame.estimate);
    frame.cells.clear();
}

} // namespace

std::optional<int> decoder::read_header(received_frame& frame, frame_estimator& estimator)
{
    std::optional<data_field> signal;
    if (read_clear_symbols(frame, format(), 1, format().constellation()))
        signal = decode_signal(frame, signal_symbol);
    if (!signal) {
        frame.equalize(estimator, format());
        signal = decode_signal(frame, signal_symbol);
    }
    if (!signal)
        return std::nullopt;
    d_signal = *signal;
    d_standard = standard::legacy;
    d_announced.reset();
    d_has_body = false;
    d_contents.clear();

    d_codec.reencode(d_signal_cells.data());
    frame.view.pilots = { { signal_symbol, d_signal_cells.data() } };
    const std::vector<gr_complex>& points = constellation(d_signal.mode.bits_per_cell);
    frame.view.constellations = { { first_data_symbol, points.data(), size_of(points) } };
    return first_data_symbol + d_signal.n_symbols;
}

std::optional<data_field> decoder::decode_signal(const received_frame& frame, int symbol)
{
    const auto bits = d_codec.decode_signalling(rows_of(frame, symbol, 1), signal_bits);
    return bits ? parse_signal(*bits) : std::nullopt;
}

void decoder::read_payload(received_frame& frame, frame_estimator& estimator)
{
    identify(frame, estimator);
    read_without_body(frame, estimator);
}

void decoder::read_payload(found_frame& found, frame_estimator& estimator, body_reader& bodies)
{
    identify(found.frame, estimator);
    d_has_body = d_announced && d_announced->shape.width <= found.excerpt.n_subchannels &&
                 bodies.read(*d_announced, found, d_contents);
    if (d_has_body)
        found.frame.crc_ok = d_contents.is_right;
    else
        read_without_body(found.frame, estimator);
}

//! Later standards claim the lowest rate, and then rotate a symbol or repeat SIGNAL.
void decoder::identify(received_frame& frame, frame_estimator& estimator)
{
    if (!is_lowest_rate(d_signal) || frame.view.n_symbols < first_data_symbol + announcing_symbols)
        return;
    static const std::vector<gr_complex> either_axis = { { 1, 0 }, { 0, 1 }, { -1, 0 }, { 0, -1 } };
    if (!read_clear_symbols(frame, format(), 1 + announcing_symbols, either_axis))
        equalize_preamble(frame, estimator, either_axis);
    d_standard = find_standard(frame);
    if (d_standard == standard::ht || d_standard == standard::vht)
        if (const auto bits = decode_announcement(frame))
            d_announced = parse_announcement(d_standard, *bits, d_signal);
}

standard decoder::find_standard(const received_frame& frame)
{
    if (is_rotated(frame, first_data_symbol))
        return standard::ht;
    if (is_rotated(frame, first_data_symbol + 1))
        return standard::vht;
    const auto repeat = decode_signal(frame, first_data_symbol);
    if (repeat && is_lowest_rate(*repeat) && repeat->length == d_signal.length)
        return d_signal.length % 3 == 0 ? standard::eht : standard::he;
    return standard::legacy;
}

std::optional<std::uint64_t> decoder::decode_announcement(const received_frame& frame)
{
    equalized_rows rows = rows_of(frame, first_data_symbol, announcing_symbols);
    std::array<gr_complex, std::size_t{ announcing_symbols } * fft_len> cells;
    const int first_rotated = d_standard == standard::ht ? 0 : fft_len;
    std::transform(rows.cells + first_rotated, rows.cells + cells.size(),
                   std::copy_n(rows.cells, first_rotated, cells.begin()),
                   [](gr_complex cell) { return gr_complex(cell.imag(), -cell.real()); });
    rows.cells = cells.data();
    return d_codec.decode_signalling(rows, announcement_bits);
}

void decoder::read_without_body(received_frame& frame, frame_estimator& estimator)
{
    frame.crc_ok = false;
    if (d_standard == standard::legacy || is_data_like_signal(frame, estimator))
        read_legacy(frame, estimator);
    else // What follows the preamble has other carriers, and may come through another beam.
        estimate_from_preamble(frame, estimator);
    channel_estimate& estimate = frame.estimate;
    if (!frame.crc_ok && estimate.valid() && std::abs(estimate.cfo - mirror_cfo) < 1)
        estimate.status = frame_status::ambiguous;
}

void decoder::read_legacy(received_frame& frame, frame_estimator& estimator)
{
    d_standard = standard::legacy;
    if (frame.truncated) {
        estimate_from_preamble(frame, estimator);
        frame.estimate.status = frame_status::truncated;
        return;
    }
    if (!frame.crc_ok)
        decode_data(frame, estimator);
    if (frame.crc_ok && gains_from_known_data(d_signal, frame.estimate))
        estimate_from_known_data(frame, estimator);
    else if (!frame.crc_ok && !frame.estimate.valid())
        estimate_from_preamble(frame, estimator);
}

//! With some scrambler seeds the first data symbol reads as SIGNAL again. The FCS tells.
bool decoder::is_data_like_signal(received_frame& frame, frame_estimator& estimator)
{
    const bool repeats_signal = d_standard == standard::he || d_standard == standard::eht;
    if (repeats_signal && !frame.truncated && d_codec.could_be_service())
        decode_data(frame, estimator);
    if (!frame.crc_ok) {
        frame.bytes.clear();
        d_contents.clear();
    }
    return frame.crc_ok;
}

void decoder::decode_data(received_frame& frame, frame_estimator& estimator)
{
    frame.equalize(estimator, format());
    d_codec.decode_data(d_signal, rows_of(frame, first_data_symbol, d_signal.n_symbols),
                        frame.bytes);
    d_contents.read(frame.bytes, /*is_aggregate=*/false);
    frame.crc_ok = d_contents.is_right;
}

void decoder::estimate_from_known_data(received_frame& frame, frame_estimator& estimator)
{
    d_data_cells.resize(static_cast<std::size_t>(d_signal.n_symbols) * fft_len);
    d_codec.reencode(d_data_cells.data());
    for (int row = 0; row < d_signal.n_symbols; ++row)
        frame.view.pilots.push_back({ first_data_symbol + row, &d_data_cells[row * fft_len] });
    estimator.compute(frame.view, frame.estimate);
}

std::vector<gr_complex> decoder::data_cells(const received_frame& frame) const
{
    const mode& own = d_has_body ? d_announced->data.mode : d_signal.mode;
    const std::size_t row_len = std::size_t{ fft_len } * own.width;
    const std::size_t per_stream = frame.cells.size() / own.n_streams;
    std::vector<gr_complex> cells;
    for (std::size_t row = d_has_body ? 0 : row_len; row < per_stream; row += row_len)
        for (std::size_t first = row; first < frame.cells.size(); first += per_stream)
            for (const int carrier : data_carriers_of(own.kind, own.width))
                cells.push_back(frame.cells[first + row_len / 2 + carrier]);
    return cells;
}

pmt::pmt_t decoder::describe(pmt::pmt_t dict) const
{
    static const struct {
        pmt::pmt_t standard = pmt::mp("standard"), rate = pmt::mp("rate_mbps"),
                   length = pmt::mp("length"), sender = pmt::mp("sender"), mcs = pmt::mp("mcs"),
                   n_streams = pmt::mp("n_streams"), bandwidth = pmt::mp("bandwidth"),
                   short_guard = pmt::mp("short_guard"), stbc = pmt::mp("stbc"),
                   ldpc = pmt::mp("ldpc"), aggregate = pmt::mp("aggregate"),
                   n_mpdus = pmt::mp("n_mpdus");
    } key;
    static const pmt::pmt_t names[] = { pmt::mp("legacy"), pmt::mp("ht"), pmt::mp("vht"),
                                        pmt::mp("he"), pmt::mp("eht") };
    const auto add = [&](const pmt::pmt_t& name, const pmt::pmt_t& value) {
        dict = pmt::acons(name, value, dict);
    };
    add(key.standard, names[static_cast<int>(d_standard)]);
    // The SIGNAL field of a later standard only tells older stations how long to wait.
    if (d_standard != standard::legacy && !d_announced)
        return dict;
    const data_field& data = d_announced ? d_announced->data : d_signal;
    const int duration = d_announced ? d_announced->shape.data_symbol_len() : symbol_len;
    add(key.rate, pmt::from_double(data.mode.data_bits() * d_samp_rate / duration / 1e6));
    add(key.length, pmt::from_long(data.length));
    if (d_contents.sender)
        add(key.sender, pmt::mp(*d_contents.sender));
    if (!d_announced)
        return dict;
    add(key.mcs, pmt::from_long(d_announced->mcs));
    add(key.n_streams, pmt::from_long(data.mode.n_streams));
    add(key.bandwidth, pmt::from_double(d_samp_rate * data.mode.width));
    add(key.short_guard, pmt::from_bool(d_announced->shape.has_short_guard));
    add(key.stbc, pmt::from_bool(d_announced->has_stbc()));
    add(key.ldpc, pmt::from_bool(data.mode.is_ldpc));
    add(key.aggregate, pmt::from_bool(d_announced->is_aggregate));
    if (d_contents.was_read)
        add(key.n_mpdus, pmt::from_long(size_of(d_contents.mpdus)));
    return dict;
}

} // namespace gr::sparsechan::wifi
