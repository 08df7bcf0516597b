// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/path_list.h"
#include "channel/path_search.h"
#include "kernel_rows.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! Eight cells on each of 200 carriers, with noise of variance 0.01.
struct measured_band {
    static constexpr double noise_var = 0.01, weight = 8;
    const band carriers{ 256, 28, 200 };
    fft_plans plans;
    const delay_search search{ carriers, { -16, 48 }, plans };
    std::mt19937 generator{ 1 };

    series response_of(const std::vector<double>& delays, const series& gains) const
    {
        series response(carriers.count);
        for (std::size_t p = 0; p < delays.size(); ++p)
            for (int k = 0; k < carriers.count; ++k)
                response[k] +=
                    gains[p] * turned(-(carriers.origin() + k) * delays[p] / carriers.fft_len);
        return response;
    }

    carrier_statistics measure(const series& response)
    {
        const series noise = random_series(carriers.count, generator);
        const double n_spare = (weight - 1) * carriers.count;
        return { carriers,
                 as_row(tabulate(carriers.count,
                                 [&](int k) {
                                     return weight * response[k] +
                                            std::sqrt(weight * noise_var) * noise[k];
                                 })),
                 as_reals(series(carriers.count, weight)),
                 { n_spare * noise_var, n_spare } };
    }

    channel_fit fit(const series& response)
    {
        return fit_adaptive({}, measure(response), search, fit_effort::final);
    }

    //! In the variances that one parameter costs. Least squares leaves one for each carrier.
    double error_of(const complex_row& found, const series& response) const
    {
        const series apart =
            tabulate(carriers.count, [&](int k) { return complex(found[k]) - response[k]; });
        return inner(apart, apart).real() * weight / noise_var;
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(channel_fits, measured_band)

BOOST_AUTO_TEST_CASE(paths_off_the_grid_are_at_the_bound_and_know_their_spread)
{
    constexpr int n_draws = 1500;
    const std::vector<double> delays = { -2.3, 5.5, 6.6, 31.07 };
    const series response = response_of(delays, { 0.05, 1, { 0, -0.6 }, 0.2 });
    double error = 0;
    std::vector<double> deviations(delays.size());
    int n_right = 0;
    for (int draw = 0; draw < n_draws; ++draw) {
        const path_fit found = search_paths({}, measure(response), search, fit_effort::final, 1);
        error += error_of(found.response, response) / n_draws;
        if (found.paths.size() != delays.size())
            continue;
        ++n_right;
        for (std::size_t p = 0; p < delays.size(); ++p)
            deviations[p] +=
                square(found.paths[p].delay - delays[p]) / found.paths[p].delay_variance;
    }
    BOOST_CHECK_GE(n_right, 0.95 * n_draws);
    BOOST_CHECK_CLOSE(error, 1.5 * size_of(delays), 15);
    for (const double total : deviations)
        BOOST_CHECK_CLOSE(total / n_right, 1, 30);
}

BOOST_AUTO_TEST_CASE(links_share_their_delays_and_so_find_a_path_that_none_shows_alone)
{
    constexpr int n_links = 8, n_draws = 40;
    const std::vector<double> delays = { 5.5, 9.6, 31.07 };
    // On one link the last path explains 7 noise variances.
    const series sizes = { 1, 0.3, std::sqrt(7 * noise_var / (weight * carriers.count)) };
    const auto has_last_path = [&](const channel_fit& found) {
        return std::abs(found.sparse.paths.back().delay - delays.back()) < 0.5;
    };
    double error = 0, from_least_squares = 0;
    int n_together = 0, n_alone = 0;
    for (int draw = 0; draw < n_draws; ++draw) {
        table responses;
        std::vector<carrier_statistics> links;
        for (int link = 0; link < n_links; ++link) {
            const series phases = phasors({ 0.1 * link, 0.137 * link * link }, size_of(delays));
            links.push_back(
                measure(responses.emplace_back(response_of(delays, product(sizes, phases)))));
        }
        const carrier_statistics seen(
            carriers, stacked(n_links, [&](int link) { return links[link].match; }),
            stacked(n_links, [&](int link) { return links[link].weight; }),
            { n_links * links[0].scatter.energy, n_links * links[0].scatter.count });
        const channel_fit found = fit_adaptive({}, seen, search, fit_effort::final);
        n_alone += has_last_path(fit(responses[0]));
        n_together += has_last_path(found);

        table shapes, gram;
        for (const path& each : found.sparse.paths)
            shapes.push_back(response_of({ each.delay }, { 1 }));
        for (const series& shape : shapes)
            gram.push_back(
                tabulate(size_of(shapes), [&](int p) { return inner(shape, shapes[p]); }));
        for (int link = 0; link < n_links; ++link) {
            error += error_of(*part(found.response, link, carriers.width()), responses[link]);
            const series match = values_of(links[link].match);
            const series pull =
                tabulate(size_of(shapes), [&](int p) { return inner(shapes[p], match); });
            const series gains = solve(gram, pull).values;
            const complex apart = complex(found.sparse.paths[0].gains[link]) - gains[0] / weight;
            from_least_squares += std::norm(apart) * weight * carriers.count / noise_var;
        }
    }
    BOOST_CHECK_GE(n_together, 0.9 * n_draws);
    BOOST_CHECK_LE(n_alone, 0.5 * n_draws);
    BOOST_CHECK_CLOSE(error / n_draws, (n_links + 0.5) * size_of(delays), 15);
    BOOST_CHECK_LT(from_least_squares / (n_draws * n_links), 0.02);
}

BOOST_AUTO_TEST_CASE(noise_seldom_gives_a_path)
{
    int n_paths = 0;
    for (int draw = 0; draw < 2000; ++draw)
        n_paths += size_of(fit(series(carriers.count)).sparse.paths);
    BOOST_CHECK_LT(n_paths, 30);
}

BOOST_AUTO_TEST_CASE(scatter_costs_no_more_than_the_delays_that_it_covers)
{
    constexpr int n_rays = 100, n_draws = 20;
    constexpr double spread = 25;
    std::vector<double> delays(n_rays);
    for (int ray = 0; ray < n_rays; ++ray)
        delays[ray] = spread * ray / n_rays;
    double error = 0;
    for (int draw = 0; draw < n_draws; ++draw) {
        const series response =
            response_of(delays, product(random_series(n_rays, generator), series(n_rays, 0.1)));
        const channel_fit found = fit(response);
        BOOST_CHECK_CLOSE(found.noise_var, noise_var, 6);
        error += error_of(found.response, response) / n_draws;
    }
    BOOST_CHECK_LT(error, 1.4 * spread / carriers.resolution());
}

BOOST_AUTO_TEST_CASE(many_taps_and_few_give_the_wiener_filter)
{
    const delay_grid grid(carriers, { -100, 100 }, 256, plans);
    const carrier_statistics seen = measure(random_series(carriers.count, generator));
    for (const int n_taps : { 12, 180 }) {
        constexpr double variance = 1e-4;
        table shapes, gram;
        series pull, match = values_of(seen.match);
        match.resize(carriers.count);
        std::vector<double> delays;
        for (int tap = 0; tap < n_taps; ++tap)
            shapes.push_back(response_of({ delays.emplace_back(grid.delay(tap)) }, { 1 }));
        for (int tap = 0; tap < n_taps; ++tap) {
            pull.push_back(inner(shapes[tap], match));
            gram.push_back(tabulate(n_taps, [&](int other) {
                return weight * inner(shapes[tap], shapes[other]) +
                       (tap == other ? noise_var / variance : 0);
            }));
        }
        const real_row variances =
            as_reals(tabulate(grid.count(), [&](int tap) { return tap < n_taps ? variance : 0; }));
        const tap_fit found = fit_taps({ grid, variances }, seen, noise_var);
        BOOST_CHECK_LT(error_of(found.response, response_of(delays, solve(gram, pull).values)),
                       0.02 * n_taps);
    }
}

BOOST_AUTO_TEST_CASE(a_jump_is_no_worse_than_least_squares)
{
    series response = response_of({ 3.2 }, { 1 });
    for (int k = 120; k < carriers.count; ++k)
        response[k] *= complex(0, 1);
    BOOST_CHECK_LT(error_of(fit(response).response, response), 1.2 * carriers.count);
}

BOOST_AUTO_TEST_CASE(the_weights_transform_gives_the_sums_over_a_wide_band)
{
    // The grid is exactly twice as fine as the first band needs.
    for (const band carriers : { band{ 2048, 256, 1536 }, band{ 8192, 688, 6817 } }) {
        std::mt19937 generator(1);
        real_row weight(carriers.count, 0);
        for (int index = 0; index < carriers.count; ++index)
            weight[index] =
                index % 3 == 0 ? 20 : std::uniform_real_distribution<float>()(generator);
        const weight_transform transform(carriers, weight);
        for (const double delay : { 0.0, 0.013, -0.7, 3.3, 682.9, -1500.25, 2047.99 }) {
            const kernels::path_overlap got = transform.at({ delay }).front();
            for (int order = 0; order < 3; ++order) {
                std::complex<double> sum;
                double size = 0;
                for (int index = 0; index < carriers.count; ++index) {
                    const double u = carriers.origin() + index,
                                 term = weight[index] * std::pow(u, order);
                    sum += term * std::polar(1.0, -two_pi * u * delay / carriers.fft_len);
                    size += std::abs(term);
                }
                BOOST_CHECK_LT(std::abs(std::complex<double>(got[order]) - sum) / size,
                               order == 0 ? 5e-7 : 5e-6);
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(delay_spread_weighs_paths_by_their_power)
{
    BOOST_CHECK_EQUAL(delay_spread_of({}), 0);
    BOOST_CHECK_CLOSE(delay_spread_of({ { 100, gr_complex(3) }, { 110, gr_complex(0, 1) } }), 3,
                      1e-6);
}

BOOST_AUTO_TEST_SUITE_END()
