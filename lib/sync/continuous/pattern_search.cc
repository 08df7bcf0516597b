// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/pattern_search.h"

#include "em/significance.h"
#include "sync/continuous/start_search.h"

namespace gr::sparsechan {
namespace {

//! In carriers: so much offset is searched even where there is no guard band.
constexpr int least_max_cfo = 2;
//! The known cells must find this much, within a guard, of what the prefixes show to be signal.
constexpr double explained_share = 0.55;
//! In carriers: an oscillator's drift from frame to frame.
constexpr double cfo_walk = 0.005;
//! Guards are folded over so many starts at a time: the fastest clock slides them by a quarter of
//! a symbol in that.
constexpr int most_folded = 128;
//! The clocks to be tried grow with the band, so so many of its carriers find the clock roughly.
constexpr int most_rough_carriers = 2048;

//! Clocks in steps of \p step about those of \p middle, each also half a carrier higher.
std::vector<signal_place>
clocks_about(const signal_place& middle, double reach, double step, const symbol_shape& shape)
{
    std::vector<signal_place> places;
    for (const double sfo : grid_to(reach, step))
        for (const double fraction : { 0.0, 0.5 })
            places.push_back(
                { middle.start, middle.cfo + fraction / shape.fft_len, middle.sfo + sfo });
    return places;
}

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
    // Where frames may start more often than that, a burst fills half of some head from its start.
    return std::llround(std::max(d_pattern.repeat_len, d_pattern.head_len / 2) *
                        d_pattern.symbol_len);
}

std::optional<guard_match> pattern_search::find_guards(const stream_span& stream) const
{
    return guards_from(stream, 0);
}

std::optional<guard_match> pattern_search::guards_from(const stream_span& stream, int first) const
{
    for (; first < d_pattern.repeat_len; first += most_folded)
        if (const auto guards = guards_in(
                stream, stream.begin + std::llround(first * d_pattern.symbol_len),
                std::min(most_folded, d_pattern.repeat_len - first) + d_pattern.head_len + 2))
            return guards;
    return std::nullopt;
}

std::optional<guard_match>
pattern_search::guards_in(const stream_span& stream, std::int64_t begin, int n_symbols) const
{
    const symbol_shape& shape = d_pattern.shape;
    const std::vector<double> scales =
        grid_to(shape.zero_padded ? 0 : d_limits.max_sfo, 1.0 / shape.n_bins);
    const std::int64_t end = begin + std::llround(n_symbols * d_pattern.symbol_len);
    guard_match best;
    for (const double sfo : scales) {
        const guard_match own =
            fold_guards(stream, { begin, end }, shape, d_pattern.symbol_len, sfo);
        best = own.evidence > best.evidence ? own : best;
    }
    if (best.evidence < em::one_in::thousand + std::log(scales.size()))
        return std::nullopt;
    return best;
}

clock_search::candidate pattern_search::best_start(const clock_search& search,
                                                   const signal_place& told,
                                                   int n_symbols) const
{
    const symbol_shape& shape = d_pattern.shape;
    if (!shape.zero_padded)
        return search.best_of({ told }, n_symbols);
    const double fine = clock_search::scale_step(d_pattern),
                 rough = std::max(fine, 1.0 / most_rough_carriers);
    const clock_search::candidate found =
        search.best_of(clocks_about({ told.start }, d_limits.max_sfo, rough, shape), n_symbols,
                       most_rough_carriers);
    if (rough == fine || !(found.evidence > 0))
        return found;
    return search.best_of(clocks_about(found.place, rough, fine, shape), 1);
}

std::optional<signal_place> pattern_search::find_frame(const stream_span& stream,
                                                       guard_match guards,
                                                       std::optional<double> max_cfo,
                                                       symbol_cutter& cutter) const
{
    const symbol_shape& shape = d_pattern.shape;
    const int guard_band =
        std::max({ shape.n_bins / 2 + d_pattern.lowest_carrier,
                   (shape.n_bins - 1) / 2 - d_pattern.highest_carrier, least_max_cfo });
    const clock_search search(d_pattern, d_limits, stream, cutter, max_cfo.value_or(guard_band));
    // A symbol may lack the beginning of its guard.
    const auto first_symbol = [&](signal_place place) {
        if (place.start - d_pattern.symbol_len + shape.guard_len >=
            static_cast<double>(stream.begin))
            place.start -= d_pattern.symbol_len;
        return place;
    };
    const double last_start =
        first_symbol(guards.place)
            .position((d_pattern.repeat_len + d_pattern.head_len) * d_pattern.symbol_len);
    clock_search::candidate found{ {}, -HUGE_VAL };
    for (std::optional<guard_match> run = guards; run;) {
        const double since_begin = run->place.start - static_cast<double>(stream.begin);
        const int first =
            static_cast<int>(since_begin / d_pattern.symbol_len + 1) / most_folded * most_folded;
        const int n_symbols = std::min(most_folded, d_pattern.repeat_len - first);
        if (const auto own = best_start(search, first_symbol(run->place), n_symbols + 1);
            own.evidence > found.evidence)
            std::tie(found, guards) = std::pair(own, *run);
        run = guards_from(stream, first + most_folded);
    }
    if (!(found.evidence > em::one_in::ten_thousand))
        return std::nullopt;
    // Pilots may have matched anywhere in a frame, so its start is sought in all of the search.
    const std::optional<double> onset = find_onset(search, found, last_start);
    if (!onset)
        return std::nullopt;

    // What was found may have been no more than the edge of a burst.
    const auto own_guards = guards_in(stream, std::llround(*onset), d_pattern.head_len + 2);
    signal_place place =
        own_guards && own_guards->evidence > guards.evidence ? own_guards->place : found.place;
    place = best_start(search, { *onset, place.cfo, place.sfo }, 1).place;
    place = search.without_alias(search.sharpened(place));
    if (d_pattern.repeat_len > 1 && !d_pattern.has_sync_words)
        place.start = start_in_order(search, place);
    place.start = quietest_start(search, place);

    // Other cells than those that were sent, as with I and Q swapped, may look like echoes at any
    // delay.
    if (const sounding_set& head = d_pattern.head_resolved;
        head.delay_span >= 3 * shape.guard_len) {
        const sounding_profile seen = search.profile_at(place, head);
        if (seen.n_looks > 0 &&
            seen.share_within(shape.guard_len) < explained_share * guards.signal_share)
            return std::nullopt;
    }
    return place;
}

flywheel::settings pattern_search::flywheel_settings() const
{
    const double spacing = 1.0 / d_pattern.shape.fft_len;
    const double sfo_walk = std::min(d_limits.sfo_walk, d_limits.max_sfo);
    return { d_pattern.shape,
             d_pattern.period,
             { 2 * clock_search::fine_cfo * spacing,
               std::min(d_limits.max_sfo,
                        clock_search::scale_step(d_pattern) / d_pattern.head_len) /
                   2 },
             { std::hypot(cfo_walk * spacing, d_limits.carrier * sfo_walk), sfo_walk },
             d_pattern.tracked.delay_span,
             d_limits.carrier,
             d_limits.may_pause };
}

} // namespace gr::sparsechan
