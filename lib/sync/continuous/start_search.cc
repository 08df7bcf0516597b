// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/start_search.h"

#include "em/significance.h"
#include "kernels/pool.h"
#include "sync/continuous/guard_fold.h"

#include <numeric>

namespace gr::sparsechan {
namespace {

constexpr int slides_per_symbol = 8;
//! A burst begins with the first symbol that shows this share of what the best does, and a
//! window that has the second share of that symbol's power is less than an eighth too early.
constexpr double onset_share = 0.25, near_the_top = 0.75;
//! With this evidence in the best of its symbols, chance hides none of a burst's others.
constexpr double ample_evidence = 2 * em::one_in::million;
//! Symbols whose powers differ by so many deviations of the power of noise are not all signal.
constexpr double onset_deviations = 10;
//! Starts whose profile has this share of the best's sharpness are all in order.
constexpr double in_order_share = 0.9;
//! Of the delays that are told apart, this share is left for paths that come earlier still.
constexpr double room_before = 1.0 / 16;
//! Among fewer resolution cells, no silence between paths can be made out.
constexpr double least_cells = 32;

//! The first known symbol, slid along the stream.
struct symbol_slide {
    symbol_slide(const clock_search& search, signal_place place, double last_start)
        : step(search.pattern.symbol_len / slides_per_symbol)
    {
        const frame_pattern& pattern = search.pattern;
        const known_symbol& symbol = pattern.head_apart.soundings.front().front();
        const sounding_set first{ { { symbol } }, pattern.head_apart.delay_span };
        earliest =
            static_cast<double>(search.stream.begin) - symbol.window - pattern.shape.fft_len / 5.0;
        for (int at = 0; at == 0 || earliest + at * step <= last_start; ++at) {
            place.start = earliest + at * step;
            const sounding_profile own = search.profile_at(place, first);
            evidence.push_back(own.evidence());
            levels.push_back(own.unit * std::sqrt(own.sharpness()));
        }
    }

    std::optional<double> first_top(double least_evidence) const
    {
        const double least_level = onset_share * *std::max_element(levels.begin(), levels.end());
        const int count = size_of(levels);
        int at = 0;
        // What falls from the start is a symbol that began before the stream.
        while (at + 1 < count && levels[at + 1] < levels[at])
            ++at;
        while (at < count && (evidence[at] < least_evidence || levels[at] < least_level))
            ++at;
        if (at == count)
            return std::nullopt;
        // Equal pilots may run on from one symbol into the next, and leave the top flat.
        const double top = *std::max_element(
            levels.begin() + at, levels.begin() + std::min(count, at + slides_per_symbol));
        while (levels[at] < near_the_top * top)
            ++at;
        return earliest + (at + 0.5) * step;
    }

    double earliest, step;
    std::vector<double> evidence, levels;
};

//! The first start, whole repeats from that of \p place, at which the stream has its full power.
double onset_of_power(const clock_search& search, const signal_place& place, double last_start)
{
    const frame_pattern& pattern = search.pattern;
    const stream_span& stream = search.stream;
    const auto window_of = [&](int symbol) {
        return std::llround(place.position(symbol * pattern.symbol_len + pattern.windows[0]));
    };
    const int size = pattern.shape.fft_len;
    int first = 0;
    while (window_of(first - 1) + size / 4 >= stream.begin)
        --first;
    std::vector<double> powers;
    for (int symbol = first; window_of(symbol) + size <= stream.end &&
                             place.position((symbol - 1) * pattern.symbol_len) <= last_start;
         ++symbol) {
        double& power = powers.emplace_back();
        for (int antenna = 0; antenna < stream.n_antennas(); ++antenna)
            for (std::int64_t at = std::max<std::int64_t>(window_of(symbol), stream.begin);
                 at < window_of(symbol) + size; ++at)
                power += std::norm(*stream.at(antenna, at));
    }
    // The loudest may be a click.
    std::vector<double> sorted = powers;
    std::sort(sorted.rbegin(), sorted.rend());
    if (sorted.size() > 1 && sorted[1] > (1 + onset_deviations / std::sqrt(size)) * sorted.back()) {
        const auto is_loud = [&](double power) { return 2 * power > sorted[1] + sorted.back(); };
        first +=
            static_cast<int>(std::find_if(powers.begin(), powers.end(), is_loud) - powers.begin());
    }
    const double n_repeats = std::ceil(static_cast<double>(first) / pattern.repeat_len);
    return place.position(n_repeats * pattern.repeat_len * pattern.symbol_len);
}

/*!
 * The delay at which the paths begin, of those that the profile cannot tell apart: after its
 * longest silence, and so that their middle is nearest to \p usual_delay.
 */
double first_delay(const sounding_profile& seen, double usual_delay)
{
    const double span = seen.n_cells * seen.resolution;
    const std::vector<float> paths = seen.paths();
    const int count = std::min(size_of(paths), static_cast<int>(std::lround(span / seen.step)));
    int first = 0, longest = 0;
    for (int at = 0, silent = 0; at < 2 * count; ++at) {
        if (paths[at % count] > 0 && silent > longest)
            std::tie(first, longest) = std::pair(at % count, silent);
        silent = paths[at % count] > 0 ? 0 : silent + 1;
    }
    double moment = 0, total = std::numeric_limits<double>::min();
    for (int at = 0; at < count; ++at) {
        moment += at * static_cast<double>(paths[(first + at) % count]);
        total += paths[(first + at) % count];
    }
    const double onset = seen.first_delay + first * seen.step;
    const double middle = onset + moment / total * seen.step;
    return onset - std::min(longest * seen.step / 2, span * room_before) +
           span * std::round((usual_delay - middle) / span);
}

} // namespace

std::optional<double>
find_onset(const clock_search& search, const clock_search::candidate& found, double last_start)
{
    const std::vector<sounding>& head = search.pattern.head_apart.soundings;
    if (head.front().size() == 1) {
        const symbol_slide slide(search, found.place, last_start);
        const double most =
            std::max(found.evidence / size_of(head),
                     *std::max_element(slide.evidence.begin(), slide.evidence.end()));
        if (most > ample_evidence)
            return slide.first_top(onset_share * most);
    }
    return search.pattern.has_sync_words ? found.place.start
                                         : onset_of_power(search, found.place, last_start);
}

double start_in_order(const clock_search& search, signal_place place)
{
    const frame_pattern& pattern = search.pattern;
    const signal_place middle = place;
    std::vector<std::pair<double, double>> tried;
    double most = 0;
    for (int symbol = 1 - pattern.repeat_len; symbol < pattern.repeat_len; ++symbol) {
        place.start = middle.position(symbol * pattern.symbol_len);
        if (symbol < 0 &&
            place.start + pattern.shape.guard_len < static_cast<double>(search.stream.begin))
            continue;
        tried.emplace_back(place.start, search.profile_at(place, pattern.head_joined).sharpness());
        most = std::max(most, tried.back().second);
    }
    const auto is_in_order = [&](const auto& own) { return !(own.second < in_order_share * most); };
    return std::find_if(tried.begin(), tried.end(), is_in_order)->first;
}

double quietest_start(const clock_search& search, signal_place place)
{
    const frame_pattern& pattern = search.pattern;
    const double guard = pattern.shape.guard_len, span = pattern.head_resolved.delay_span;
    const double reach = guard + 2 * pattern.symbol_len / slides_per_symbol;
    // The guards are now those of this frame, and not of some other burst.
    const guard_match guards =
        fold_guards(search.stream,
                    { std::llround(place.start - guard),
                      std::llround(place.position((pattern.head_len + 1) * pattern.symbol_len)) },
                    pattern.shape, pattern.symbol_len, place.sfo);
    const double lateness = std::remainder(guards.place.start - place.start, pattern.symbol_len);
    if (guards.evidence > 0 && std::abs(lateness) < reach) {
        place.start += lateness;
        place.start = pattern.shape.zero_padded
                          ? place.start - guard / 4
                          : clearest_start(search.stream, place, pattern.shape, pattern.symbol_len,
                                           pattern.head_len);
    }
    const sounding_profile usual = search.profile_at(place, pattern.head_resolved);
    // No flywheel will move these windows to where the estimator expects the paths.
    if (pattern.shape.zero_padded && pattern.followed_span() < guard && usual.n_looks > 0 &&
        usual.n_cells >= least_cells)
        return place.start + first_delay(usual, guard / 4);
    if (span < guard || 2 * span > pattern.shape.fft_len || usual.n_looks == 0)
        return place.start;

    // Two deviations of the ratio of two medians, for one look.
    constexpr double by_chance = 3.5;
    double least =
        usual.noise() * (1 - by_chance / std::sqrt(usual.looks_in(size_of(usual.powers))));
    double best = place.start;
    for (const double shift : grid_to(reach, std::max(guard, span / 2) / slides_per_symbol)) {
        const sounding_profile own =
            search.profile_at({ place.start + shift, place.cfo, place.sfo }, pattern.head_resolved);
        if (own.n_looks == usual.n_looks && own.noise() < least)
            std::tie(best, least) = std::pair(place.start + shift, own.noise());
    }
    return best;
}

} // namespace gr::sparsechan
