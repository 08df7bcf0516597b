// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/interpolation.h"
#include "simd_targets.h"

#include <cmath>
#include <vector>

namespace gr::sparsechan::test {

BOOST_AUTO_TEST_CASE(a_tone_is_interpolated_at_any_stretch)
{
    // An odd count leaves part of a vector.
    constexpr int count = 1001, reach = kernels::interpolation_reach;
    constexpr double first = reach + 0.37;
    for_each_simd_target([] {
        for (const double frequency : { 0.0, 0.13, -0.45 }) {
            for (const double step : { 1.0, 1 + 100e-6, 1 - 1200e-6, 1.008 }) {
                const auto tone = [=](double time) {
                    return std::complex<float>(std::polar(1.0, 2 * M_PI * frequency * time));
                };
                std::vector<std::complex<float>> in(static_cast<int>(step * count) + 4 * reach),
                    out(count);
                for (std::size_t at = 0; at < in.size(); ++at)
                    in[at] = tone(static_cast<double>(at));
                kernels::interpolate(in.data(), first, step, count, out.data());
                double error = 0;
                for (int at = 0; at < count; ++at)
                    error += std::norm(out[at] - tone(first + at * step)) / count;
                BOOST_TEST(10 * std::log10(error) < -53, frequency << " cycles, step " << step);
            }
        }
    });
}

} // namespace gr::sparsechan::test
