// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/clock_search.h"

#include "kernels/pool.h"
#include "sync/continuous/shift_match.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! A band's edge is judged by so many carriers on either side, in up to so many symbols.
constexpr int edge_width = 16, most_edge_symbols = 64;
//! So many whole offsets with the steepest edges are tried, as many at which the known cells match
//! best, and all this close to the expected one.
constexpr int n_best_shifts = 4, near_shifts = 2;
//! So few are all tried.
constexpr std::size_t few_shifts = 17;
//! Offsets whose profile has this share of the best's sharpness are aliases.
constexpr double alias_share = 0.8;
//! In resolution cells: how far the head may still slide when the clock counts as found.
constexpr double fine_slide = 0.1;
//! Chance alone can make another clock this much the sharper.
constexpr double tied_share = 0.95;
//! In nepers a carrier: where the edges cannot tell, the smaller offset is the likelier.
constexpr double tie_break = 1e-3;
//! So many steps of one size are taken while they help.
constexpr int most_steps = 4;

} // namespace

std::vector<double> grid_to(double reach, double step)
{
    std::vector<double> values{ 0 };
    for (int at = 1; (at - 0.5) * step < reach; ++at)
        values.insert(values.end(), { at * step, -at * step });
    return values;
}

double clock_search::scale_step(const frame_pattern& pattern)
{
    return 1.0 / (pattern.highest_carrier - pattern.lowest_carrier + 1);
}

double clock_search::spacing(const signal_place& place) const
{
    return (1 + place.sfo) / pattern.shape.fft_len;
}

double clock_search::expected_shift(const signal_place& place) const
{
    return (d_limits.carrier * place.sfo - place.cfo) / spacing(place);
}

sounding_profile clock_search::profile_at(const signal_place& place, const sounding_set& set) const
{
    return channel_soundings({ stream, place, pattern.shape, set.soundings, d_cutter },
                             set.delay_span, d_cutter)
        .profile();
}

std::vector<double> clock_search::log_spectrum(const signal_place& place, int n_symbols) const
{
    symbol_shape whole = pattern.shape;
    const int size = whole.n_bins = whole.fft_len;
    // A burst may be anywhere among many symbols, so those that are taken are spread over them.
    std::vector<double> windows;
    for (int symbol = 0; symbol < n_symbols; symbol += 1 + (n_symbols - 1) / most_edge_symbols)
        windows.push_back(pattern.windows[0] + symbol * pattern.symbol_len);
    std::vector<gr_complex> cells;
    d_cutter.cut(stream, place, whole, windows, cells);
    std::vector<double> levels(size, std::numeric_limits<float>::min());
    // Each antenna has the same say, whatever its gain.
    for (auto first = cells.begin(); first != cells.end();) {
        std::vector<double> own(size);
        for (std::size_t symbol = 0; symbol < windows.size(); ++symbol)
            for (double& power : own)
                power += std::norm(*first++);
        const double total = std::accumulate(own.begin(), own.end(), 0.0);
        for (int bin = 0; total > 0 && bin < size; ++bin)
            levels[bin] += own[bin] / total;
    }
    for (double& level : levels)
        level = std::log(level);
    return levels;
}

std::map<int, double> clock_search::edge_steps(const signal_place& place, int n_symbols) const
{
    const std::vector<double> levels = log_spectrum(place, n_symbols);
    const int size = size_of(levels);
    const auto level = [&](int carrier) {
        return levels[((carrier + size / 2) % size + size) % size];
    };
    const int width =
        std::min(edge_width, size - 1 - (pattern.highest_carrier - pattern.lowest_carrier));
    const double expected = expected_shift(place);
    const double reach = std::min(d_max_cfo, pattern.shape.n_bins / 2.0) + 0.5;

    std::map<int, double> steps;
    for (auto shift = static_cast<int>(std::ceil(expected - reach)); shift <= expected + reach;
         ++shift) {
        const int low = pattern.lowest_carrier + shift, high = pattern.highest_carrier + shift;
        double step = -tie_break * std::abs(shift - expected);
        for (int at = 0; at < width; ++at)
            step += level(low + at) - level(low - 1 - at) + level(high - at) - level(high + 1 + at);
        steps[shift] = step;
    }
    return steps;
}

std::set<int> clock_search::likely_shifts(const std::map<int, double>& steps,
                                          const sounded_cells& cells) const
{
    const bool tries_all = steps.size() <= few_shifts;
    std::set<int> shifts;
    for (const auto& [shift, step] : steps)
        if (tries_all || shift == 0 || std::abs(shift - expected_shift(cells.place)) <= near_shifts)
            shifts.insert(shift);
    if (tries_all)
        return shifts;

    // A fade can hide the edges, and many paths the match.
    const std::vector<float> matches = match_shifts(cells, d_cutter);
    std::vector<std::pair<double, int>> by_edges, by_match;
    for (const auto& [shift, step] : steps) {
        by_edges.emplace_back(step, shift);
        by_match.emplace_back(
            matches[(shift % size_of(matches) + size_of(matches)) % size_of(matches)], shift);
    }
    for (auto* ranked : { &by_edges, &by_match }) {
        std::partial_sort(ranked->begin(), ranked->begin() + n_best_shifts, ranked->end(),
                          std::greater());
        for (int rank = 0; rank < n_best_shifts; ++rank)
            shifts.insert((*ranked)[rank].second);
    }
    return shifts;
}

clock_search::candidate clock_search::best_of(const std::vector<signal_place>& places,
                                              int n_symbols,
                                              int most_carriers) const
{
    candidate best{ places.front(), -HUGE_VAL };
    int n_tries = 1;
    for (const signal_place& first : places) {
        const std::map<int, double> steps = edge_steps(first, n_symbols - 1 + pattern.head_len);
        for (int symbol = 0; symbol < n_symbols; ++symbol) {
            const signal_place place{ first.position(symbol * pattern.symbol_len), first.cfo,
                                      first.sfo };
            const sounded_cells cells(stream, place, pattern.shape, pattern.head_apart.soundings,
                                      d_cutter, /*all_bins=*/true);
            for (const int shift : likely_shifts(steps, cells)) {
                const channel_soundings heard(cells, pattern.head_apart.delay_span, d_cutter, shift,
                                              most_carriers);
                const double evidence = heard.profile().evidence();
                ++n_tries;
                if (evidence > best.evidence)
                    best = { { place.start, place.cfo + shift * spacing(place), place.sfo },
                             evidence };
            }
        }
    }
    best.evidence -= std::log(n_tries);
    return best;
}

signal_place clock_search::sharpened(signal_place place) const
{
    double best = profile_at(place, pattern.head_apart).sharpness();
    const auto climbs = [&](double cfo_step, double sfo_step) {
        int n_steps = 0;
        for (; n_steps < most_steps; ++n_steps) {
            const signal_place trial{ place.start, place.cfo + cfo_step, place.sfo + sfo_step };
            const double own = profile_at(trial, pattern.head_apart).sharpness();
            if (!(own > best) ||
                std::abs(trial.sfo) > std::max(d_limits.max_sfo, std::abs(place.sfo)))
                break;
            std::tie(place, best) = std::pair(trial, own);
        }
        return n_steps > 0;
    };
    const double finest = fine_slide * scale_step(pattern) / pattern.head_len;
    double cfo_step = pattern.shape.zero_padded ? 0.25 : 0;
    double sfo_step = std::min(scale_step(pattern), d_limits.max_sfo) / 2;
    for (; sfo_step > finest || cfo_step > fine_cfo; sfo_step /= 2, cfo_step /= 2) {
        if (cfo_step > fine_cfo && !climbs(cfo_step * spacing(place), 0))
            climbs(-cfo_step * spacing(place), 0);
        if (sfo_step > finest && !climbs(0, sfo_step))
            climbs(0, -sfo_step);
    }
    // Unless a radio has moved it, the carrier tells the scale better than a short head does.
    if (d_limits.carrier != 0) {
        const signal_place tied{ place.start, place.cfo, place.cfo / d_limits.carrier };
        if (std::abs(tied.sfo) < d_limits.max_sfo &&
            profile_at(tied, pattern.head_apart).sharpness() > tied_share * best)
            return tied;
    }
    return place;
}

signal_place clock_search::without_alias(const signal_place& place) const
{
    const std::map<int, double> steps = edge_steps(place, pattern.head_len);
    const sounded_cells cells(stream, place, pattern.shape, pattern.head_apart.soundings, d_cutter,
                              /*all_bins=*/true);
    std::map<int, double> sharpness;
    double most = 0;
    for (const int shift : likely_shifts(steps, cells)) {
        sharpness[shift] = channel_soundings(cells, pattern.head_apart.delay_span, d_cutter, shift)
                               .profile()
                               .sharpness();
        most = std::max(most, sharpness[shift]);
    }
    int best = 0;
    double steepest = -HUGE_VAL;
    for (const auto& [shift, own] : sharpness)
        if (own >= alias_share * most && steps.at(shift) > steepest)
            std::tie(best, steepest) = std::pair(shift, steps.at(shift));
    return { place.start, place.cfo + best * spacing(place), place.sfo };
}

} // namespace gr::sparsechan
