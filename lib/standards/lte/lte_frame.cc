// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_frame.h"

#include "em/significance.h"
#include "kernels/pool.h"
#include "standards/lte/lte_broadcast.h"

namespace gr::sparsechan::lte {
namespace {

//! Of a subframe that the cell is free to use otherwise. Multicast is rare, and uplink is not; and
//! a symbol that is left out costs less than one that is taken wrongly.
constexpr float fdd_odds = 2, tdd_odds = -2;
constexpr auto most_learned_odds = static_cast<float>(em::one_in::thousand);
//! In carriers, from the offset that the cells are cut with. Pilots a slot apart have an alias at
//! 2 kHz.
constexpr double cfo_reach = 0.04;

//! The usual FFT of a cell with these carriers, unless the stream's own is shorter.
int bins_for(carrier_range carriers, int fft_len)
{
    const int reach = std::max(-carriers.lowest, carriers.highest);
    const auto wide_enough =
        std::find_if(channel_widths.begin(), channel_widths.end() - 1, [&](channel_width width) {
            return reach <= carrier_range::of_blocks(width.n_blocks).highest;
        });
    return std::min(wide_enough->fft_len, fft_len);
}

} // namespace

pilot_odds standard_odds(const frame_structure& structure)
{
    const int length = 2 * structure.symbols_per_slot();
    pilot_odds odds;
    for (int subframe = 0; subframe < subframes_per_frame; ++subframe) {
        // The first two symbols of a multicast or special subframe are as in any other.
        const bool is_whole = subframe % 5 == 0 || (!structure.is_tdd && subframe % 5 == 4);
        const bool has_head = !structure.is_tdd || subframe % 5 == 1;
        for (int symbol = 0; symbol < length; ++symbol) {
            if (is_whole || (has_head && symbol < 2))
                odds.push_back(HUGE_VALF);
            else if (structure.is_tdd)
                odds.push_back(subframe == 2 ? -HUGE_VALF : tdd_odds);
            else
                odds.push_back(fdd_odds);
        }
    }
    return odds;
}

void learn(const pilot_odds& evidence, pilot_odds& odds)
{
    for (std::size_t symbol = 0; symbol < evidence.size(); ++symbol)
        if (std::isfinite(odds[symbol]))
            odds[symbol] =
                std::clamp(odds[symbol] + evidence[symbol], -most_learned_odds, most_learned_odds);
}

frame_reader::frame_reader(const cell_identity& cell,
                           const cellular::numerology& symbols,
                           carrier_range carriers,
                           int n_ports)
    : d_cell(cell), d_carriers(carriers),
      d_shape(symbols.shape(cell.structure.prefix(), bins_for(carriers, symbols.fft_len()))),
      d_format(format_of(cell.structure, d_shape.n_bins, n_ports))
{
    const int n_bins = d_shape.n_bins;
    for (const int symbol : cell.structure.reference_symbols(n_ports)) {
        reference_row& row = d_rows.emplace_back();
        row.symbol = symbol;
        row.cells.resize(static_cast<std::size_t>(n_ports) * n_bins);
        for (int port = 0; port < n_ports; ++port)
            for (const pilot& own :
                 row.pilots.emplace_back(reference_signals(cell, port, symbol, carriers)))
                row.cells[port * n_bins + n_bins / 2 + own.carrier] = own.value;
    }
}

shared_format frame_reader::format_of(const frame_structure& structure, int n_bins, int n_ports)
{
    frame_format::arguments format{
        n_bins, {}, carrier_sets{}, carrier_sets{}, symbol_sets{}, symbol_sets{}, {}, n_ports
    };
    const auto end_of = [&](int symbol) {
        return symbol < 0 ? 0
                          : static_cast<int>(std::lround((structure.window(symbol) + 1) * n_bins));
    };
    for (int symbol = 0; symbol < structure.symbols_per_slot(); ++symbol)
        format.cp_len.push_back(end_of(symbol) - end_of(symbol - 1) - n_bins);
    return std::make_shared<frame_format>(std::move(format));
}

bool frame_reader::holds(const stream_span& stream, const signal_place& place, int symbol) const
{
    // A window can lack as much as a normal prefix, as where a file begins with the frame.
    const double slack = cellular::normal_prefix * d_shape.fft_len;
    return place.position(window(symbol) + slack) >= static_cast<double>(stream.begin) &&
           place.position(window(symbol) + d_shape.fft_len) <= static_cast<double>(stream.end);
}

bool frame_reader::holds_broadcast(const stream_span& stream, const signal_place& place) const
{
    return holds(stream, place, 0) &&
           holds(stream, place, broadcast_symbol(d_cell.structure) + n_broadcast_symbols - 1);
}

/*
 * Neighbouring pilots measure nearly the same channel, so their products add up where they are
 * sent, and turn at random where they are not. Noise gives the sum a power of 1.
 */
gr_complex
frame_reader::score(const reference_row& row, const frame_view& cells, int at, int n_antennas) const
{
    std::complex<double> sum = 0;
    double energy = 0;
    for (int antenna = 0; antenna < n_antennas; ++antenna) {
        const gr_complex* middle =
            cells.symbol_at(antenna, at, d_shape.n_bins) + d_shape.n_bins / 2;
        for (const std::vector<pilot>& pilots : row.pilots) {
            std::complex<double> last = 0;
            for (const auto& [carrier, value] : pilots) {
                const std::complex<double> measured = middle[carrier] * std::conj(value);
                const auto product = measured * std::conj(std::exchange(last, measured));
                sum += product;
                energy += std::norm(product);
            }
        }
    }
    return energy > 0 ? gr_complex(sum / std::sqrt(energy)) : 0;
}

pilot_odds frame_reader::evidence_in(const row_list& rows,
                                     const frame_view& cells,
                                     int n_antennas,
                                     const pilot_odds& odds) const
{
    std::vector<gr_complex> scores;
    gr_complex when_sent = 0;
    float n_certain = 0;
    for (const reference_row* row : rows) {
        scores.push_back(score(*row, cells, size_of(scores), n_antennas));
        if (odds[row->symbol] == HUGE_VALF)
            when_sent += (scores.back() - when_sent) / ++n_certain;
    }
    // Only a special subframe can end at any symbol. In the others, the doubtful ones go together.
    const int length = 2 * d_cell.structure.symbols_per_slot();
    pilot_odds evidence(odds.size());
    for (std::size_t at = 0; at < rows.size(); ++at) {
        const int symbol = rows[at]->symbol, subframe = symbol / length;
        if (odds[symbol] == HUGE_VALF)
            continue;
        const bool is_alone = d_cell.structure.is_tdd && subframe % 5 == 1;
        const int first = is_alone ? symbol : subframe * length;
        for (int other = first; other < first + (is_alone ? 1 : length); ++other)
            evidence[other] += std::norm(scores[at]) - std::norm(scores[at] - when_sent);
    }
    return evidence;
}

heard_frame frame_reader::read(const stream_span& stream,
                               const signal_place& place,
                               const pilot_odds& odds,
                               frame_tools& tools,
                               channel_estimate& estimate) const
{
    row_list rows;
    std::vector<double> windows;
    for (const reference_row& row : d_rows) {
        if (odds[row.symbol] > -HUGE_VALF && holds(stream, place, row.symbol)) {
            rows.push_back(&row);
            windows.push_back(window(row.symbol));
        }
    }
    for (int symbol = 0; symbol < n_broadcast_symbols; ++symbol)
        windows.push_back(window(broadcast_symbol(d_cell.structure) + symbol));
    frame_view frame = tools.cut(stream, place, d_shape, windows);
    frame.antenna_stride = windows.size() * d_shape.n_bins;
    frame.cfo_reach = cfo_reach;

    heard_frame heard{ {}, evidence_in(rows, frame, stream.n_antennas(), odds) };
    frame.n_symbols = size_of(rows);
    for (int at = 0; at < frame.n_symbols; ++at) {
        const int symbol = rows[at]->symbol;
        frame.symbol_numbers.push_back(symbol);
        if (odds[symbol] + heard.evidence[symbol] > 0)
            frame.pilots.push_back({ at, rows[at]->cells.data() });
    }
    tools.estimator(d_format).compute(frame, estimate);

    if (estimate.noise_var > 0) {
        frame.symbols = frame.symbol_at(0, frame.n_symbols, d_shape.n_bins);
        heard.soft_bits = broadcast_soft_bits(d_cell, frame, estimate);
    }
    return heard;
}

std::vector<sounding> frame_reader::soundings(const pilot_odds& odds, int n_slots) const
{
    std::vector<sounding> groups(slots_per_frame / n_slots);
    for (const reference_row& row : d_rows)
        if (odds[row.symbol] > 0 && !row.pilots.front().empty())
            groups[row.symbol / d_cell.structure.symbols_per_slot() / n_slots].push_back(
                { window(row.symbol), row.cells.data() });
    // One symbol alone has aliases among the delays that two tell apart.
    const auto is_short = [](const sounding& group) { return group.size() < 2; };
    groups.erase(std::remove_if(groups.begin(), groups.end(), is_short), groups.end());
    return groups;
}

} // namespace gr::sparsechan::lte
