// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/path_motion.h"

#include <numeric>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::row_math;

enum row { base, level, rate, now, n_rows };

//! Taps reach this many resolutions beyond a path, so that they can shape the band's edges.
const double margin = 3.0;
//! The gains of the filter that first follows the taps: quick, at the price of some noise.
const double level_gain = 0.8, rate_gain = 0.35;

} // namespace

void path_motion::start(const float* response,
                        const std::vector<delay_window>& delays,
                        int segment_length)
{
    const band& carriers = d_map.carriers();
    const int width = carriers.width();
    d_rows.resize(n_rows, 2 * width);
    std::copy_n(response, 2 * width, d_rows[base]);
    d_power = row_math().energy(response, d_map.is_used(), width) / carriers.count;

    d_places.clear();
    const double reach = margin * carriers.resolution(), step = d_transform.step();
    for (const delay_window& around : delays)
        for (auto tap = static_cast<int>(std::ceil((around.earliest - reach) / step));
             tap * step <= around.latest + reach; ++tap)
            d_places.push_back(d_transform.place(tap));
    std::sort(d_places.begin(), d_places.end());
    d_places.erase(std::unique(d_places.begin(), d_places.end()), d_places.end());

    d_segment_length = segment_length;
    d_times.clear();
    for (int first = 0; first < d_map.n_symbols(); first += segment_length) {
        const int end = std::min(first + segment_length, d_map.n_symbols());
        d_times.push_back((d_map.time(first) + d_map.time(end - 1)) / 2);
    }
    d_states.assign(d_times.size() * d_places.size(), {});
    d_sums.resize(n_segments(), 3 * width);
    d_is_causal = true;
    d_expanded = -1;
}

const float* path_motion::response_at(int segment, double time)
{
    const int length = 2 * d_map.carriers().width();
    if (segment != d_expanded) {
        for (const row part : { level, rate }) {
            gr_complex* taps = d_transform.cleared_taps();
            for (std::size_t tap = 0; tap < d_places.size(); ++tap)
                taps[d_places[tap]] =
                    part == level ? state(segment, tap).level : state(segment, tap).rate;
            d_transform.respond(d_rows[part]);
        }
        row_math().add_scaled(d_rows[level], d_rows[base], 1, length, d_rows[level]);
        d_expanded = segment;
    }
    row_math().add_scaled(d_rows[level], d_rows[rate], static_cast<float>(time - d_times[segment]),
                          length, d_rows[now]);
    return d_rows[now];
}

void path_motion::observe(int segment, const float* gradient, const float* weight)
{
    const int width = d_map.carriers().width();
    std::copy_n(gradient, 2 * width, d_sums[segment]);
    std::copy_n(weight, width, d_sums[segment] + 2 * width);
    if (!d_is_causal || segment + 1 == n_segments())
        return;
    measure(gradient, weight);
    const double elapsed = d_times[segment + 1] - d_times[segment];
    for (std::size_t tap = 0; tap < d_places.size(); ++tap) {
        tap_line corrected = state(segment, tap);
        // The first error is that of the starting response, and no sign of a rate.
        corrected.level += d_errors[tap] * (segment == 0 ? 1 : level_gain);
        corrected.rate += d_errors[tap] * ((segment == 0   ? 0
                                            : segment == 1 ? level_gain
                                                           : rate_gain) /
                                           elapsed);
        state(segment + 1, tap) = corrected.after(elapsed);
    }
}

//! A gradient step, as long as is safe: no eigenvalue of the taps' Gram matrix is much above
//! `stiffness`.
double path_motion::measure(const float* gradient, const float* weight)
{
    const band& carriers = d_map.carriers();
    d_errors.assign(d_places.size(), 0);
    const double total = row_math().total(weight, carriers.width());
    if (!(total > 0))
        return 0;
    const double usual = std::inner_product(weight, weight + carriers.count, weight, 0.0f) / total;
    const double filled =
        static_cast<double>(row_math().count_positive(weight, carriers.width())) / carriers.count;
    const double stiffness =
        usual * std::max(filled * d_transform.size(), static_cast<double>(d_places.size()));
    const gr_complex* correlation = d_transform.correlate(gradient);
    for (std::size_t tap = 0; tap < d_places.size(); ++tap)
        d_errors[tap] = std::complex<double>(correlation[d_places[tap]]) / stiffness;
    return stiffness * stiffness / total;
}

path_motion::result path_motion::fit(const phase_track& track, double noise_var)
{
    const int width = d_map.carriers().width();
    d_series.resize(d_states.size());
    d_weights.resize(n_segments());
    for (int segment = 0; segment < n_segments(); ++segment) {
        // What the phase track has just corrected must not be corrected again.
        const int first = segment * d_segment_length;
        const auto change =
            track.mean_change(first, std::min(first + d_segment_length, d_map.n_symbols()));
        float *gradient = d_sums[segment], *weight = gradient + 2 * width;
        const float* response = response_at(segment, d_times[segment]);
        row_math().add_weighted(gradient, response, weight, width, gradient);
        row_math().turn(track.as_ramp({ -change.phase, -change.slope }), width, gradient);
        row_math().misfit(gradient, weight, response, width, gradient);

        d_weights[segment] = measure(gradient, weight) / noise_var;
        for (std::size_t tap = 0; tap < d_places.size(); ++tap)
            d_series[tap * n_segments() + segment] = state(segment, tap).level + d_errors[tap];
    }
    result fitted{ 0, 0 };
    smooth_taps(noise_var, fitted);
    d_is_causal = false;
    d_expanded = -1;
    return fitted;
}

void path_motion::smooth_taps(double noise_var, result& fitted)
{
    // From a tap that stays as it is, through one that moves in a line, to ever quicker ones.
    const double count = n_segments();
    const double usual_weight = std::accumulate(d_weights.begin(), d_weights.end(), 1e-30) / count;
    const double spacing = (d_times.back() + d_times.front()) / count;
    std::vector<double> freedoms{ 1, 2 };
    while (freedoms.back() < count / 2)
        freedoms.push_back(2 * freedoms.back());
    d_smoothers.resize(std::max(d_smoothers.size(), freedoms.size()));
    for (std::size_t kind = 0; kind < freedoms.size(); ++kind) {
        // A cubic smoothing spline has about n / (2 sqrt 2) (walk weight spacing^3)^(1/4) freedoms.
        const double walk =
            std::pow(2.83 * freedoms[kind] / count, 4) / (usual_weight * std::pow(spacing, 3));
        const double level_variance = kind == 0 ? 10 / usual_weight : d_power / 10;
        const double rate_variance =
            kind == 0 ? 0 : level_variance * std::pow(freedoms[kind] / (count * spacing), 2);
        d_smoothers[kind].design(d_times.data(), d_weights, { level_variance, 0, rate_variance },
                                 { 0, kind < 2 ? 0 : walk });
    }

    // Neighbouring taps share one resolution cell, and with it their error and their freedom.
    const double density = d_transform.step() / d_map.carriers().resolution();
    d_smoothed.resize(n_segments());
    for (std::size_t tap = 0; tap < d_places.size(); ++tap) {
        const auto* values = &d_series[tap * n_segments()];
        std::size_t best = 0;
        double least = HUGE_VAL;
        for (std::size_t kind = 0; kind < freedoms.size(); ++kind) {
            const double cost = d_smoothers[kind].cost(values, tap_line{});
            if (cost < least) {
                least = cost;
                best = kind;
            }
        }
        d_smoothers[best].smooth(values, tap_line{}, d_smoothed.data());
        fitted.freedom += freedoms[best] * density;
        for (int segment = 0; segment < n_segments(); ++segment) {
            fitted.removed_error +=
                std::norm(d_smoothed[segment].level - state(segment, tap).level) *
                d_weights[segment] * noise_var * density;
            state(segment, tap) = d_smoothed[segment];
        }
    }
}

void path_motion::early_weight(int n_symbols, float* weight) const
{
    const int width = d_map.carriers().width();
    std::fill_n(weight, width, 0);
    for (int segment = 0; segment < n_segments() && segment * d_segment_length < n_symbols;
         ++segment)
        row_math().add_scaled(weight, d_sums[segment] + 2 * width, 1, width, weight);
}

} // namespace gr::sparsechan::ofdm
