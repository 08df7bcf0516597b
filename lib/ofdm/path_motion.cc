// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/path_motion.h"

#include <numeric>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::row_math;

//! `fixed` is the part of the starting response that no shape holds.
enum row { fixed, level, rate, now, n_rows };

//! The gains of the filter that first follows the shapes: quick, at the price of some noise.
const double level_gain = 0.8, rate_gain = 0.4;
const double cells_per_shape = 10.0;
constexpr int longest_segment = 8;

} // namespace

void path_motion::start(const float* response, const std::vector<double>& delays, double n_cells)
{
    const band& carriers = d_map.carriers();
    const int width = carriers.width(), n_symbols = d_map.n_symbols();
    d_basis.build(carriers, d_map.is_used(), delays);
    d_rows.resize(n_rows, 2 * width);
    d_power = row_math().energy(response, d_map.is_used(), width) / carriers.count;
    d_start.resize(d_basis.size());
    d_values.resize(d_basis.size());
    std::copy_n(response, 2 * width, d_rows[fixed]);
    d_basis.remove(d_rows[fixed], d_basis.size(), d_start.data());
    d_start_slope = d_basis.find_drift(d_start.data()).slope;

    const double wanted = std::round(cells_per_shape * d_basis.size() * n_symbols / n_cells);
    d_segment_length =
        static_cast<int>(std::clamp<double>(wanted, 1, std::min(longest_segment, n_symbols / 2)));
    d_times.clear();
    for (int first = 0; first < n_symbols; first += d_segment_length)
        d_times.push_back(
            (d_map.time(first) + d_map.time(std::min(first + d_segment_length, n_symbols) - 1)) /
            2);
    d_states.assign(d_times.size() * d_basis.size(), {});
    for (int shape = 0; shape < d_basis.size(); ++shape)
        state(0, shape).level = d_start[shape];
    d_sums.resize(n_segments(), 3 * width);
    d_is_causal = true;
    d_n_seen = 0;
    d_expanded = -1;
}

const float* path_motion::response_at(int segment, double time)
{
    const int length = 2 * d_map.carriers().width();
    if (segment != d_expanded) {
        for (const row part : { level, rate }) {
            for (int shape = 0; shape < d_basis.size(); ++shape)
                d_values[shape] =
                    part == level ? state(segment, shape).level : state(segment, shape).rate;
            d_basis.combine(d_values.data(), d_basis.size(), d_rows[part]);
        }
        row_math().add_scaled(d_rows[level], d_rows[fixed], 1, length, d_rows[level]);
        d_expanded = segment;
    }
    row_math().add_scaled(d_rows[level], d_rows[rate], static_cast<float>(time - d_times[segment]),
                          length, d_rows[now]);
    return d_rows[now];
}

measurement path_motion::observe(int segment, const float* gradient, const float* weight)
{
    const int width = d_map.carriers().width();
    std::copy_n(gradient, 2 * width, d_sums[segment]);
    std::copy_n(weight, width, d_sums[segment] + 2 * width);
    if (d_is_causal && segment + 1 < n_segments()) {
        // The first error is that of the starting response, and no sign of a rate.
        const bool has_cells = measure(segment) > 0;
        const double elapsed = d_times[segment + 1] - d_times[segment];
        const double to_level = d_n_seen == 0 ? 1 : level_gain;
        const double to_rate = d_n_seen == 0 ? 0
                                             : (d_n_seen == 1 ? level_gain : rate_gain) /
                                                   (d_times[segment] - d_last_seen);
        for (int shape = 0; shape < d_basis.size(); ++shape) {
            const std::complex<double> error = d_values[shape];
            const coefficient own = state(segment, shape);
            state(segment + 1, shape) =
                coefficient{ own.level + error * to_level, own.rate + error * to_rate }.after(
                    elapsed);
        }
        d_n_seen += has_cells;
        d_last_seen = has_cells ? d_times[segment] : d_last_seen;
    }

    for (int shape = 0; shape < d_basis.size(); ++shape)
        d_values[shape] = state(segment, shape).level;
    const motion_basis::drift found = d_basis.find_drift(d_values.data());
    return { found.slope - d_start_slope, 2 * found.energy * row_math().total(weight, width) };
}

//! Leaves the errors of a segment's coefficients in `d_values`, and returns their weight.
float path_motion::measure(int segment)
{
    const float* gradient = d_sums[segment];
    const float weight =
        d_basis.solve(gradient, gradient + 2 * d_map.carriers().width(), d_values.data());

    // A turn of the whole response is the phase track's to follow: it belongs to the offset.
    double turn = 0, power = 1e-30;
    for (int shape = 0; shape < d_basis.size(); ++shape) {
        turn +=
            (std::conj(state(segment, shape).level) * std::complex<double>(d_values[shape])).imag();
        power += std::norm(state(segment, shape).level);
    }
    for (int shape = 0; shape < d_basis.size(); ++shape)
        d_values[shape] -=
            gr_complex(state(segment, shape).level * std::complex<double>(0, turn / power));
    return weight;
}

path_motion::result path_motion::fit(const phase_track& track, double noise_var)
{
    const int width = d_map.carriers().width(), n_shapes = d_basis.size();
    d_series.resize(d_states.size());
    d_weights.resize(n_segments());
    for (int segment = 0; segment < n_segments(); ++segment) {
        // What the phase track has just taken over is taken out of the coefficients.
        const int first = segment * d_segment_length;
        const auto change =
            track.mean_change(first, std::min(first + d_segment_length, d_map.n_symbols()));
        response_at(segment, d_times[segment]);
        row_math().turn(track.as_ramp({ -change.phase, -change.slope }), width, d_rows[now]);
        d_basis.remove(d_rows[now], n_shapes, d_values.data());
        for (int shape = 0; shape < n_shapes; ++shape)
            state(segment, shape).level = d_values[shape];

        d_weights[segment] = measure(segment) / noise_var;
        for (int shape = 0; shape < n_shapes; ++shape)
            d_series[static_cast<std::size_t>(shape) * n_segments() + segment] =
                state(segment, shape).level + std::complex<double>(d_values[shape]);
    }

    design_smoothers();
    result fitted{ 0, 0 };
    d_smoothed.resize(n_segments());
    for (int shape = 0; shape < n_shapes; ++shape) {
        const auto* values = &d_series[static_cast<std::size_t>(shape) * n_segments()];
        const coefficient start{ d_start[shape], 0 };
        std::size_t best = 0;
        double least = HUGE_VAL;
        for (std::size_t kind = 0; kind < d_freedoms.size(); ++kind) {
            const double cost = d_smoothers[kind].cost(values, start);
            if (cost < least) {
                least = cost;
                best = kind;
            }
        }
        d_smoothers[best].smooth(values, start, d_smoothed.data());
        fitted.freedom += d_freedoms[best];
        for (int segment = 0; segment < n_segments(); ++segment) {
            coefficient& own = state(segment, shape);
            fitted.removed_error +=
                std::norm(d_smoothed[segment].level - own.level) * d_weights[segment] * noise_var;
            own = d_smoothed[segment];
        }
    }
    d_is_causal = false;
    d_expanded = -1;
    return fitted;
}

//! From a coefficient that stays as it is, through one that moves in a line, to ever quicker ones.
void path_motion::design_smoothers()
{
    const double count = n_segments();
    const double usual_weight = std::accumulate(d_weights.begin(), d_weights.end(), 1e-30) / count;
    const double spacing = (d_times.back() + d_times.front()) / count;
    d_freedoms = { 1, 2 };
    while (d_freedoms.back() < count / 2)
        d_freedoms.push_back(2 * d_freedoms.back());
    d_smoothers.resize(std::max(d_smoothers.size(), d_freedoms.size()));
    for (std::size_t kind = 0; kind < d_freedoms.size(); ++kind) {
        // A cubic smoothing spline has about n (walk weight spacing^3)^(1/4) / sqrt(8) freedoms.
        const double speed = d_freedoms[kind] / count;
        const double walk = 64 * std::pow(speed, 4) / (usual_weight * std::pow(spacing, 3));
        const double level_variance = 10 / usual_weight + (kind == 0 ? 0 : d_power / 100);
        const double rate_variance = kind == 0 ? 0 : d_power * std::pow(speed / spacing, 2) / 10;
        d_smoothers[kind].design(d_times.data(), d_weights, { level_variance, 0, rate_variance },
                                 { 0, kind < 2 ? 0 : walk });
    }
}

bool path_motion::find_missing_paths(delay_window window,
                                     double noise_var,
                                     std::vector<double>& delays)
{
    if (d_basis.is_full())
        return false;
    const int width = d_map.carriers().width();
    const auto [first, last] = d_transform.taps_in(window);
    d_profile.assign(last + 1 - first, 0);
    double n_seen = 0, n_carriers = 0;
    for (int segment = 0; segment < n_segments(); ++segment) {
        const float *gradient = d_sums[segment], *weight = gradient + 2 * width;
        const float total = d_basis.solve(gradient, weight, d_values.data());
        if (total == 0)
            continue;
        d_basis.combine(d_values.data(), d_basis.size(), d_rows[now]);
        row_math().misfit(gradient, weight, d_rows[now], width, d_rows[now]);
        const gr_complex* correlation = d_transform.correlate(d_rows[now]);
        for (int tap = first; tap <= last; ++tap)
            d_profile[tap - first] += std::norm(correlation[d_transform.place(tap)]) / total;
        n_seen += 1;
        n_carriers += row_math().count_positive(weight, width);
    }

    // A path is worth a new start when it is certain, and adds a few percent to the noise.
    const double needed = noise_var * (n_seen + std::max(5 * std::sqrt(n_seen) + 6,
                                                         0.03 * n_carriers * d_segment_length));
    const float highest = *std::max_element(d_profile.begin(), d_profile.end());
    const std::size_t count_before = delays.size();
    for (std::size_t at = 1; at + 1 < d_profile.size(); ++at)
        if (d_profile[at] > std::max(needed, 0.4 * highest) && d_profile[at] > d_profile[at - 1] &&
            d_profile[at] >= d_profile[at + 1])
            delays.push_back(d_transform.step() *
                             (first + static_cast<double>(at) +
                              parabola_peak(d_profile[at - 1], d_profile[at], d_profile[at + 1])));
    return delays.size() > count_before;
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
