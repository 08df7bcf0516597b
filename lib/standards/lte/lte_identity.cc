// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_identity.h"

#include "em/significance.h"
#include "kernels/rows.h"
#include "kernels/sample_sums.h"
#include "standards/cellular/numerology.h"
#include "sync/continuous/sounding.h"

#include <volk/volk.h>

#include <numeric>

namespace gr::sparsechan::lte {
namespace {

using sync_cells = std::array<gr_complex, n_sync_carriers>;

constexpr int frame_len = 2 * half_frame_len;
//! Windows begin this many samples before the strongest path's: half a normal prefix.
constexpr int lead = 4;
constexpr std::size_t most_guesses = 3;
//! A known cell's channel is the mean over so many carriers each way, which follows 2 us of echoes.
constexpr int smoothing_reach = 3;
constexpr int n_summed_ports = 2;
constexpr double offset_step_hz = 100;
//! A port's pilots come four times in a millisecond.
constexpr double alias_hz = 4000;

//! The symbols at these positions, as if the strongest path had no delay. All are in \p stream.
std::vector<gr_complex> cut(const stream_span& stream,
                            double cfo,
                            const std::vector<double>& positions,
                            symbol_cutter& cutter)
{
    std::vector<gr_complex> cells;
    cutter.cut(stream, { -lead, cfo, 0 }, { least_fft_len, 0, least_fft_len }, positions, cells);
    std::array<gr_complex, least_fft_len> turns;
    for (int bin = 0; bin < least_fft_len; ++bin)
        turns[bin] = gr_complex(std::polar(1.0, two_pi * lead * bin / least_fft_len));
    for (std::size_t at = 0; at < cells.size(); ++at)
        cells[at] *= turns[at % least_fft_len];
    return cells;
}

bool holds(const stream_span& stream, double position)
{
    return position >= static_cast<double>(stream.begin) &&
           position + least_fft_len <= static_cast<double>(stream.end);
}

//! Subtracts the known cell's secondary signal, if it has one in the window at \p position.
void take_out(const located_cell& known, double position, sync_cells& cells)
{
    const frame_structure& structure = known.identity.structure;
    const double own =
        known.place.position(structure.window(structure.sss_symbol()) * least_fft_len);
    const double period = half_frame_len / (1 + known.place.sfo);
    const long half = std::lround((position - own) / period);
    const double delay = own + static_cast<double>(half) * period - position;
    if (std::abs(delay) > least_fft_len / 4.0)
        return;
    const auto signs = secondary_sync(known.identity.id, half % 2 != 0);
    sync_cells sent, measured;
    for (int at = 0; at < n_sync_carriers; ++at) {
        const int carrier = carrier_of(at - n_sync_carriers / 2);
        sent[at] =
            signs[at] * gr_complex(std::polar(1.0, -two_pi * carrier * delay / least_fft_len));
        measured[at] = cells[at] * std::conj(sent[at]);
    }
    for (int at = 0; at < n_sync_carriers; ++at) {
        const int from = std::max(0, at - smoothing_reach);
        const int to = std::min(n_sync_carriers, at + smoothing_reach + 1);
        cells[at] -= std::accumulate(measured.begin() + from, measured.begin() + to, gr_complex()) *
                     sent[at] / static_cast<float>(to - from);
    }
}

//! For each cell of the sector, its secondary signal in the first half frame and in the second.
using secondary_table = std::vector<sync_signs>;

const secondary_table& secondary_signals(int sector)
{
    static const auto tables = [] {
        std::array<secondary_table, n_sectors> made;
        for (int id = 0; id < n_sectors * n_groups; ++id)
            for (const bool is_second_half : { false, true })
                made[id % n_sectors].push_back(secondary_sync(id, is_second_half));
        return made;
    }();
    return tables[sector];
}

struct scored_cell {
    float score;
    located_cell cell;
};

void add_guesses(const stream_span& stream,
                 const sync_candidate& candidate,
                 const frame_structure& structure,
                 const std::vector<located_cell>& known,
                 symbol_cutter& cutter,
                 std::vector<scored_cell>& guesses)
{
    signal_place place{ 0, candidate.cfo_hz / least_rate, candidate.clock_error };
    place.start = candidate.position -
                  place.position(structure.window(structure.pss_symbol()) * least_fft_len);
    const auto n_each_way = static_cast<int>(stream.size() / half_frame_len) + 1;
    std::vector<double> positions;
    std::vector<int> parities;
    for (int half = -n_each_way; half <= n_each_way; ++half) {
        const double position = place.position(
            structure.window(structure.sss_symbol()) * least_fft_len + half * half_frame_len);
        if (holds(stream, position)) {
            positions.push_back(position);
            parities.push_back(half & 1);
        }
    }

    const std::vector<gr_complex> symbols = cut(stream, place.cfo, positions, cutter);
    const secondary_table& table = secondary_signals(candidate.sector);
    std::vector<float> scores(table.size());
    for (int look = 0; look < size_of(positions); ++look) {
        sync_cells cells;
        for (int at = 0; at < n_sync_carriers; ++at)
            cells[at] = symbols[look * least_fft_len + least_fft_len / 2 +
                                carrier_of(at - n_sync_carriers / 2)];
        for (const located_cell& other : known)
            take_out(other, positions[look], cells);
        gr_complex match;
        const float energy = kernels::sum_powers(cells.data(), n_sync_carriers, 1).energy;
        for (int entry = 0; std::isnormal(energy) && entry < size_of(table); ++entry) {
            volk_32fc_32f_dot_prod_32fc(&match, cells.data(), table[entry].data(), n_sync_carriers);
            scores[entry ^ parities[look]] += std::norm(match) / energy;
        }
    }

    // A wrong guess only costs a look at the reference signals, so noise may pass now and then.
    const double least = em::most_by_chance(size_of(positions), std::log(size_of(table)));
    for (int entry = 0; entry < size_of(table); ++entry) {
        if (scores[entry] < least)
            continue;
        const cell_identity identity{ entry / 2 * n_sectors + candidate.sector, structure };
        guesses.push_back(
            { scores[entry],
              { identity, { place.position(entry % 2 * half_frame_len), place.cfo, place.sfo } } });
    }
}

//! Each of two ports' pilots in the four symbols of a subframe that have them, summed at the
//! strongest path. Noise gives each a power of 1.
using subframe_sums = std::array<gr_complex, 4>;

std::vector<subframe_sums>
sum_pilots(const stream_span& stream, const located_cell& cell, symbol_cutter& cutter)
{
    constexpr int n_rows = std::tuple_size_v<subframe_sums>;
    const frame_structure& structure = cell.identity.structure;
    const std::vector<int> symbols = structure.reference_symbols(n_summed_ports);
    const std::vector<signal_place> frames = cell.frames(stream);
    std::vector<subframe_sums> sums;
    for (auto first = symbols.begin(); first != symbols.end(); first += n_rows) {
        std::vector<double> positions;
        for (const signal_place& frame : frames) {
            std::array<double, n_rows> own;
            std::transform(first, first + n_rows, own.begin(), [&](int symbol) {
                return frame.position(structure.window(symbol) * least_fft_len);
            });
            if (holds(stream, own.front()) && holds(stream, own.back()))
                positions.insert(positions.end(), own.begin(), own.end());
        }
        const std::vector<gr_complex> cells = cut(stream, cell.place.cfo, positions, cutter);
        for (int port = 0; port < n_summed_ports; ++port) {
            const std::size_t base = sums.size();
            sums.resize(base + positions.size() / n_rows);
            for (int row = 0; row < n_rows; ++row) {
                const auto pilots = reference_signals(cell.identity, port, first[row],
                                                      carrier_range::of_blocks(least_blocks));
                for (std::size_t look = row; look < positions.size(); look += n_rows) {
                    gr_complex sum = 0;
                    float energy = 0;
                    for (const auto& [carrier, value] : pilots) {
                        const gr_complex got =
                            cells[look * least_fft_len + least_fft_len / 2 + carrier];
                        sum += got * std::conj(value);
                        energy += std::norm(got);
                    }
                    sums[base + look / n_rows][row] =
                        std::isnormal(energy) ? sum / std::sqrt(energy) : 0;
                }
            }
        }
    }
    return sums;
}

struct offset_peak {
    double cfo_hz, power;
    bool is_significant;
};

//! The offset, up to \p reach_hz from the cell's own, at which each subframe's pilots add up best.
offset_peak best_offset(const stream_span& stream,
                        const located_cell& cell,
                        double reach_hz,
                        symbol_cutter& cutter)
{
    const std::vector<subframe_sums> sums = sum_pilots(stream, cell, cutter);
    const frame_structure& structure = cell.identity.structure;
    const std::vector<int> symbols = structure.reference_symbols(1);
    const auto n_each_way = static_cast<int>(reach_hz / offset_step_hz);
    std::vector<float> powers;
    for (int step = -n_each_way; step <= n_each_way; ++step) {
        subframe_sums turns;
        for (std::size_t row = 0; row < turns.size(); ++row)
            turns[row] = gr_complex(std::polar(1 / std::sqrt(turns.size()),
                                               -two_pi * step * offset_step_hz / carrier_spacing *
                                                   structure.window(symbols[row])));
        float& power = powers.emplace_back();
        for (const subframe_sums& own : sums)
            power +=
                std::norm(std::inner_product(own.begin(), own.end(), turns.begin(), gr_complex()));
    }
    const auto [place, power] = highest_lobe(powers);
    if (sums.empty())
        return { 0, 0, false };
    // What another cell leaves on these pilots is much alike in every frame, and does not average.
    const double n_looks = size_of(sums),
                 in_a_frame = std::min<double>(n_looks, n_summed_ports * subframes_per_frame);
    const double by_chance =
        std::max(em::most_by_chance(n_looks, em::one_in::ten_thousand),
                 em::most_by_chance(in_a_frame, em::one_in::fifty) * n_looks / in_a_frame);
    return { cell.sync().cfo_hz + (place - n_each_way) * offset_step_hz, power, power > by_chance };
}

} // namespace

std::vector<signal_place> located_cell::frames(const stream_span& stream) const
{
    const double period = frame_len / (1 + place.sfo);
    signal_place frame = place;
    frame.start -= std::ceil((place.start - static_cast<double>(stream.begin)) / period) * period;
    std::vector<signal_place> all;
    for (; frame.start < static_cast<double>(stream.end); frame.start += period)
        all.push_back(frame);
    return all;
}

sync_candidate located_cell::sync() const
{
    const frame_structure& structure = identity.structure;
    return { identity.id % n_sectors,
             place.position(structure.window(structure.pss_symbol()) * least_fft_len),
             place.cfo * least_rate, place.sfo };
}

std::vector<located_cell> guess_cells(const stream_span& stream,
                                      const sync_candidate& candidate,
                                      const std::vector<located_cell>& known,
                                      symbol_cutter& cutter)
{
    std::vector<scored_cell> guesses;
    for (const bool is_tdd : { false, true })
        for (const bool has_extended_prefix : { false, true })
            add_guesses(stream, candidate, { is_tdd, has_extended_prefix }, known, cutter, guesses);
    std::stable_sort(guesses.begin(), guesses.end(),
                     [](const auto& a, const auto& b) { return a.score > b.score; });
    std::vector<located_cell> cells;
    for (std::size_t at = 0; at < std::min(guesses.size(), most_guesses); ++at)
        cells.push_back(guesses[at].cell);
    return cells;
}

std::optional<located_cell>
confirm_cell(const stream_span& stream, located_cell guess, double reach_hz, symbol_cutter& cutter)
{
    const double guessed_hz = guess.sync().cfo_hz;
    offset_peak best = best_offset(stream, guess, reach_hz, cutter);
    if (!best.is_significant)
        return std::nullopt;
    // Only the leakage within the symbols tells the aliases apart, so each must be cut at its own.
    const double found_hz = best.cfo_hz;
    best.power = 0;
    for (int alias = -2; 2 * reach_hz > alias_hz && alias <= 2; ++alias) {
        const double own_hz = found_hz + alias * alias_hz;
        if (std::abs(own_hz - guessed_hz) > reach_hz)
            continue;
        guess.place.cfo = own_hz / least_rate;
        if (const offset_peak own = best_offset(stream, guess, alias_hz / 4, cutter);
            own.power > best.power)
            best = own;
    }
    guess.place.cfo = best.cfo_hz / least_rate;
    return guess;
}

} // namespace gr::sparsechan::lte
