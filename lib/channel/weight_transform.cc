// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/weight_transform.h"

#include "kernels/fft_plans.h"

#include <array>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! On a grid twice as fine as the band needs, this Gaussian has aliases and tails below 1e-7.
constexpr double variance = 1.7;
constexpr int reach = 8, n_taps = 2 * reach;

//! A sum over fewer carriers is as quick as the Gaussian, and so many terms in all repay the FFT.
constexpr int least_carriers = 1024, least_terms = 300'000;

} // namespace

bool weight_transform::pays(const band& carriers, int n_paths)
{
    return carriers.count >= least_carriers &&
           n_paths * (n_paths - 1) / 2 >= least_terms / carriers.count;
}

weight_transform::weight_transform(const band& carriers, const real_row& weight)
    : d_size(fft_plans::fast_size(2 * carriers.count)), d_fft_len(carriers.fft_len)
{
    thread_local fft_plans plans;
    fft::fft_complex_rev& plan = plans.inverse(d_size);
    std::complex<float>* in = plan.get_inbuf();
    std::fill_n(in, d_size, 0);
    // The weights are divided by what the Gaussian will do to them. They go in at -u.
    const double steepness = variance / 2 * square(two_pi / d_size);
    for (int index = 0; index < carriers.count; ++index) {
        const int u = carriers.origin() + index;
        in[u > 0 ? d_size - u : -u] =
            weight[index] * std::exp(static_cast<float>(steepness * u * u));
    }
    plan.execute();
    d_points.assign(plan.get_outbuf(), plan.get_outbuf() + d_size);
    d_points.insert(d_points.end(), plan.get_outbuf(), plan.get_outbuf() + n_taps);
}

kernels::path_overlap weight_transform::at(double delay) const
{
    const double place = delay * d_size / d_fft_len, whole = std::floor(place);
    const int first = (static_cast<int>(whole) + 1 - reach) % d_size;
    const std::complex<float>* points = &d_points[first < 0 ? first + d_size : first];

    // Each value of the Gaussian is the last times a factor, which itself shrinks by a constant.
    static const double shrink = std::exp(-1 / variance);
    double distance = place - whole + reach - 1;
    double gaussian = std::exp(-square(distance) / (2 * variance)) / std::sqrt(two_pi * variance);
    double factor = std::exp((distance - 0.5) / variance);
    std::array<std::complex<double>, 3> moments{};
    for (int tap = 0; tap < n_taps; ++tap, --distance, gaussian *= factor, factor *= shrink) {
        const std::complex<double> term = gaussian * std::complex<double>(points[tap]);
        moments[0] += term;
        moments[1] += term * distance;
        moments[2] += term * square(distance);
    }
    // A factor u in the sum is a derivative of the transform.
    const double scale = d_size / (two_pi * variance);
    return { std::complex<float>(moments[0]),
             std::complex<float>(moments[1] * std::complex<double>(0, -scale)),
             std::complex<float>((variance * moments[0] - moments[2]) * square(scale)) };
}

} // namespace gr::sparsechan
