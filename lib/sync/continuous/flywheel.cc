// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/flywheel.h"

#include "em/significance.h"
#include "kernels/interpolation.h"
#include "kernels/rows.h"
#include "sync/window_placement.h"

namespace gr::sparsechan {
namespace {

//! How many deviations from its forecast a clock is looked for.
constexpr double reach_deviations = 4;
//! No clock is believed to be further off than this: 30 m/s under water.
constexpr double wildest_sfo = 0.02;
//! In resolution cells: fading among unresolved paths moves a profile by about so much.
constexpr double profile_wander = 0.2;
//! A frame that is cut a quarter of a symbol wrong has less than this share of its paths' power.
constexpr double least_likeness = 0.8;
//! The newest frame's share in the remembered profile.
constexpr float newest_share = 0.25f;
//! Soundings are cut again if the corrected clocks slide them by this many resolution cells, or
//! turn one by this much from its beginning to its end.
constexpr double harmful_slide = 0.2, harmful_turn = 0.02;
constexpr int most_cuts = 3;
//! In carriers. This leaks -25 dB, which a delay profile spreads far below any path that counts.
constexpr double harmless_shift = 0.05;

//! The \p profile with delays counted from \p lateness samples later.
std::vector<float> moved(const sounding_profile& profile, double lateness)
{
    const double taps = lateness / profile.step, whole = std::floor(taps);
    const auto share = static_cast<float>(taps - whole);
    const auto size = static_cast<std::ptrdiff_t>(profile.powers.size());
    const auto first = static_cast<std::ptrdiff_t>(whole);
    std::vector<float> powers(size, profile.noise());
    for (std::ptrdiff_t tap = std::max<std::ptrdiff_t>(0, -first);
         tap < std::min(size, size - first - 1); ++tap)
        powers[tap] =
            (1 - share) * profile.powers[first + tap] + share * profile.powers[first + tap + 1];
    return powers;
}

} // namespace

void flywheel::random_walk::observe(double measured, double measured_variance)
{
    const double error = measured - value;
    if (!std::isfinite(error + measured_variance))
        return;
    // More than chance would give is a jump.
    if (square(error) >
        em::squared_deviations(em::one_in::million) * (variance + measured_variance))
        variance = square(error);
    const double gain = variance > 0 ? variance / (variance + measured_variance) : 0;
    value += gain * error;
    variance *= 1 - gain;
}

flywheel::flywheel(const settings& given, const signal_place& first)
    : d_settings(given),
      d_start(first.start), d_cfo{ first.cfo, square(given.deviation.cfo) }, d_sfo{
          first.sfo, square(given.deviation.sfo)
      }
{
    d_settings.shape.harmless_shift = harmless_shift;
}

signal_place flywheel::place() const
{
    // What was measured up to a frame ago has wandered since.
    return { std::round(d_start),
             d_cfo.value,
             d_sfo.value,
             { std::hypot(std::sqrt(d_cfo.variance), d_settings.walk.cfo),
               std::hypot(std::sqrt(d_sfo.variance), d_settings.walk.sfo) } };
}

sample_range flywheel::range(double length) const
{
    const double margin = (d_settings.delay_span + d_settings.shape.guard_len) / 2;
    const double slack = reach_deviations * std::sqrt(d_sfo.variance) * length;
    return { std::llround(d_start - margin),
             std::llround(place().position(length) + margin + slack) +
                 kernels::interpolation_reach };
}

void flywheel::observe_cfo(double cfo, double deviation) { d_cfo.observe(cfo, square(deviation)); }

void flywheel::observe_sfo(double sfo, double deviation)
{
    const double before = d_sfo.value;
    d_sfo.observe(std::clamp(sfo, -wildest_sfo, wildest_sfo), square(deviation));
    d_cfo.value += d_settings.carrier * (d_sfo.value - before);
}

void flywheel::advance()
{
    d_start += d_settings.period / (1 + d_sfo.value);
    d_coasted += d_settings.period;
    d_since_placed += d_settings.period;
    d_cfo.variance += square(d_settings.walk.cfo);
    d_sfo.variance += square(d_settings.walk.sfo);
}

bool flywheel::follow(const stream_span& stream,
                      const std::vector<sounding>& soundings,
                      symbol_cutter& cutter)
{
    const auto listen = [&] {
        return channel_soundings(
            { stream, { d_start, d_cfo.value, d_sfo.value }, d_settings.shape, soundings, cutter },
            d_settings.delay_span, cutter);
    };
    const random_walk cfo_forecast = d_cfo, sfo_forecast = d_sfo;
    const double reach = reach_deviations * std::sqrt(d_sfo.variance) * d_coasted;
    channel_soundings heard = listen();
    std::optional<double> lateness = find_remembered(heard.profile(), reach);
    // Paths that have jumped mean lost samples or another signal. A search settles which, unless
    // the signal has already been let off a missing frame.
    const bool may_jump = d_memory.powers.empty() || d_coasted > 1.5 * d_settings.period;
    if (!lateness && !(may_jump && heard.profile().evidence() > em::one_in::ten_thousand))
        return false;

    for (int n_cuts = 1; correct_clocks(heard, soundings.front()) && n_cuts < most_cuts; ++n_cuts) {
        channel_soundings again = listen();
        if (again.profile().n_looks == 0)
            break;
        heard = std::move(again);
        // The same cells must not count twice.
        d_cfo.variance = cfo_forecast.variance;
        d_sfo.variance = sfo_forecast.variance;
        const double slide = (heard.place().sfo - sfo_forecast.value) * heard.mean_time();
        if (lateness)
            lateness = find_remembered(heard.profile(), reach + std::abs(slide));
    }

    // Windows that are cut for too fast a clock make the paths seem late.
    const auto slide_against = [&](double sfo) {
        return (heard.place().sfo - sfo) * heard.mean_time();
    };
    if (lateness && d_coasted > 0)
        observe_sfo(sfo_forecast.value -
                        (*lateness - slide_against(sfo_forecast.value)) / d_coasted,
                    std::hypot(profile_wander * heard.profile().resolution / d_coasted,
                               d_settings.walk.sfo));
    d_start += lateness.value_or(0) - slide_against(d_sfo.value);
    d_coasted = 0;
    remember(heard.profile(), lateness);
    place_windows(!lateness);
    return true;
}

bool flywheel::correct_clocks(channel_soundings& heard, const sounding& first)
{
    // In turns. A phase that is less sure may be a peak of the noise; a forecast that is, an alias.
    constexpr double useful_std = 0.08, unambiguous_std = 0.5 / reach_deviations;
    constexpr double clear_std = useful_std / 4;
    // In FFT lengths: over so short a gap, no alias is likelier than the forecast.
    constexpr double short_gap = 16;
    const signal_place& cut = heard.place();
    const std::vector<double> gaps = heard.gaps();
    for (const double gap : gaps) {
        const auto change_within = [&](double sfo_std) {
            return heard.change_over(gap, (cut.sfo - d_sfo.value) * gap,
                                     reach_deviations * sfo_std * gap);
        };
        sounding_change change = change_within(std::sqrt(d_sfo.variance));
        // A few lost samples pass for a clock error, from which the truth is then out of reach.
        if (!(change.turn_variance < square(clear_std)))
            if (const sounding_change far = change_within(d_settings.deviation.sfo);
                far.turn_variance < square(clear_std / 2))
                change = far;
        if (!(change.turn_variance < square(useful_std)))
            continue;
        observe_sfo(cut.sfo - change.slide / gap, std::sqrt(change.slide_variance) / gap);
        if ((gap == gaps.front() && gap < short_gap * d_settings.shape.fft_len) ||
            std::sqrt(d_cfo.variance) * gap < unambiguous_std) {
            const double surprise = std::remainder(change.turn - (d_cfo.value - cut.cfo) * gap, 1);
            d_cfo.observe(d_cfo.value + surprise / gap, change.turn_variance / square(gap));
        }
    }
    const double length = first.back().window - first.front().window + d_settings.shape.fft_len;
    return !gaps.empty() && (std::abs(d_sfo.value - cut.sfo) * gaps.back() >
                                 harmful_slide * heard.profile().resolution ||
                             std::abs(d_cfo.value - cut.cfo) * length > harmful_turn);
}

std::optional<double> flywheel::find_remembered(const sounding_profile& seen, double reach) const
{
    const int n_taps = size_of(seen.powers);
    if (n_taps == 0 || n_taps != size_of(d_memory.powers) || seen.step != d_memory.step)
        return std::nullopt;
    const double taps_per_cell = seen.resolution / seen.step;
    const int n_each_way = static_cast<int>(
        std::min(reach / seen.step + 2 * taps_per_cell, seen.n_cells * taps_per_cell / 2) + 1);
    const std::vector<float> paths = d_memory.paths();
    std::vector<float> matches(2 * n_each_way + 1);
    double total = 0, energy = 0, usual = 0;
    for (int tap = 0; tap < n_taps; ++tap) {
        if (paths[tap] == 0)
            continue;
        total += paths[tap];
        energy += square(paths[tap]);
        usual += paths[tap] * d_memory.powers[tap];
        const int from = tap - n_each_way;
        for (int at = std::max(0, -from); at < std::min(size_of(matches), n_taps - from); ++at)
            matches[at] += paths[tap] * seen.powers[from + at];
    }
    const auto [place, match] = highest_lobe(matches);
    const double n_looks = seen.looks_in(square(total) / energy);
    const double nats = em::one_in::ten_thousand + std::log(size_of(matches) / taps_per_cell);
    if (!(match / total * n_looks > em::most_by_chance(n_looks, nats)))
        return std::nullopt;
    // Noise moves a mean power P by sqrt(2 P / looks).
    const double chance = reach_deviations * std::sqrt(2 * usual * total * seen.noise() / n_looks);
    if (d_settings.may_pause && match < least_likeness * usual - chance)
        return std::nullopt;
    return (place - n_each_way) * seen.step;
}

void flywheel::remember(const sounding_profile& seen, std::optional<double> lateness)
{
    if (!lateness) {
        d_memory = seen;
        return;
    }
    const std::vector<float> newest = moved(seen, *lateness);
    for (std::size_t tap = 0; tap < newest.size(); ++tap)
        d_memory.powers[tap] += newest_share * (newest[tap] - d_memory.powers[tap]);
}

void flywheel::place_windows(bool must_move)
{
    // Cells that are too far apart cannot tell where in the guard the paths are.
    if (d_settings.delay_span < d_settings.shape.guard_len)
        return;
    // The placement asks ten times this of a path. One noisy antenna may give all the noise, so it
    // counts as a single look, whose peaks among thousands of delays reach fifteen times its mean.
    const float noise = 1.5f * d_memory.noise();
    const double step = d_memory.step;
    const auto guard = static_cast<int>(d_settings.shape.guard_len / step);
    const window_place best = window_placement(guard).place(
        { d_memory.powers, static_cast<int>(std::lround(d_memory.first_delay / step)), noise,
          d_memory.resolution / step });
    // Delays should hold still from frame to frame, so half the room before the paths may be used.
    if (!must_move && 4 * std::abs(best.start) <= std::max(4, guard - best.last_path))
        return;
    // The paths may have crept here, under a clock that fading has made seem surer than it is.
    if (!must_move && d_since_placed > 0)
        d_sfo.variance = std::max(d_sfo.variance, square(best.start * step / d_since_placed));
    d_since_placed = 0;
    d_start += best.start * step;
    d_memory.powers = moved(d_memory, best.start * step);
}

} // namespace gr::sparsechan
