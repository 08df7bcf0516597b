// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/expectation.h"

namespace gr::sparsechan::ofdm {
namespace {

using kernels::cell_math;
using kernels::row_math;

//! A still channel is checked for change between stretches of at most this many symbols.
constexpr int longest_segment = 16;

} // namespace

kernels::carrier_sums expectation::sums(group which)
{
    // Errors and counts are not needed by segment.
    const int width = d_map.carriers().width();
    return { d_sums[which], d_sums[which] + 2 * width, d_sums[totals] + 3 * width,
             d_sums[totals] + 4 * width };
}

kernels::carrier_sums expectation::discarded_sums()
{
    const int width = d_map.carriers().width();
    float* row = d_sums[discarded];
    return { row, row + 2 * width, row + 3 * width, row + 4 * width };
}

void expectation::run(const plan& given)
{
    const band& carriers = d_map.carriers();
    const int width = carriers.width();
    d_sums.assign(n_groups, 5 * width, 0);
    d_rows.resize(3, width);
    d_errors.assign(given.n_symbols, {});
    d_symbol_sums.assign(given.n_symbols, {});
    d_leakage = {};
    d_disagreement.assign(2, width, 0);
    d_possible_weight = 0;
    d_prepared = nullptr;

    kernels::carrier_state state{ width,
                                  static_cast<float>(carriers.origin()),
                                  static_cast<float>(given.noise_var),
                                  given.response,
                                  d_trust.carrier_trust(),
                                  d_rows[0],
                                  d_rows[1],
                                  d_rows[2] };
    const int length = given.motion != nullptr
                           ? given.motion->segment_length()
                           : std::min(longest_segment, (given.n_symbols + 1) / 2);
    d_track.begin_sweep(given.n_symbols, given.is_causal, given.noise_var, given.motion == nullptr);
    for (int first = 0; first < given.n_symbols; first += length) {
        for (int symbol = first; symbol < std::min(first + length, given.n_symbols); ++symbol)
            add_symbol(given, symbol, state);
        end_segment(given, first / length);
    }

    d_missing_share =
        std::max(0.0, 1 - row_math().total(sums(totals).weight, width) / d_possible_weight);
    add_disagreement(sums(totals), -1);
    if (d_leakage.weight > 0)
        d_leakage = { -d_leakage.value / (two_pi * d_leakage.weight),
                      2 * two_pi * two_pi * d_leakage.weight };
}

void expectation::add_symbol(const plan& given, int symbol, kernels::carrier_state& carriers)
{
    const symbol_map& map = d_map[symbol];
    kernels::phase_ramp phase = d_track.predict(symbol);
    const alphabet* points =
        given.uses_points && map.n_data > 0 ? d_map.alphabet_at(symbol) : nullptr;
    if (points == nullptr && map.n_known() == 0)
        return;
    if (given.motion != nullptr)
        carriers.response = given.motion->response_at(symbol);
    if (points != nullptr && (points != d_prepared || given.motion != nullptr)) {
        cell_math().prepare(*points, carriers);
        d_prepared = points;
    }

    const float trust = d_trust.symbol_trust(symbol);
    const float* cells = d_frame.cells(symbol);
    // Phase noise can turn a dense constellation too far in one symbol, so the pilots speak first.
    if (given.is_causal && points != nullptr && points->is_dense() && map.n_known() > 0) {
        const kernels::symbol_cells pilots{
            cells, map.known(), map.is_data(), phase, trust, nullptr
        };
        phase = d_track.correct(
            symbol, cell_math().expect(pilots, nullptr, carriers, discarded_sums()), trust);
    }
    const float* leakage = symbol < given.n_leakage_symbols ? d_frame.leakage(symbol) : nullptr;
    const kernels::symbol_sums found = cell_math().expect(
        { cells, map.known(), map.is_data(), phase, trust, leakage, given.detail }, points,
        carriers, sums(segment));
    const auto turn_error = static_cast<float>(d_track.observe(symbol, found, trust));

    d_errors[symbol] = { std::max(0.0f, found.residual - turn_error), found.count };
    d_symbol_sums[symbol] = found;
    d_leakage.value += trust * found.leakage_match;
    d_leakage.weight += trust * found.leakage_weight;
    d_possible_weight +=
        trust * (map.known_energy +
                 (points != nullptr ? points->mean_energy * static_cast<float>(map.n_data) : 0));
}

void expectation::end_segment(const plan& given, int index)
{
    const int width = d_map.carriers().width();
    const kernels::carrier_sums part = sums(segment);
    row_math().add_scaled(d_sums[totals], d_sums[segment], 1, 3 * width, d_sums[totals]);
    if (given.motion != nullptr) {
        row_math().weigh(d_trust.carrier_trust(), width, part.gradient);
        for (int i = 0; i < width; ++i)
            part.weight[i] *= d_trust.carrier_trust()[i];
        const int length = given.motion->segment_length();
        d_track.observe_slope(index * length, std::min((index + 1) * length, given.n_symbols),
                              given.motion->observe(index, part.gradient, part.weight));
    } else {
        add_disagreement(part, 1);
    }
    std::fill_n(d_sums[segment], 3 * width, 0);
}

//! What a response for each segment would explain, less what one for the whole frame does.
void expectation::add_disagreement(const kernels::carrier_sums& given, float factor)
{
    cell_math().add_explained(given.gradient, given.weight, factor, d_map.carriers().width(),
                              d_disagreement[0], d_disagreement[1]);
}

error_sum expectation::disagreement() const
{
    const int width = d_map.carriers().width();
    return { row_math().dot(d_disagreement[0], d_trust.carrier_trust(), width),
             row_math().total(d_disagreement[1], width) };
}

expectation::known_fit expectation::known_cells(bool among_data) const
{
    // Trust is relative here: wrong data would otherwise have all known cells distrusted.
    double error = 0, count = 1e-30, excess = 0, energy = 1e-30, most_trust = 1e-30;
    for (int symbol = 0; symbol < static_cast<int>(d_symbol_sums.size()); ++symbol) {
        if (d_map[symbol].n_known() == 0 || (among_data && d_map[symbol].n_data == 0))
            continue;
        const kernels::symbol_sums& own = d_symbol_sums[symbol];
        const double trust = d_trust.symbol_trust(symbol);
        error += trust * own.known_residual;
        count += trust * d_map[symbol].n_known();
        excess += trust * own.known_excess;
        energy += trust * own.known_energy;
        most_trust = std::max(most_trust, trust);
    }
    return { error / count, excess / energy, energy / most_trust };
}

} // namespace gr::sparsechan::ofdm
