// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/periodogram.h"

#include "estimator/clocks.h"
#include "kernels/path_math.h"

namespace gr::sparsechan {
namespace {

using kernels::path_math;
using kernels::row_math;

//! Offsets are tried this many times as closely as the head resolves them.
constexpr double oversampling = 4, least_duration = 4;
//! The delays that count: the strongest peaks of the symbols' profiles, down to a share of the
//! first.
constexpr int most_taps = 32;
constexpr float weakest_tap = 0.05f;
//! In noise powers: what a drift of the delays must add to a peak, as a steady clock is likelier.
constexpr float drift_cost = 2;
//! An alias reaches this share of the true peak at most, unless it is a rival.
constexpr float alias_share = 0.5f;

//! Each symbol's known cells, correlated with every delay.
struct delay_spectra {
    list<complex_row> rows; //!< Stacks, with a part for each link.
    int n_links = 1;
    list<double> times; //!< From the head's middle.
    float noise = 0;    //!< What a link's tap of their sum would hold if all were noise.
};

//! The periodogram over the rows of \p phasors, if the delays drift by \p drift taps an FFT length.
real_row
periodogram(const delay_spectra& spectra, const complex_matrix& phasors, int n_taps, double drift)
{
    const int n_symbols = size_of(spectra.rows), width = kernels::padded(n_taps);
    list<int> lags(n_symbols);
    real_row profile(n_taps, 0);
    for (int row = 0; row < n_symbols; ++row) {
        const int lag = lags[row] = static_cast<int>(std::lround(drift * spectra.times[row]));
        const real_row own = summed(row_math().powers(spectra.rows[row]), width, spectra.n_links);
        if (lag == 0)
            row_math().add(own, profile);
        else
            for (int tap = std::max(0, -lag); tap < n_taps - std::max(0, lag); ++tap)
                profile[tap] += own[tap + lag];
    }
    list<int> taps = row_math().find_peaks(profile, n_taps,
                                           weakest_tap * row_math().peak(profile.data(), n_taps));
    if (size_of(taps) > most_taps) {
        std::nth_element(taps.begin(), taps.begin() + most_taps, taps.end(),
                         [&](int a, int b) { return profile[a] > profile[b]; });
        taps.resize(most_taps);
    }

    real_row heights(phasors.width(), 0);
    list<gr_complex> values(n_symbols);
    for (const int tap : taps) {
        const auto of_link = [&](int link) {
            for (int row = 0; row < n_symbols; ++row)
                values[row] =
                    spectra.rows[row][link * width + std::clamp(tap + lags[row], 0, n_taps - 1)];
            return row_math().powers(path_math().combine(phasors, values));
        };
        real_row powers = of_link(0);
        for (int link = 1; link < spectra.n_links; ++link)
            row_math().add(of_link(link), powers);
        const float unit = 1 / spectra.noise, usual = static_cast<float>(spectra.n_links - 1);
        for (int point = 0; point < heights.width(); ++point)
            heights[point] += square(square(std::max(0.0f, powers[point] * unit - usual)));
    }
    // Squares favour few strong paths over the many weaker ones that a wrong offset makes of them.
    for (int point = 0; point < heights.width(); ++point)
        heights[point] = std::sqrt(std::sqrt(heights[point]));
    return heights;
}

list<offset_peak>
peaks_within(const frame& given, int head_length, offset_range range, const real_row& noise_weights)
{
    const list<int>& symbols = given.pilots.symbols;
    const delay_grid& grid = given.pilots.by_pilots.fine;
    const double start = given.cells.time(symbols.front());
    const double duration = given.cells.time(symbols[head_length - 1]) - start;
    const tuning tuned = rough_tuning(given, range.middle);
    delay_spectra spectra;
    spectra.rows.reserve(head_length);
    spectra.n_links = given.shape().links();
    const int width = given.carriers().width();
    for (int row = 0; row < head_length; ++row) {
        const complex_row matches = given.radios.air_matches(matched(
            given.cells[symbols[row]].known,
            row_math().weighted(given.received.cells(symbols[row], tuned), noise_weights), width));
        spectra.noise +=
            row_math().inner(matches, matches).real() / static_cast<float>(spectra.n_links);
        spectra.rows.push_back(
            each_part(matches, width, [&](const complex_row& own) { return grid.correlate(own); }));
        spectra.times.push_back(given.cells.time(symbols[row]) - start - duration / 2);
    }
    if (!(spectra.noise > 0))
        return {};

    // One point more at each end gives a peak there its neighbours.
    const double step = 1 / (oversampling * std::max(duration, least_duration));
    const int each_way = duration > 0 ? static_cast<int>(std::ceil(range.reach / step)) + 1 : 0,
              count = 2 * each_way + 1;
    const double lowest = range.middle - each_way * step;
    list<phase_ramp> phases(head_length);
    for (int row = 0; row < head_length; ++row)
        phases[row] = { -lowest * spectra.times[row], -step * spectra.times[row] };
    const complex_matrix phasors = path_math().steer(phases, count);

    // A fast clock makes the paths come earlier and earlier: by one tap over the head, at each
    // step.
    const double sfo_step = grid.step() / (given.carriers().fft_len * std::max(duration, 1e-9));
    constexpr double reach_deviations = 4;
    const double sfo_reach = std::min(largest_sfo, reach_deviations * given.known_clocks().sfo_std);
    const int n_steps = given.opt.track ? static_cast<int>(sfo_reach / sfo_step) : 0;
    real_row heights;
    float highest = 0;
    double sfo = 0;
    for (int index = -n_steps; index <= n_steps; ++index) {
        real_row own =
            periodogram(spectra, phasors, grid.count(), index == 0 ? 0 : -index / duration);
        const float height = row_math().peak(own.data(), count) - (index == 0 ? 0 : drift_cost);
        if (heights.empty() || height > highest) {
            heights = std::move(own);
            highest = height;
            sfo = index * sfo_step;
        }
    }

    list<offset_peak> peaks;
    for (const int point : row_math().find_peaks(heights, count, alias_share * highest)) {
        const auto [shift, height] =
            parabola_peak(heights[point - 1], heights[point], heights[point + 1]);
        peaks.push_back({ lowest + (point + static_cast<double>(shift)) * step, sfo, height });
    }
    if (peaks.empty() && (each_way == 0 || range.reach < 1 / duration))
        peaks.push_back({ range.middle, sfo, heights[each_way] });
    return peaks;
}

} // namespace

tuning rough_tuning(const frame& given, double cfo, double slack)
{
    const double whole = std::round(cfo);
    return { !given.view.time_domain && std::abs(cfo - whole) < slack ? whole : cfo };
}

list<offset_peak> find_offset_peaks(const frame& given,
                                    int head_length,
                                    offset_range range,
                                    const real_row& noise_weights)
{
    list<offset_peak> peaks = peaks_within(given, head_length, range, noise_weights);
    if (head_length > 1 || peaks.empty() || peaks.front().height > clear_height)
        return peaks;
    // One symbol has no periodogram. Its paths stand out best where it leaks least, but where
    // none is clear, chance sets the heights, and only fits can tell.
    for (const double side : { -range.reach, range.reach })
        for (const offset_peak& other :
             peaks_within(given, 1, { range.middle + side, 0 }, noise_weights))
            peaks.push_back(other);
    return peaks;
}

} // namespace gr::sparsechan
