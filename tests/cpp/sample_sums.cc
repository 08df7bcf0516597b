// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/sample_sums.h"
#include "simd_targets.h"

#include <boost/test/unit_test.hpp>

#include <numeric>
#include <random>

using namespace gr::sparsechan;

namespace {

std::vector<gr_complex> random_samples(int count)
{
    std::mt19937 generator(count);
    std::normal_distribution<float> normal(3, 2);
    std::vector<gr_complex> samples(count);
    for (gr_complex& sample : samples)
        sample = { normal(generator), normal(generator) };
    return samples;
}

} // namespace

BOOST_AUTO_TEST_SUITE(sample_sums)

BOOST_AUTO_TEST_CASE(centre_takes_out_the_mean_and_what_is_not_finite)
{
    test::for_each_simd_target([] {
        for (int count : { 3, 16, 37, 256 }) {
            std::vector<gr_complex> samples = random_samples(count), out(count);
            samples[count / 2] = 0;
            const std::vector<gr_complex> clean = samples;
            const gr_complex mean = std::accumulate(clean.begin(), clean.end(), gr_complex{}) /
                                    static_cast<float>(count);
            for (float bad : { 0.0f, NAN, -INFINITY }) {
                samples[count / 2] = { 0, bad };
                BOOST_REQUIRE(kernels::centre(samples.data(), count, out.data()));
                const float scale = std::abs(out[count / 2] / mean);
                for (int at = 0; at < count; ++at) {
                    BOOST_REQUIRE_SMALL(std::abs(out[at] - scale * (clean[at] - mean)), 1e-5f);
                    BOOST_REQUIRE_LT(std::abs(out[at]), 3);
                }
            }
            samples.assign(count, { 0.3f, -7 });
            BOOST_CHECK(!kernels::centre(samples.data(), count, out.data()));
        }
    });
}

BOOST_AUTO_TEST_CASE(chunk_sums_match_plain_loops)
{
    test::for_each_simd_target([] {
        constexpr int n_chunks = 3, lag = 5;
        for (int chunk_len : { 8, 24, 128 }) {
            const std::vector<gr_complex> samples = random_samples(n_chunks * chunk_len + lag);
            float energies[n_chunks];
            gr_complex correlations[n_chunks];
            kernels::chunk_energies(samples.data(), chunk_len, n_chunks, energies);
            kernels::chunk_correlations(samples.data(), lag, chunk_len, n_chunks, correlations);
            for (int chunk = 0; chunk < n_chunks; ++chunk) {
                double energy = 0;
                std::complex<double> correlation;
                for (int at = chunk * chunk_len; at < (chunk + 1) * chunk_len; ++at) {
                    energy += std::norm(samples[at]);
                    correlation += samples[at + lag] * std::conj(samples[at]);
                }
                BOOST_CHECK_SMALL(energies[chunk] - energy, 1e-5 * energy);
                BOOST_CHECK_SMALL(std::abs(correlation - std::complex<double>(correlations[chunk])),
                                  1e-5 * energy);
            }
        }
    });
}

BOOST_AUTO_TEST_CASE(passes_of_any_length_match_plain_loops)
{
    test::for_each_simd_target([] {
        constexpr int lag = 7;
        constexpr float scale = 0.5f, limit = 20;
        for (int count : { 1, 16, 37, 300 }) {
            const std::vector<gr_complex> samples = random_samples(count + lag);
            std::vector<gr_complex> blanked = samples, products(count, 1), turns(count);
            const kernels::power_sums sums = kernels::sum_powers(samples.data(), count, scale);
            kernels::blank_above(limit, count, blanked.data());
            kernels::add_lag_products(samples.data(), lag, count, scale, products.data());
            kernels::fill_turns(-0.123, count, turns.data());

            float energy = 0, peak = 0;
            for (int at = 0; at < count; ++at) {
                const gr_complex sample = samples[at];
                energy += std::norm(scale * sample);
                peak = std::max(peak, std::norm(scale * sample));
                BOOST_TEST(blanked[at] == (std::norm(sample) > limit ? 0 : sample));
                const gr_complex product = scale * scale * samples[at + lag] * std::conj(sample);
                BOOST_CHECK_SMALL(std::abs(products[at] - 1.0f - product), 1e-4f);
                const gr_complex turn(std::polar(1.0, -2 * M_PI * 0.123 * at));
                BOOST_CHECK_SMALL(std::abs(turns[at] - turn), 1e-6f);
            }
            BOOST_CHECK_CLOSE(sums.energy, energy, 1e-3);
            BOOST_CHECK_CLOSE(sums.peak, peak, 1e-3);
        }
    });
}

BOOST_AUTO_TEST_CASE(the_median_is_that_of_sorting_even_among_ties)
{
    test::for_each_simd_target([] {
        for (int count = 1; count < 70; ++count) {
            std::vector<float> values;
            for (const gr_complex sample : random_samples(count))
                values.push_back(count % 3 == 0 ? std::round(sample.real()) : sample.real());
            const float found = kernels::median(values.data(), count);
            std::sort(values.begin(), values.end());
            BOOST_REQUIRE_EQUAL(found, values[count / 2]);
        }
    });
}

BOOST_AUTO_TEST_SUITE_END()
