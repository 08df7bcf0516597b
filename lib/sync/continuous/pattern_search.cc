// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/pattern_search.h"

#include "em/significance.h"
#include "kernels/rows.h"

#include <numeric>
#include <set>

namespace gr::sparsechan {
namespace {

//! A band's edge is judged by so many carriers on either side, and so many of the best are tried.
constexpr int edge_width = 16, n_edge_shifts = 7;
//! So many whole carriers about the expected offset are tried whatever the edges say.
constexpr int near_shifts = 2;
//! Offsets whose evidence is within this share of the best are aliases, and the edges decide.
constexpr double alias_share = 0.8;
//! A burst begins with the first sounding that has this share of the evidence of the best.
constexpr double onset_share = 0.2;
//! In carriers and in resolution cells: how well the clocks are found before the flywheel begins.
constexpr double fine_cfo = 0.03, fine_slide = 0.1;

//! The clock error that moves the outer carriers by half their spacing.
double scale_step(const frame_pattern& pattern)
{
    return 1.0 / (pattern.highest_carrier - pattern.lowest_carrier + 1);
}

//! Steps of \p step about zero, so that none up to \p reach is more than half a step away.
std::vector<double> grid_to(double reach, double step)
{
    std::vector<double> values{ 0 };
    for (int at = 1; (at - 0.5) * step < reach; ++at)
        values.insert(values.end(), { at * step, -at * step });
    return values;
}

//! One search, from the guards on.
struct attempt {
    const frame_pattern& pattern;
    const clock_limits& limits;
    const stream_span& stream;
    symbol_cutter& cutter;
    //! In carriers, from what the time scale explains.
    double max_cfo;
    //! Of the first symbol.
    double origin;

    struct candidate {
        signal_place place;
        int symbol = 0;
        double evidence = -HUGE_VAL;
    };

    double spacing(const signal_place& place) const
    {
        return (1 + place.sfo) / pattern.shape.fft_len;
    }

    signal_place at_symbol(signal_place place, int symbol) const
    {
        place.start = origin + symbol * pattern.symbol_len / (1 + place.sfo);
        return place;
    }

    signal_place shifted(signal_place place, int shift) const
    {
        place.cfo += shift * spacing(place);
        return place;
    }

    sounding_profile profile_at(const signal_place& place, const sounding_set& set) const
    {
        return channel_soundings({ stream, place, pattern.shape, set.soundings, cutter },
                                 set.delay_span, cutter)
            .profile();
    }

    //! How sharply the power steps up into the band, for each whole shift from \p place.
    std::map<int, double>
    edge_steps(const signal_place& place, int first_symbol, int n_symbols) const
    {
        symbol_shape whole = pattern.shape;
        const int size = whole.n_bins = whole.fft_len;
        std::vector<double> windows(std::min(n_symbols, 4 * edge_width));
        for (int at = 0; at < size_of(windows); ++at)
            windows[at] = pattern.windows[0] + at * pattern.symbol_len;
        std::vector<gr_complex> cells;
        cutter.cut(stream, at_symbol(place, first_symbol), whole, windows, cells);
        std::vector<double> levels(size, std::numeric_limits<float>::min());
        for (std::size_t at = 0; at < cells.size(); at += size)
            for (int bin = 0; bin < size; ++bin)
                levels[bin] += std::norm(cells[at + bin]);
        std::transform(levels.begin(), levels.end(), levels.begin(),
                       [](double power) { return std::log(power); });
        const auto level = [&](int carrier) {
            return levels[((carrier + size / 2) % size + size) % size];
        };

        const int width =
            std::min(edge_width, size - 1 - (pattern.highest_carrier - pattern.lowest_carrier));
        const double expected = (limits.carrier * place.sfo - place.cfo) / spacing(place);
        const double reach = std::min(max_cfo, pattern.shape.n_bins / 2.0) + 0.5;
        std::map<int, double> steps;
        for (auto shift = static_cast<int>(std::ceil(expected - reach)); shift <= expected + reach;
             ++shift) {
            const int low = pattern.lowest_carrier + shift, high = pattern.highest_carrier + shift;
            // Where the edges cannot tell, the smaller offset is the likelier.
            double& step = steps[shift] = -1e-3 * std::abs(shift - expected);
            for (int at = 0; at < width; ++at)
                step +=
                    level(low + at) - level(low - 1 - at) + level(high - at) - level(high + 1 + at);
        }
        return steps;
    }

    std::set<int> likely_shifts(const std::map<int, double>& steps, const signal_place& place) const
    {
        std::vector<std::pair<double, int>> ranked;
        std::set<int> shifts;
        const double expected = (limits.carrier * place.sfo - place.cfo) / spacing(place);
        for (const auto& [shift, step] : steps) {
            ranked.emplace_back(step, shift);
            if (std::abs(shift - expected) <= near_shifts)
                shifts.insert(shift);
        }
        std::sort(ranked.rbegin(), ranked.rend());
        for (int at = 0; at < std::min(n_edge_shifts, size_of(ranked)); ++at)
            shifts.insert(ranked[at].second);
        return shifts;
    }

    //! The best of each symbol and likely shift for each of the \p clocks, less what so many tries
    //! gain by chance.
    candidate best_of(const std::vector<signal_place>& clocks) const
    {
        candidate best;
        int n_tries = 1;
        for (const signal_place& own : clocks) {
            const std::set<int> shifts =
                likely_shifts(edge_steps(own, 0, pattern.repeat_len + pattern.head_len), own);
            for (int symbol = 0; symbol <= pattern.repeat_len; ++symbol) {
                const sounded_cells cells(stream, at_symbol(own, symbol), pattern.shape,
                                          pattern.head_apart.soundings, cutter);
                for (const int shift : shifts) {
                    const double evidence =
                        channel_soundings(cells, pattern.head_apart.delay_span, cutter, shift)
                            .profile()
                            .evidence();
                    ++n_tries;
                    if (evidence > best.evidence)
                        best = { shifted(cells.place, shift), symbol, evidence };
                }
            }
        }
        best.evidence -= std::log(n_tries);
        return best;
    }

    //! The first symbol from which \p found repeats, since it may have begun with silence.
    std::optional<int> onset(const candidate& found) const
    {
        sounding_set first = pattern.head_apart;
        first.soundings.resize(1);
        std::vector<double> evidence;
        const int earliest = found.symbol % pattern.repeat_len;
        for (int symbol = earliest; symbol < found.symbol + pattern.head_len;
             symbol += pattern.repeat_len)
            evidence.push_back(profile_at(at_symbol(found.place, symbol), first).evidence());
        const double most = *std::max_element(evidence.begin(), evidence.end());
        // A sounding too weak to be seen alone cannot tell; one that should be seen must be.
        const double due = found.evidence / size_of(pattern.head_apart.soundings);
        if (due < em::one_in::ten_thousand)
            return found.symbol;
        const auto is_there = [&](double own) { return own >= onset_share * std::max(most, due); };
        const auto at = std::find_if(evidence.begin(), evidence.end(), is_there);
        if (at == evidence.end())
            return std::nullopt;
        return earliest + static_cast<int>(at - evidence.begin()) * pattern.repeat_len;
    }

    //! Halves the steps of the clock, and of the offset unless prefixes have given it.
    signal_place sharpened(signal_place place, int symbol) const
    {
        double best = profile_at(place, pattern.head_apart).sharpness();
        const auto try_either = [&](double cfo_step, double sfo_step) {
            for (const double sign : { 1, -1 }) {
                const signal_place trial = at_symbol(
                    { 0, place.cfo + sign * cfo_step, place.sfo + sign * sfo_step }, symbol);
                if (const double own = profile_at(trial, pattern.head_apart).sharpness();
                    own > best) {
                    std::tie(place, best) = std::pair(trial, own);
                    return;
                }
            }
        };
        const double finest = fine_slide * scale_step(pattern) / pattern.head_len;
        double cfo_step = pattern.shape.zero_padded ? 0.25 : 0;
        double sfo_step = std::min(scale_step(pattern), limits.max_sfo) / 2;
        for (; sfo_step > finest || cfo_step > fine_cfo; sfo_step /= 2, cfo_step /= 2) {
            if (cfo_step > fine_cfo)
                try_either(cfo_step * spacing(place), 0);
            if (sfo_step > finest)
                try_either(0, sfo_step);
        }
        return place;
    }

    //! Symbols with the same carriers may differ by their signs alone, which only a sum shows.
    int symbol_by_order(const signal_place& place, int symbol) const
    {
        const int first = symbol - symbol % pattern.repeat_len;
        double best = -HUGE_VAL;
        for (int own = first; own < first + pattern.repeat_len; ++own)
            if (const double evidence =
                    profile_at(at_symbol(place, own), pattern.head_joined).evidence();
                evidence > best)
                std::tie(symbol, best) = std::pair(own, evidence);
        return symbol;
    }

    //! A comb of equal pilots, or a chirp, fits at several whole offsets.
    signal_place without_alias(const signal_place& place, int symbol) const
    {
        const std::map<int, double> steps = edge_steps(place, symbol, 2 * pattern.head_len + 2);
        const sounded_cells cells(stream, place, pattern.shape, pattern.head_apart.soundings,
                                  cutter);
        std::map<int, double> evidence;
        std::set<int> shifts = likely_shifts(steps, place);
        if (steps.count(0) > 0)
            shifts.insert(0);
        double most = 0, sharpest = -HUGE_VAL;
        for (const int shift : shifts) {
            evidence[shift] = channel_soundings(cells, pattern.head_apart.delay_span, cutter, shift)
                                  .profile()
                                  .evidence();
            most = std::max(most, evidence[shift]);
        }
        int best = 0;
        for (const auto& [shift, own] : evidence)
            if (own >= alias_share * most && steps.at(shift) > sharpest)
                std::tie(best, sharpest) = std::pair(shift, steps.at(shift));
        return shifted(place, best);
    }

    /*!
     * Known cells on every n-th carrier cannot tell a late echo from an early one, but the wrong
     * choice leaves it outside the guard, where it is noise. So the quietest start is taken, unless
     * the usual one, with the strongest path a quarter into the guard, is as quiet.
     */
    double quietest_start(signal_place place) const
    {
        constexpr int steps_per_guard = 8, latest_step = 2;
        const double guard = pattern.shape.guard_len, strongest = place.start;
        const double span = pattern.head_resolved.delay_span;
        place.start -= guard / 4;
        if (span < guard || span > 3 * guard)
            return place.start;
        const sounding_profile usual = profile_at(place, pattern.head_resolved);
        if (usual.n_looks == 0)
            return place.start;
        // Two deviations of the ratio of two medians.
        double least = usual.noise() * (1 - 3.5 / std::sqrt(usual.looks_in(size_of(usual.powers))));
        double best = place.start;
        for (int step = -steps_per_guard; step <= latest_step; ++step) {
            place.start = strongest + step * guard / steps_per_guard;
            const sounding_profile own = profile_at(place, pattern.head_resolved);
            if (own.n_looks == usual.n_looks && own.noise() < least)
                std::tie(best, least) = std::pair(place.start, own.noise());
        }
        return best;
    }
};

} // namespace

pattern_search::pattern_search(const frame_pattern& pattern, const clock_limits& limits)
    : d_pattern(pattern), d_limits(limits)
{
}

std::int64_t pattern_search::span() const
{
    return std::llround((d_pattern.repeat_len + 2 * d_pattern.head_len + 3) * d_pattern.symbol_len);
}

std::int64_t pattern_search::step() const
{
    // Where frames may start more often than that, heads that touch are close enough.
    return std::llround(std::max(d_pattern.repeat_len, d_pattern.head_len) * d_pattern.symbol_len);
}

std::optional<guard_match> pattern_search::find_guards(const stream_span& stream) const
{
    const symbol_shape& shape = d_pattern.shape;
    const std::vector<double> scales =
        grid_to(shape.zero_padded ? 0 : d_limits.max_sfo, 1.0 / shape.n_bins);
    guard_match best;
    for (const double sfo : scales) {
        const guard_match own = fold_guards(stream, { stream.begin, stream.begin + span() }, shape,
                                            d_pattern.symbol_len, sfo);
        best = own.evidence > best.evidence ? own : best;
    }
    if (best.evidence < em::one_in::thousand + std::log(scales.size()))
        return std::nullopt;
    return best;
}

std::optional<signal_place> pattern_search::find_frame(const stream_span& stream,
                                                       const guard_match& guards,
                                                       std::optional<double> max_cfo,
                                                       symbol_cutter& cutter) const
{
    const symbol_shape& shape = d_pattern.shape;
    const int guard_band =
        std::max({ shape.n_bins / 2 + d_pattern.lowest_carrier,
                   (shape.n_bins - 1) / 2 - d_pattern.highest_carrier, near_shifts });
    // A symbol may lack the beginning of its guard.
    double origin = guards.place.start;
    if (origin - d_pattern.symbol_len + shape.guard_len >= static_cast<double>(stream.begin))
        origin -= d_pattern.symbol_len;
    const attempt search{
        d_pattern, d_limits, stream, cutter, max_cfo.value_or(guard_band), origin
    };

    std::vector<signal_place> clocks{ guards.place };
    if (shape.zero_padded) {
        clocks.clear();
        for (const double sfo : grid_to(d_limits.max_sfo, scale_step(d_pattern)))
            for (const double fraction : { 0.0, 0.5 })
                clocks.push_back({ 0, fraction / shape.fft_len, sfo });
    }
    const attempt::candidate found = search.best_of(clocks);
    if (!(found.evidence > em::one_in::ten_thousand))
        return std::nullopt;
    std::optional<int> symbol = search.onset(found);
    if (!symbol)
        return std::nullopt;

    signal_place place = search.sharpened(search.at_symbol(found.place, *symbol), *symbol);
    place = search.without_alias(place, *symbol);
    if (d_pattern.repeat_len > 1 && !d_pattern.has_sync_words)
        place = search.at_symbol(place, search.symbol_by_order(place, *symbol));
    place.start = search.quietest_start(place);
    return place;
}

flywheel::settings pattern_search::flywheel_settings() const
{
    // In carriers: an oscillator's drift from frame to frame.
    constexpr double cfo_walk = 0.005;
    const double spacing = 1.0 / d_pattern.shape.fft_len;
    return { d_pattern.shape,
             d_pattern.period,
             { 2 * fine_cfo * spacing,
               std::min(d_limits.max_sfo, scale_step(d_pattern) / d_pattern.head_len) / 2 },
             { std::hypot(cfo_walk * spacing, d_limits.carrier * d_limits.sfo_walk),
               d_limits.sfo_walk },
             d_pattern.tracked.delay_span,
             d_limits.carrier };
}

} // namespace gr::sparsechan
