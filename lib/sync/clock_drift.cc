// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/clock_drift.h"

#include "kernels/sample_sums.h"
#include "sync/preamble.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! The window need not be placed more finely than this share of the prefix.
constexpr int bins_per_prefix = 16;
//! A drift of fewer bins over the whole frame is within the room that the window has.
constexpr double least_bins = 2;
//! At the fastest drift a segment smears the prefix by at most half its length.
constexpr int least_segments = 8, most_smear = bins_per_prefix / 2;
//! More symbols than this add nothing to a segment's picture but cost.
constexpr int most_symbols_per_segment = 48;
//! How many standard deviations of the noise's energy a drift must gain over none.
constexpr float significance = 4;

} // namespace

drift_meter::drift_meter(const frame_format& format) : d_format(format)
{
    const int cp_len = shortest_prefix(format);
    d_bin_len = std::max(1, cp_len / bins_per_prefix);
    d_n_bins = (format.fft_len() + cp_len) / d_bin_len;
}

clock_drift drift_meter::measure(const gr_complex* frame, int n_symbols, float scale)
{
    // The products of a symbol reach into the next one.
    const int n_folded = n_symbols - 1;
    const auto length = static_cast<double>(d_format.symbol_start(n_symbols));
    const double most_bins = max_rate * length / d_bin_len;
    const int n_segments = std::max(least_segments, static_cast<int>(most_bins / most_smear));
    if (most_bins < least_bins || n_folded < n_segments)
        return {};

    d_segments.resize(n_segments);
    for (std::int64_t index = 0; index < n_segments; ++index) {
        const auto first = static_cast<int>(index * n_folded / n_segments);
        const auto end = static_cast<int>((index + 1) * n_folded / n_segments);
        fold(frame, first, std::min(end, first + most_symbols_per_segment), scale,
             d_segments[index]);
    }

    const float still = align(0);
    double best_rate = 0;
    float best = still;
    for (int bins = -static_cast<int>(most_bins); bins <= most_bins; ++bins) {
        const double rate = bins * d_bin_len / length;
        if (const float energy = align(rate); energy > best) {
            best = energy;
            best_rate = rate;
        }
    }
    if (best_rate == 0)
        return {};

    // Most bins lie outside the prefix, and there neighbours differ only by noise.
    align(best_rate);
    d_powers.resize(d_n_bins - 1);
    gr_complex turn;
    for (int bin = 0; bin + 1 < d_n_bins; ++bin) {
        d_powers[bin] = std::norm(d_sum[bin + 1] - d_sum[bin]) / 2;
        turn += std::norm(d_sum[bin]) * d_sum[bin];
    }
    const float noise_var = kernels::median(d_powers.data(), d_n_bins - 1) / std::log(2.0f);
    if (best - still <= significance * noise_var * std::sqrt(2.0f * static_cast<float>(d_n_bins)))
        return {};
    return { best_rate, turn / std::abs(turn) };
}

void drift_meter::fold(const gr_complex* frame, int first, int end, float scale, segment& folded)
{
    d_products.assign(static_cast<std::size_t>(d_n_bins) * d_bin_len, 0);
    for (int symbol = first; symbol < end; ++symbol)
        kernels::add_lag_products(frame + d_format.symbol_start(symbol), d_format.fft_len(),
                                  d_n_bins * d_bin_len, scale, d_products.data());
    folded.time =
        static_cast<double>(d_format.symbol_start(first) + d_format.symbol_start(end - 1)) / 2;

    // A tone adds the same product everywhere.
    const gr_complex background =
        std::accumulate(d_products.begin(), d_products.end(), gr_complex{}) /
        static_cast<float>(d_n_bins);
    folded.bins.resize(2 * static_cast<std::size_t>(d_n_bins));
    auto product = d_products.begin();
    for (int bin = 0; bin < d_n_bins; ++bin, product += d_bin_len)
        folded.bins[bin] = std::accumulate(product, product + d_bin_len, -background);

    // Neither gain control nor a burst of noise lets one segment outweigh the others.
    const float size = std::sqrt(kernels::sum_powers(folded.bins.data(), d_n_bins, 1).energy);
    for (int bin = 0; bin < d_n_bins; ++bin)
        folded.bins[bin] = folded.bins[d_n_bins + bin] =
            std::isnormal(size) ? folded.bins[bin] / size : 0;
}

float drift_meter::align(double rate)
{
    d_sum.assign(d_n_bins, 0);
    for (const segment& each : d_segments) {
        const auto shift = std::lround(rate * each.time / d_bin_len) % d_n_bins;
        const auto first = each.bins.begin() + (shift < 0 ? shift + d_n_bins : shift);
        std::transform(d_sum.begin(), d_sum.end(), first, d_sum.begin(), std::plus<>());
    }
    return kernels::sum_powers(d_sum.data(), d_n_bins, 1).energy;
}

} // namespace gr::sparsechan
