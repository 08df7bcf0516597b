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
            for (const double step : { 1.0, 1 + 100e-6, 1 + 610e-6, 1 - 1200e-6, 1.008 }) {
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

BOOST_AUTO_TEST_CASE(each_output_takes_the_filter_of_its_phase)
{
    constexpr int n_phases = 3, n_taps = 2 * kernels::filter_bank::taps_multiple, count = 9;
    constexpr double first = 1.5, step = 4.25;
    std::vector<float> taps(std::size_t{ n_phases } * n_taps);
    for (std::size_t at = 0; at < taps.size(); ++at)
        taps[at] = std::cos(static_cast<float>(at * at));
    std::vector<std::complex<float>> in(std::size_t{ 2 } * n_taps), out(count);
    for (std::size_t at = 0; at < in.size(); ++at)
        in[at] = std::polar(1.0f, 0.3f * static_cast<float>(at * at));
    for_each_simd_target([&] {
        kernels::apply_filters({ taps.data(), n_phases, n_taps }, in.data(), first, step, count,
                               out.data());
        for (int at = 0; at < count; ++at) {
            const auto time = static_cast<int>(first + at * step);
            std::complex<float> sum;
            for (int tap = 0; tap < n_taps; ++tap)
                sum += in[time / n_phases + tap] * taps[time % n_phases * n_taps + tap];
            BOOST_TEST(std::abs(out[at] - sum) < 1e-4f);
        }
    });
}

} // namespace gr::sparsechan::test
