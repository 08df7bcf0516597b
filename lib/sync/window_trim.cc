// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/window_trim.h"

#include "kernels/sample_sums.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! A long prefix is judged in so many bins to each side of the windows' start.
constexpr int most_bins = 16;
//! More symbols than this tell little more, and the clock may have moved them.
constexpr int most_symbols = 32;
constexpr int least_compared_pairs = 2;
//! Where more than this share differs everywhere, no place is clean, and the paths know best.
constexpr float clean_mismatch = 0.05f;
//! A place is worse than the best only by at least this ratio, and this many standard deviations.
constexpr float least_ratio = 2;
//! Two halves of a frame that must agree need less than all of a short one.
constexpr float half_significance = 2.5f, lone_significance = 4;
//! Less of a mismatch than this is rounding.
constexpr float least_mismatch = 1e-6f;

} // namespace

window_trim::window_trim(const frame_format& format)
    : d_format(format), d_bin_len(std::max(1, reach(format) / most_bins)),
      d_n_bins(reach(format) / d_bin_len)
{
}

int window_trim::measure(const gr_complex* frame, int n_symbols, float scale)
{
    // The last symbol's copies would lie beyond the frame.
    const int n_usable = std::min(n_symbols - 1, most_symbols), n_summed = n_usable / 2;
    if (d_n_bins == 0 || n_usable * d_bin_len < least_compared_pairs)
        return 0;
    if (n_summed * d_bin_len < least_compared_pairs)
        return measure_from(frame, 0, 1, n_usable, scale, lone_significance);
    // Interference is in all symbols, but an impulse or a step of gain misleads only one half.
    const int even = measure_from(frame, 0, 2, n_summed, scale, half_significance);
    const int odd = even == 0 ? 0 : measure_from(frame, 1, 2, n_summed, scale, half_significance);
    return even > 0 ? std::clamp(odd, 0, even) : std::clamp(odd, even, 0);
}

int window_trim::search(const gr_complex* frame, int n_symbols, float scale)
{
    const int n_usable = std::min(n_symbols - 1, most_symbols);
    return n_usable * d_bin_len < least_compared_pairs
               ? 0
               : measure_from(frame, 0, 1, n_usable, scale, 0);
}

void window_trim::apply(int move, detection& place) const
{
    place.start += move;
    place.last_path = move > 0 ? shortest_prefix(d_format) : place.last_path - move;
}

int window_trim::measure_from(const gr_complex* frame,
                              int first_symbol,
                              int stride,
                              int n_summed,
                              float scale,
                              float significance)
{
    const int fft_len = d_format.fft_len(), count = 2 * d_n_bins * d_bin_len;
    for (auto* sums : { &d_products, &d_early, &d_late })
        sums->assign(count, 0);
    for (int index = 0; index < n_summed; ++index) {
        const gr_complex* first =
            frame + d_format.symbol_start(first_symbol + stride * index + 1) - fft_len - count / 2;
        kernels::add_lag_products(first, fft_len, count, scale, d_products.data());
        kernels::add_lag_products(first, 0, count, scale, d_early.data());
        kernels::add_lag_products(first + fft_len, 0, count, scale, d_late.data());
    }

    d_mismatches.clear();
    for (int first = 0; first < count; first += d_bin_len) {
        const auto total = [&](const std::vector<gr_complex>& sums) {
            return std::accumulate(&sums[first], &sums[first] + d_bin_len, gr_complex{});
        };
        const float coherence =
            std::norm(total(d_products)) / (total(d_early).real() * total(d_late).real());
        d_mismatches.push_back(std::isfinite(coherence) ? 1 - coherence : 1);
    }
    const auto best = std::min_element(d_mismatches.begin(), d_mismatches.end());
    if (*best > clean_mismatch)
        return 0;
    const float deviation = std::sqrt(2 / static_cast<float>(n_summed * d_bin_len - 1));
    const float limit =
        std::max(*best, least_mismatch) * std::max(least_ratio, std::exp(significance * deviation));

    // A window may start on a clean sample, or just after one.
    const bool is_later = best - d_mismatches.begin() >= d_n_bins;
    int bin = d_n_bins;
    while (std::min(d_mismatches[bin - 1], d_mismatches[bin]) > limit)
        bin += is_later ? 1 : -1;
    return (bin - d_n_bins) * d_bin_len;
}

} // namespace gr::sparsechan
