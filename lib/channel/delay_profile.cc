// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/delay_profile.h"

#include "kernels/row_math.h"
#include "kernels/stacks.h"

#include <cmath>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! With two taps in a resolution cell, a parabola places a peak to a hundredth of one.
constexpr double fine_oversampling = 2;
//! Fewer taps are cheaper, but need a wider margin to stand for paths between them.
constexpr double coarse_oversampling = 1.5, close_oversampling = 2.5;

} // namespace

delay_grid::delay_grid(const band& carriers, delay_window window, int size, fft_plans& plans)
    : d_band(carriers), d_size(size), d_plans(&plans)
{
    d_first = static_cast<int>(std::lround(window.earliest / step())) - 1;
    d_count = std::min(size, static_cast<int>(std::lround(window.latest / step())) + 2 - d_first);
}

delay_grid delay_grid::oversampled(const band& carriers,
                                   delay_window window,
                                   double oversampling,
                                   fft_plans& plans)
{
    return { carriers, window, fft_plans::fast_size(oversampling * carriers.count), plans };
}

complex_row delay_grid::lags(const real_row& weight) const
{
    complex_row weights = complex_row::zeros(weight.width());
    std::copy_n(weight.data(), weight.width(), weights.data());
    return transform(d_plans->forward(d_size), weights, { d_size, d_band.origin(), d_band.count },
                     { d_size, 0, d_count });
}

complex_row delay_grid::correlate(const complex_row& row) const
{
    return transform(d_plans->inverse(d_size), row, { d_size, d_band.origin(), d_band.count },
                     { d_size, d_first, d_count });
}

complex_row delay_grid::respond(const complex_row& taps) const
{
    return transform(d_plans->forward(d_size), taps, { d_size, d_first, d_count },
                     { d_size, d_band.origin(), d_band.count });
}

real_row delay_grid::profile(const complex_row& row) const
{
    return row_math().powers(correlate(row));
}

real_row delay_grid::tapered_profile(const complex_row& responses) const
{
    const real_row taper = band_taper(d_band);
    const auto of_part = [&](const complex_row& own) {
        return profile(row_math().weighted(own, taper));
    };
    return summed(each_part(responses, d_band.width(), of_part), kernels::padded(d_count),
                  responses.width() / d_band.width());
}

list<delay_peak> delay_grid::peaks(const real_row& profile, float least) const
{
    // A peak midway between two taps shows only this share of its power on them.
    constexpr float scalloping = 0.75f;
    list<delay_peak> found;
    found.reserve(kernels::row_block);
    for (const int tap : row_math().find_peaks(profile, d_count, scalloping * least)) {
        const auto [shift, height] = parabola_peak(
            std::sqrt(profile[tap - 1]), std::sqrt(profile[tap]), std::sqrt(profile[tap + 1]));
        if (square(height) > least)
            found.push_back({ delay(tap) + shift * step(), square(height) });
    }
    std::sort(found.begin(), found.end(),
              [](const delay_peak& a, const delay_peak& b) { return a.power > b.power; });
    return found;
}

delay_search::delay_search(const band& carriers, delay_window within, fft_plans& ffts)
    : window(within), usual(within), log_cells(std::log(1 + within.span() / carriers.resolution())),
      plans(&ffts)
{
    fine = delay_grid(carriers, window, fft_plans::power_of_two(fine_oversampling * carriers.count),
                      ffts);
    // A path at the window's edge needs taps beyond it.
    const double margin = carriers.resolution();
    const delay_window wider{ window.earliest - margin, window.latest + margin };
    coarse = delay_grid::oversampled(carriers, wider, coarse_oversampling, ffts);
    close = delay_grid::oversampled(carriers, wider, close_oversampling, ffts);
}

list<delay_peak> aliases_of(const list<real_row>& weights, const band& carriers, fft_plans& plans)
{
    constexpr float least_share = 0.1f;
    const double resolution = carriers.resolution();
    const delay_grid grid =
        delay_search(carriers, { 2 * resolution, carriers.fft_len / 2.0 + resolution }, plans).fine;
    real_row profile(grid.count(), 0);
    float own = 0;
    for (const real_row& weight : weights) {
        complex_row row = complex_row::zeros(carriers.count);
        std::copy_n(weight.data(), row.width(), row.data());
        row_math().add(grid.profile(row), profile);
        own += square(row_math().total(weight));
    }
    list<delay_peak> aliases = grid.peaks(profile, least_share * own);
    for (delay_peak& alias : aliases)
        alias.power /= own;
    return aliases;
}

std::pair<float, float> parabola_peak(float before, float middle, float after)
{
    const float curvature = 2 * middle - before - after;
    const float shift =
        curvature > 0 ? std::clamp((after - before) / (2 * curvature), -0.5f, 0.5f) : 0;
    return { shift, middle + (after - before) * shift / 4 };
}

real_row band_taper(const band& carriers)
{
    complex_row turns = complex_row::zeros(carriers.count);
    row_math().add_tone(1, carriers.ramp(0, 1.0 / (carriers.count + 1)), turns);
    real_row taper(carriers.count, 0);
    for (int index = 0; index < carriers.count; ++index)
        taper[index] = (1 + turns[index].real()) / 2;
    return taper;
}

} // namespace gr::sparsechan
