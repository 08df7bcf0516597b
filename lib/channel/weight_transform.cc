// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/weight_transform.h"

#include "kernels/fft_plans.h"

#include <cmath>

namespace gr::sparsechan {
namespace {

using kernels::gaussian_reach;
using kernels::path_math;

//! A sum over fewer carriers is as quick as the Gaussian, and so many paths repay the FFT.
constexpr int least_carriers = 256, least_paths = 7;

} // namespace

bool weight_transform::pays(const band& carriers, int n_paths)
{
    return carriers.count >= least_carriers && n_paths >= least_paths;
}

weight_transform::weight_transform(const band& carriers, const real_row& weight)
    : d_size(fft_plans::power_of_two(2 * carriers.count)), d_fft_len(carriers.fft_len)
{
    const auto plan = spare_plans<fft::fft_complex_fwd>::take(d_size);
    d_points = transform(*plan, path_math().sharpened(weight, carriers.origin(), d_size),
                         { d_size, carriers.origin(), carriers.count },
                         { d_size, -gaussian_reach, d_size + 2 * gaussian_reach + 1 });
}

list<kernels::path_overlap> weight_transform::at(list<double> delays) const
{
    const double per_sample = 1.0 / d_fft_len;
    for (double& delay : delays) {
        const double turns = delay * per_sample - std::floor(delay * per_sample);
        // A delay that is not a number must not lead off the grid.
        delay = gaussian_reach + (turns >= 0 ? turns * d_size : 0);
    }
    return path_math().interpolate(d_points, delays, d_size);
}

} // namespace gr::sparsechan
