// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/offset_search.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace gr::sparsechan::ofdm {
namespace {

//! A few pairs settle most frames. The rest get a second look with more, but not so many that a
//! frame of noise would cost more than a good one.
int pair_budget(std::size_t look, const band& carriers, int n_known_in_first)
{
    // Close pairs, which a well-filled symbol has, say more each.
    const bool is_well_filled = 3 * n_known_in_first >= carriers.count;
    return look == 0 ? 64 : std::clamp(4 * carriers.count, 384, is_well_filled ? 768 : 2048);
}

constexpr std::size_t max_symbols = 16;
//! Candidates this many half carriers apart are different answers.
constexpr int rival_distance = 3;
//! What each step scores by chance, give or take as much.
constexpr float chance_score = 0.5f;
//! What the half-carrier interpolation keeps of a score.
constexpr float half_carrier_loss = 0.75f;

gr_complex known_cell(const cell_map& map, int symbol, int index)
{
    return kernels::complex_at(map[symbol].known(), map.carriers().width(), index);
}

} // namespace

const offset_search::result& offset_search::find(const cell_map& map,
                                                 const std::vector<int>& symbols,
                                                 spectra& frame,
                                                 offset_range range)
{
    // One candidate more at each end gives the interpolation its neighbours.
    const auto lowest = static_cast<int>(std::lround(2 * range.lowest));
    const auto highest = static_cast<int>(std::lround(2 * range.highest));
    d_first_shift = static_cast<int>(std::floor((lowest - 1) / 2.0));
    d_first_candidate = lowest - 2 * d_first_shift;
    d_last_candidate = highest - 2 * d_first_shift;
    d_n_shifts = kernels::padded((d_last_candidate + 1) / 2 + 1);
    d_width = kernels::padded(map.carriers().count + d_n_shifts);

    d_result.offsets.clear();
    d_result.is_ambiguous = false;
    for (std::size_t look = 0; look < d_plans.size(); ++look) {
        plan& pairs = d_plans[look];
        if (pairs.width != d_width)
            make_plan(map, symbols,
                      pair_budget(look, map.carriers(), map[symbols.front()].n_known()), pairs);
        score(pairs, frame, map.carriers());
        const int best = best_candidate(-rival_distance), rival = best_candidate(best);
        const auto n_steps = static_cast<float>(pairs.step_ends.size());
        const float lead = score_of(best) - (rival < 0 ? chance_score * n_steps : score_of(rival));
        if (lead > 5 + 2 * std::sqrt(n_steps) && lead > 0.25f * score_of(best)) {
            d_result.offsets.push_back(interpolate(best));
            return d_result;
        }
    }
    rank_candidates(map);
    return d_result;
}

/*!
 * Few pilots leave doubt, and a comb of equal pilots or a chirp fits several shifts. Then it also
 * counts how well the band's edges fit, and that small offsets are the likelier.
 */
void offset_search::rank_candidates(const cell_map& map)
{
    constexpr std::size_t most_offsets = 4;
    const float chance = chance_score * static_cast<float>(d_plans.back().step_ends.size());
    const float excess = std::max(0.0f, score_of(best_candidate(-rival_distance)) - chance);
    const float deviation = std::sqrt(chance_score * (chance + excess + 1));
    const float middle = static_cast<float>(d_first_candidate + d_last_candidate) / 2;
    float* power = d_power[0];
    std::exclusive_scan(power, power + d_width, power, 0.0f);

    d_ranking.clear();
    for (int candidate = d_first_candidate; candidate <= d_last_candidate; ++candidate) {
        const float own = score_of(candidate);
        if ((candidate > d_first_candidate && own < score_of(candidate - 1)) ||
            (candidate < d_last_candidate && own < score_of(candidate + 1)))
            continue;
        // Cells that are not listed may hold anything, so the edges cannot outvote a clear score.
        const float shortfall = (chance + excess - own) / deviation;
        if (shortfall > 4 && own < chance + 0.6f * excess)
            continue;
        const float away = std::abs(static_cast<float>(candidate) - middle) / 2;
        d_ranking.emplace_back(
            0.5f * power_in_band(map, candidate) - shortfall - 0.7f * std::log1p(away), candidate);
    }
    std::sort(d_ranking.rbegin(), d_ranking.rend());
    d_ranking.resize(std::min(d_ranking.size(), most_offsets));
    for (const auto& [merit, candidate] : d_ranking)
        d_result.offsets.push_back(interpolate(candidate));
    // Between two candidates, a true offset can be too weak for a peak of its own.
    const double centre = d_first_shift + middle / 2;
    if (std::none_of(d_result.offsets.begin(), d_result.offsets.end(),
                     [&](double offset) { return std::abs(offset - centre) < 0.4; }))
        d_result.offsets.push_back(centre);
    d_result.is_ambiguous = d_ranking.size() > 1 && d_ranking[0].first - d_ranking[1].first < 1 &&
                            std::abs(d_ranking[0].second - d_ranking[1].second) >= rival_distance &&
                            score_of(d_ranking[1].second) > chance + 4 * deviation;
}

void offset_search::make_plan(const cell_map& map,
                              const std::vector<int>& symbols,
                              int budget,
                              plan& made)
{
    made.width = d_width;
    made.symbols.clear();
    d_keyed_pairs.clear();
    const auto room = [&] { return budget - static_cast<int>(d_keyed_pairs.size()); };
    const auto add = [&](std::int64_t step, int first_row, int first, int second_row, int second) {
        const gr_complex turn = known_cell(map, made.symbols[second_row], second) *
                                std::conj(known_cell(map, made.symbols[first_row], first));
        d_keyed_pairs.push_back(
            { step,
              { first_row * 4 * d_width + first, second_row * 4 * d_width + second,
                turn / std::sqrt(std::norm(turn)) } });
    };
    // Where there are more pairs than room, they are spread over the band, as parts of it fade.
    const auto add_neighbours = [&](int row, int apart, int most) {
        const auto& indices = map[made.symbols[row]].known_indices;
        const int count = static_cast<int>(indices.size()) - apart;
        for (int i = 0; i < count && most > 0; i += (count + most - 1) / most)
            add(indices[i + apart] - indices[i], row, indices[i], row, indices[i + apart]);
        return count > 0;
    };

    d_last_seen.assign(map.carriers().count, -1);
    for (int symbol : symbols) {
        if (room() < budget / 8 || made.symbols.size() == max_symbols)
            break;
        const auto row = static_cast<int>(made.symbols.size());
        made.symbols.push_back(symbol);
        add_neighbours(row, 1, std::min(room(), budget / 2));
        const int stride = 1 + map[symbol].n_known() / std::max(room(), budget / 4);
        int skipped = 0;
        for (int index : map[symbol].known_indices) {
            const int earlier = std::exchange(d_last_seen[index], row);
            if (earlier < 0 || skipped++ % stride != 0)
                continue;
            const double apart = map.time(symbol) - map.time(made.symbols[earlier]);
            add(-std::llround(apart * map.format().fft_len()), earlier, index, row, index);
        }
    }
    for (int apart = 2, any = 1; any != 0 && room() >= budget / 8; ++apart) {
        any = 0;
        for (int row = 0; row < static_cast<int>(made.symbols.size()); ++row)
            any += add_neighbours(row, apart, room());
    }

    std::sort(d_keyed_pairs.begin(), d_keyed_pairs.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    made.pairs.clear();
    made.step_ends.clear();
    for (std::size_t i = 0; i < d_keyed_pairs.size(); ++i) {
        made.pairs.push_back(d_keyed_pairs[i].second);
        if (i + 1 == d_keyed_pairs.size() || d_keyed_pairs[i + 1].first != d_keyed_pairs[i].first)
            made.step_ends.push_back(static_cast<int>(i + 1));
    }
}

void offset_search::score(const plan& pairs, spectra& frame, const band& carriers)
{
    const auto& math = kernels::search_math();
    d_bins.assign(1, 2 * d_width + kernels::row_block, 0);
    d_limited.resize(2 * static_cast<int>(pairs.symbols.size()), 2 * d_width);
    d_power.assign(1, d_width, 0);
    int row = 0;
    for (int symbol : pairs.symbols) {
        frame.read_untuned(symbol, carriers.first + d_first_shift, d_width, d_bins[0]);
        math.limit(d_bins[0], d_width, d_limited[row], d_limited[row + 1], d_power[0]);
        row += 2;
    }
    d_scores.assign(2, d_n_shifts, 0);
    int start = 0;
    for (int end : pairs.step_ends) {
        for (int half = 0; half < 2; ++half)
            math.correlate(d_limited[half], d_width, &pairs.pairs[start], end - start, d_n_shifts,
                           d_scores[half]);
        start = end;
    }
}

int offset_search::best_candidate(int away_from) const
{
    int best = -1;
    float most = -1;
    for (int candidate = d_first_candidate; candidate <= d_last_candidate; ++candidate) {
        const float own =
            std::abs(candidate - away_from) >= rival_distance ? score_of(candidate) : -1;
        best += (own > most) * (candidate - best);
        most = std::max(most, own);
    }
    return best;
}

//! Per symbol, from the running sums of the limited power.
float offset_search::power_in_band(const cell_map& map, int candidate) const
{
    const auto inside = [&](int shift) {
        return d_power[0][shift + map.carriers().count] - d_power[0][shift];
    };
    return (inside(candidate / 2) + inside((candidate + 1) / 2)) /
           static_cast<float>(2 * d_plans.back().symbols.size());
}

double offset_search::interpolate(int candidate) const
{
    const auto height = [&](int at) {
        return std::sqrt(score_of(at) / (at % 2 == 0 ? 1 : half_carrier_loss));
    };
    const double shift =
        parabola_peak(height(candidate - 1), height(candidate), height(candidate + 1));
    return d_first_shift + (candidate + shift) / 2;
}

} // namespace gr::sparsechan::ofdm
