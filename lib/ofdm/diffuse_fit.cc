// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/diffuse_fit.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::row_math;

//! Above this many taps, conjugate gradients on FFTs are cheaper than elimination.
constexpr int most_direct_taps = 112;

} // namespace

diffuse_fit::result diffuse_fit::fit(const carrier_statistics& seen,
                                     const float* match,
                                     delay_window extent,
                                     double noise_var,
                                     double other_freedom)
{
    const int width = seen.band.width();
    d_seen = &seen;
    d_match = match;
    d_noise_var = static_cast<float>(noise_var);
    d_rows.assign(4, 2 * width, 0);
    lay_out_taps(extent);

    // The taps' Gram matrix is Toeplitz, and its entries are the transform of the weights.
    std::copy_n(seen.weight, width, d_rows[2]);
    const gr_complex* gram = d_transform.correlate(d_rows[2]);
    d_gram.assign(gram, gram + n_taps());
    d_total_weight = gram[0].real();

    result fitted;
    update_residual(fitted);
    start_variances(d_pull.data());
    // The first variances are close enough, unless the noise was far off or much is left over.
    for (int round = 0; round < 6; ++round) {
        if (n_taps() <= most_direct_taps)
            solve_directly(fitted);
        else
            solve_iteratively(fitted);
        update_residual(fitted);
        fitted.freedom = std::accumulate(d_shares.begin(), d_shares.end(), 0.0);
        fitted.noise_var = seen.noise_var_given(fitted.misfit, fitted.freedom + other_freedom);
        const bool needs_learning =
            n_taps() > 48 || fitted.misfit > 1.5 * seen.n_carriers * fitted.noise_var;
        if (fitted.noise_var > 0.7 * d_noise_var && (round > 1 || !needs_learning))
            break;
        d_noise_var = static_cast<float>(fitted.noise_var);
        learn_variances();
    }
    for (int tap = 0; tap < n_taps(); ++tap)
        fitted.complexity += std::norm(d_taps[tap]) / d_variances[tap];
    return fitted;
}

void diffuse_fit::lay_out_taps(delay_window extent)
{
    const double resolution = d_seen->band.resolution(), step = d_transform.step();
    const double margin = resolution;
    d_density = static_cast<float>(step / resolution);
    d_first_tap = static_cast<int>(std::ceil((extent.earliest - margin) / step));
    const int count =
        std::min(static_cast<int>(std::floor((extent.latest + margin) / step)) + 1 - d_first_tap,
                 d_transform.size());
    d_taps.assign(count, 0);
    d_taper.resize(count);
    for (int tap = 0; tap < count; ++tap) {
        const double delay = (d_first_tap + tap) * step;
        const double outside = std::max({ 0.0, extent.earliest - delay, delay - extent.latest });
        d_taper[tap] = outside > 0 ? static_cast<float>(std::exp(-13.0 * outside / resolution)) : 1;
    }
    d_variances.resize(count);
    d_shares.resize(count);
    d_powers.resize(count);
}

//! A periodogram, which is the taps' variance seen through the resolution.
void diffuse_fit::start_variances(const gr_complex* correlation)
{
    for (int tap = 0; tap < n_taps(); ++tap) {
        d_powers[tap] = std::norm(correlation[tap]) * d_density / (d_total_weight * d_total_weight);
        d_shares[tap] = 1;
    }
    smooth(d_powers);
    smooth(d_shares);
    for (int tap = 0; tap < n_taps(); ++tap)
        d_variances[tap] =
            d_taper[tap] * (d_powers[tap] / d_shares[tap] + 1e-3f * d_noise_var / d_total_weight);
}

//! MacKay's update of a variance, pooled over neighbouring taps.
void diffuse_fit::learn_variances()
{
    for (int tap = 0; tap < n_taps(); ++tap)
        d_powers[tap] = std::norm(d_taps[tap]) / d_taper[tap];
    smooth(d_powers);
    smooth(d_shares);
    for (int tap = 0; tap < n_taps(); ++tap)
        d_variances[tap] = d_taper[tap] * (d_powers[tap] / std::max(d_shares[tap], 1e-6f) +
                                           1e-3f * d_noise_var / d_total_weight);
}

//! With a triangle a few resolutions wide; it is not normalised.
void diffuse_fit::smooth(std::vector<float>& values)
{
    const auto reach = static_cast<int>(1.8f / d_density);
    d_scratch = values;
    for (int apart = 1; apart <= std::min(reach, n_taps() - 1); ++apart) {
        const float share = 1 - static_cast<float>(apart) / static_cast<float>(reach + 1);
        for (int tap = apart; tap < n_taps(); ++tap)
            values[tap] += share * d_scratch[tap - apart];
        for (int tap = apart; tap < n_taps(); ++tap)
            values[tap - apart] += share * d_scratch[tap];
    }
}

void diffuse_fit::solve_directly(result& fitted)
{
    const int count = n_taps();
    const float least_pivot = 2e-6f * d_total_weight;
    d_system.reset(count, count + 1);
    for (int row = 0; row < count; ++row) {
        for (int column = 0; column < row; ++column) {
            d_system.set(row, column, d_gram[row - column]);
            d_system.set(column, row, std::conj(d_gram[row - column]));
        }
        const float precision = d_noise_var / d_variances[row];
        d_system.real(row, row) = d_total_weight + precision + least_pivot;
        d_system.set(row, count, d_pull[row] - precision * d_taps[row]);
    }
    d_scratch.resize(count);
    kernels::path_math().sweep(d_system, count, least_pivot, d_scratch.data());

    fitted.complexity = 0;
    for (int tap = 0; tap < count; ++tap) {
        const float precision = d_noise_var / d_variances[tap];
        d_taps[tap] += d_system(tap, count);
        d_shares[tap] =
            std::clamp(1 - (precision + least_pivot) * d_system.real(tap, tap), 0.0f, 1.0f);
        fitted.complexity += std::log(d_scratch[tap] / precision);
    }
}

void diffuse_fit::solve_iteratively(result& fitted)
{
    // Over a long run of taps, each resolution cell acts as one independent coefficient.
    const int count = n_taps(), width = d_seen->band.width();
    std::vector<float>& conditioner = d_scratch;
    conditioner.resize(count);
    fitted.complexity = 0;
    for (int tap = 0; tap < count; ++tap) {
        const float precision = d_noise_var / d_variances[tap];
        const float cell_snr = d_total_weight / (d_density * precision);
        d_shares[tap] = d_density * cell_snr / (1 + cell_snr);
        fitted.complexity += d_density * std::log1p(cell_snr);
        conditioner[tap] = 1 / (d_total_weight / d_density + precision);
        d_pull[tap] -= precision * d_taps[tap];
    }

    d_direction.assign(count, 0);
    d_product.resize(count);
    double last_progress = HUGE_VAL;
    for (int round = 0; round < 60; ++round) {
        double progress = 0, curvature = 0;
        for (int tap = 0; tap < count; ++tap)
            progress += std::norm(d_pull[tap]) * conditioner[tap];
        if (progress < 0.02 * d_noise_var)
            break;
        const auto kept = static_cast<float>(progress / std::exchange(last_progress, progress));
        for (int tap = 0; tap < count; ++tap)
            d_direction[tap] = d_pull[tap] * conditioner[tap] + kept * d_direction[tap];
        respond(d_direction, d_rows[2]);
        std::fill_n(d_rows[3], 2 * width, 0);
        row_math().add_weighted(d_rows[3], d_rows[2], d_seen->weight, width, d_rows[3]);
        const gr_complex* correlation = d_transform.correlate(d_rows[3]);
        for (int tap = 0; tap < count; ++tap) {
            d_product[tap] = correlation[d_transform.place(d_first_tap + tap)] +
                             d_noise_var / d_variances[tap] * d_direction[tap];
            curvature += (std::conj(d_direction[tap]) * d_product[tap]).real();
        }
        if (!(curvature > 0))
            break;
        const auto length = static_cast<float>(progress / curvature);
        for (int tap = 0; tap < count; ++tap) {
            d_taps[tap] += length * d_direction[tap];
            d_pull[tap] -= length * d_product[tap];
        }
    }
}

void diffuse_fit::respond(const std::vector<gr_complex>& taps, float* row)
{
    gr_complex* all_taps = d_transform.cleared_taps();
    for (int tap = 0; tap < n_taps(); ++tap)
        all_taps[d_transform.place(d_first_tap + tap)] = taps[tap];
    d_transform.respond(row);
}

void diffuse_fit::update_residual(result& fitted)
{
    respond(d_taps, d_rows[0]);
    fitted.misfit =
        row_math().misfit(d_match, d_seen->weight, d_rows[0], d_seen->band.width(), d_rows[1]);
    const gr_complex* correlation = d_transform.correlate(d_rows[1]);
    d_pull.resize(n_taps());
    for (int tap = 0; tap < n_taps(); ++tap)
        d_pull[tap] = correlation[d_transform.place(d_first_tap + tap)];
}

} // namespace gr::sparsechan::ofdm
