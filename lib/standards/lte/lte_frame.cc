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
      d_kind(kind_of(cell.structure, d_shape.n_bins, n_ports))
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

std::shared_ptr<const frame_kind>
frame_reader::kind_of(const frame_structure& structure, int n_bins, int n_ports)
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
    return std::make_shared<frame_kind>(frame_kind{ frame_format(std::move(format)) });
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
 * sent, and turn at random where they are not. The symbols that are certain show by how much.
 */
pilot_odds
frame_reader::evidence_in(const frame_view& frame, int n_antennas, const pilot_odds& odds) const
{
    std::vector<gr_complex> scores(frame.n_symbols);
    gr_complex expected = 0;
    int n_certain = 0;
    for (const reference_row& row : d_rows) {
        if (row.symbol >= frame.n_symbols)
            break;
        std::complex<double> sum = 0;
        double energy = 0;
        for (int antenna = 0; antenna < n_antennas; ++antenna) {
            const gr_complex* cells =
                frame.symbol_at(antenna, row.symbol, d_shape.n_bins) + d_shape.n_bins / 2;
            for (const std::vector<pilot>& pilots : row.pilots) {
                std::complex<double> last = 0;
                for (const auto& [carrier, value] : pilots) {
                    const std::complex<double> measured = cells[carrier] * std::conj(value);
                    const auto product = measured * std::conj(std::exchange(last, measured));
                    sum += product;
                    energy += std::norm(product);
                }
            }
        }
        scores[row.symbol] = energy > 0 ? gr_complex(sum / std::sqrt(energy)) : 0;
        if (odds[row.symbol] == HUGE_VALF)
            expected += (scores[row.symbol] - expected) / static_cast<float>(++n_certain);
    }
    pilot_odds evidence(frame.n_symbols);
    for (const reference_row& row : d_rows)
        if (row.symbol < frame.n_symbols)
            evidence[row.symbol] =
                std::norm(scores[row.symbol]) - std::norm(scores[row.symbol] - expected);
    // Only a special subframe can end at any symbol. In the others, the doubtful ones go together.
    const int length = 2 * d_cell.structure.symbols_per_slot();
    for (int first = 0; first < frame.n_symbols; first += length) {
        if (d_cell.structure.is_tdd && first / length % 5 == 1)
            continue;
        const int end = std::min(first + length, frame.n_symbols);
        float sum = 0;
        for (int symbol = first; symbol < end; ++symbol)
            sum += std::isfinite(odds[symbol]) ? evidence[symbol] : 0;
        std::fill(evidence.begin() + first, evidence.begin() + end, sum);
    }
    return evidence;
}

heard_frame frame_reader::read(const stream_span& stream,
                               const signal_place& place,
                               const pilot_odds& odds,
                               frame_tools& tools,
                               channel_estimate& estimate) const
{
    const int n_bins = d_shape.n_bins, first_broadcast = broadcast_symbol(d_cell.structure);
    int n_symbols = size_of(odds);
    while (!holds(stream, place, n_symbols - 1))
        --n_symbols;

    // Only the symbols in use are transformed. The others stay empty.
    std::vector<int> wanted;
    for (const reference_row& row : d_rows)
        if (row.symbol < n_symbols && odds[row.symbol] > -HUGE_VALF)
            wanted.push_back(row.symbol);
    for (int symbol = first_broadcast; symbol < first_broadcast + n_broadcast_symbols; ++symbol)
        if (std::find(wanted.begin(), wanted.end(), symbol) == wanted.end())
            wanted.push_back(symbol);
    std::vector<double> windows(wanted.size());
    std::transform(wanted.begin(), wanted.end(), windows.begin(),
                   [&](int symbol) { return window(symbol); });
    const frame_view packed = tools.cut(stream, place, d_shape, windows);
    std::vector<gr_complex>& grid = tools.equalized;
    grid.resize(stream.antennas.size() * n_symbols * n_bins);
    std::fill_n(reinterpret_cast<float*>(grid.data()), 2 * grid.size(), 0.0f);
    for (int antenna = 0; antenna < stream.n_antennas(); ++antenna)
        for (int at = 0; at < size_of(wanted); ++at)
            std::copy_n(packed.symbol_at(antenna, at, n_bins), n_bins,
                        &grid[static_cast<std::size_t>(antenna * n_symbols + wanted[at]) * n_bins]);

    frame_view frame;
    frame.symbols = grid.data();
    frame.n_symbols = n_symbols;
    frame.cfo_reach = cfo_reach;
    heard_frame heard{ {}, evidence_in(frame, stream.n_antennas(), odds) };
    for (const reference_row& row : d_rows)
        if (row.symbol < n_symbols && odds[row.symbol] + heard.evidence[row.symbol] > 0)
            frame.pilots.push_back({ row.symbol, row.cells.data() });
    tools.estimator(d_kind).compute(frame, estimate);

    if (estimate.noise_var > 0) {
        frame.symbols = frame.symbol_at(0, first_broadcast, n_bins);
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
