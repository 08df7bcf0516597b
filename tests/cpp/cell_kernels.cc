// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/alphabets.h"
#include "kernel_rows.h"
#include "kernels/link_math.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

struct moments {
    complex mean;
    double variance = 0;
};

//! The sum over all points.
moments exact_posterior(const series& points, complex cell, double precision)
{
    double least = HUGE_VAL, evidence = 0, energy = 0;
    for (const complex& point : points)
        least = std::min(least, std::norm(cell - point));
    complex mean;
    for (const complex& point : points) {
        const double odds = std::exp(precision * (least - std::norm(cell - point)));
        evidence += odds;
        mean += odds * point;
        energy += odds * std::norm(point);
    }
    return { mean / evidence, energy / evidence - std::norm(mean / evidence) };
}

series psk(int order) { return phasors({ 0.01, 1.0 / order }, order); }

alphabet alphabet_of(const series& points)
{
    return { rounded(points).data(), static_cast<int>(points.size()) };
}

series noisy_cells(const series& points, double precision, int count, std::mt19937& generator)
{
    series cells = random_series(count, generator);
    for (complex& cell : cells)
        cell = points[generator() % points.size()] + cell / std::sqrt(precision);
    return cells;
}

//! One symbol of pilots, data and unused carriers, and all that the E-step takes with it.
struct e_step_case {
    static constexpr float noise_var = 0.05f, symbol_weight = 0.75f, gain = 1.25f;
    static constexpr phase_ramp phase = { 12.3, -0.0171 };

    e_step_case(const series& sent_points, int size, std::mt19937& generator)
        : points(sent_points), width(size), origin(-size / 3),
          response(random_series(size, generator)), weights(random_weights(size, generator)),
          received(random_series(size, generator)), known(size), is_data(size)
    {
        for (int i = 0; i < size; ++i) {
            complex sent = 0;
            if (i % 4 == 0)
                sent = known[i] = 1.3 * turned(0.37 * i);
            else if (i % 16 != 1)
                is_data[i] = 1;
            // A few cells that should hold data are empty.
            if (is_data[i] != 0.0 && i % 16 != 2)
                sent = points[generator() % points.size()];
            received[i] = response[i] * sent + std::sqrt(double{ noise_var }) * received[i];
        }
    }

    series points;
    int width, origin;
    //! `received` lacks the phase and the gain.
    series response, weights, received, known, is_data;
};

//! What the E-step makes of one cell; all zero for a cell that it leaves out.
struct cell_belief : moments {
    double weight = 0, phase_weight = 0, count = 0;
    complex error;
};

cell_belief believe(const e_step_case& given, int i, const kernels::decision_rows* rows)
{
    const complex received = given.received[i], response = given.response[i],
                  known = given.known[i];
    if (known != 0.0)
        return { { known, 0 }, std::norm(known), std::norm(known), 1, received - response * known };
    if (rows == nullptr || given.is_data[i] == 0.0 || rows->information[i] == 0)
        return {};
    const double inverse_noise =
        given.weights[i].real() * e_step_case::symbol_weight / e_step_case::noise_var;
    const double precision = std::norm(response) * inverse_noise;
    const moments data = exact_posterior(given.points, received / response, precision);
    const complex error = received - response * data.mean;
    const double lead_of_empty =
        (std::norm(error) - std::norm(received)) * inverse_noise + precision * data.variance;
    if (lead_of_empty >= 5)
        return {};
    return { data, rows->information[i], rows->phase_information[i], 1 - precision * data.variance,
             error };
}

//! Known cells alone count when \p points is null.
void check_e_step(const e_step_case& given, const alphabet* points, double tolerance)
{
    const int width = given.width;
    const complex_row response = as_row(given.response);
    const real_row weights = as_reals(given.weights);
    const kernels::assumed_channel channel{ response, weights, e_step_case::noise_var,
                                            static_cast<float>(given.origin) };
    const auto prepared = points != nullptr ? kernels::cell_math().prepare(*points, channel, 0)
                                            : kernels::decision_rows{};
    const kernels::decision_rows* rows = points != nullptr ? &prepared : nullptr;
    const series turns =
        product(phasors(e_step_case::phase, width), series(width, e_step_case::gain));
    kernels::carrier_sums sums(width);
    sums.gradient = as_row(series(width, 1));
    sums.weight = sums.residual = sums.count = real_row(width, 1);
    const kernels::symbol_sums found = kernels::cell_math().expect(
        { as_row(product(given.received, turns)), as_row(given.known), as_reals(given.is_data),
          e_step_case::phase, e_step_case::gain, e_step_case::symbol_weight },
        rows, channel, sums, nullptr);

    std::vector<cell_belief> cells(width);
    for (int i = 0; i < width; ++i)
        cells[i] = believe(given, i, rows);
    const auto check_row = [&](const char* name, const auto& row, double factor, const auto& term) {
        const series expected =
            tabulate(width, [&](int i) { return 1.0 + factor * term(cells[i], i); });
        BOOST_TEST_INFO(name);
        BOOST_CHECK_SMALL(distance(values_of(row), expected), 4 * tolerance);
    };
    const auto gradient = [&](auto& cell, int i) {
        return std::conj(cell.mean) * cell.error - cell.variance * given.response[i];
    };
    const auto residual = [](auto& cell, int) { return std::norm(cell.error); };
    check_row("gradient", sums.gradient, e_step_case::symbol_weight, gradient);
    check_row("weight", sums.weight, e_step_case::symbol_weight,
              [](auto& cell, int) { return cell.weight; });
    check_row("residual", sums.residual, e_step_case::symbol_weight, residual);
    check_row("count", sums.count, 1, [](auto& cell, int) { return cell.count; });

    // Each term is weighted by its carrier's noise, and by its number to the power `order`.
    const auto check_sum = [&](const char* name, complex sum, int order, const auto& term) {
        const series terms = tabulate(width, [&](int i) {
            return term(cells[i], i) * given.weights[i] * std::pow(given.origin + i, order);
        });
        BOOST_TEST_INFO(name);
        BOOST_CHECK_SMALL(std::abs(sum - total(terms)),
                          tolerance * std::sqrt(width * inner(terms, terms).real()));
    };
    const auto pull = [&](auto& cell, int i) {
        return std::conj(given.response[i]) * gradient(cell, i);
    };
    const auto information = [&](auto& cell, int i) {
        return cell.phase_weight * std::norm(given.response[i]);
    };
    const auto if_known = [&](auto term) {
        return [&, term](auto& cell, int i) {
            return given.known[i] == 0.0 ? 0 : std::real(term(cell, i));
        };
    };
    check_sum("pull", found.pull, 0, pull);
    check_sum("slope_pull", found.slope_pull, 1,
              [&](auto& cell, int i) { return pull(cell, i).imag(); });
    for (int order = 0; order < 3; ++order)
        check_sum("phase_weight", found.phase_weight[order], order, information);
    check_sum("residual", found.residual, 0, residual);
    check_sum("known_residual", found.known_residual, 0, if_known(residual));
    check_sum("known_pull", found.known_pull, 0, if_known(pull));
    check_sum("known_energy", found.known_energy, 0, if_known(information));
}

} // namespace

BOOST_AUTO_TEST_SUITE(cell_math)

BOOST_AUTO_TEST_CASE(posterior_is_the_sum_over_all_points)
{
    struct example {
        series points;
        bool is_grid;
        //! A long axis weighs the three nearest levels: enough from about 5 / spacing^2 on.
        double least_precision;
    };
    const example examples[] = {
        { qam(2, 1), true, 0 },
        { qam(1, 2), true, 0 },
        { qam(2, 2), true, 0 },
        { qam(4, 2), true, 0 },
        { qam(4, 4), true, 0 },
        { qam(3, 3), true, 7 },
        { qam(8, 8), true, 50 },
        { qam(16, 16), true, 200 },
        { psk(8), false, 0 },
        { { { 1, 1 }, { 3, 1 } }, true, 0 },
        { { 0, 1, 2.5, { 0, -1 }, 1 }, false, 0 },
    };
    constexpr int width = 208;
    std::mt19937 generator(1);
    for (const auto& [points, is_grid, least_precision] : examples) {
        const alphabet studied = alphabet_of(points);
        BOOST_CHECK_EQUAL(studied.is_grid, is_grid);
        for (const double precision : { 0.1, 1.0, 4.0, 16.0, 64.0, 256.0, 1e4, 1e9 }) {
            if (precision < least_precision)
                continue;
            series drawn = noisy_cells(points, precision, width, generator);
            drawn[0] = { 40.1, -30.2 };
            const complex_row cells = as_row(drawn);
            series means, variances;
            for (const complex& cell : values_of(cells)) {
                const moments exact = exact_posterior(points, cell, precision);
                means.push_back(exact.mean);
                variances.emplace_back(exact.variance);
            }
            BOOST_TEST_CONTEXT(points.size() << " points at precision " << precision)
            for_each_simd_target([&] {
                const auto [mean, variance] =
                    kernels::cell_math().posterior(studied, cells, static_cast<float>(precision));
                BOOST_CHECK_SMALL(distance(values_of(mean), means), 2e-4);
                BOOST_CHECK_SMALL(distance(values_of(variance), variances), 2e-4);
            });
        }
    }
}

BOOST_AUTO_TEST_CASE(prepare_weighs_data_by_their_fisher_information)
{
    constexpr int width = 16, n_draws = 4000;
    constexpr float noise_var = 0.25f;
    const auto snr_at = [](int i) {
        return i == 0 ? 0 : i == width - 1 ? 1e12 : 1.1 * std::pow(2, i - 3);
    };
    const complex_row response = as_row(
        tabulate(width, [&](int i) { return std::sqrt(snr_at(i) * noise_var) * turned(0.3 * i); }));
    std::mt19937 generator(2);
    for (const series& points : { qam(2, 2), qam(4, 4), psk(8) }) {
        // The mean square of the score, over that of a known cell.
        series on_phase(width);
        for (int i = 1; i < width; ++i) {
            for (const complex& cell : noisy_cells(points, snr_at(i), n_draws, generator)) {
                const complex mean = exact_posterior(points, cell, snr_at(i)).mean;
                on_phase[i] +=
                    2 * snr_at(i) * std::pow((std::conj(mean) * cell).imag(), 2) / n_draws;
            }
        }
        for_each_simd_target([&] {
            const auto [unused, on_response, found] = kernels::cell_math().prepare(
                alphabet_of(points), { response, real_row(width, 1), noise_var, 0 }, 0);
            BOOST_CHECK_SMALL(distance(values_of(found), on_phase), 0.1);
            BOOST_CHECK_EQUAL(on_response[0], 0);
            BOOST_CHECK_SMALL(on_response[width - 1] - 1.0, 1e-6);
        });
    }
}

BOOST_AUTO_TEST_CASE(e_step_on_known_cells)
{
    for_each_width([](int width, std::mt19937& generator) {
        e_step_case given(qam(2, 2), width, generator);
        check_e_step(given, nullptr, 2e-5);
    });
}

BOOST_AUTO_TEST_CASE(e_step_on_data)
{
    for (const series& points : { qam(2, 1), qam(2, 2), qam(4, 4), psk(8) }) {
        const alphabet studied = alphabet_of(points);
        BOOST_TEST_CONTEXT(points.size() << " points")
        for_each_size({ 16, 48, 1200 }, [&](int width, std::mt19937& generator) {
            e_step_case given(points, width, generator);
            check_e_step(given, &studied, 2e-4);
        });
    }
}

BOOST_AUTO_TEST_CASE(log_match_sums_over_all_points)
{
    for (const series& points : { qam(4, 4), psk(8) }) {
        for_each_size({ 16, 272 }, [&](int width, std::mt19937& generator) {
            const series cells = noisy_cells(points, 30, width, generator),
                         precisions = product(random_weights(width, generator), series(width, 30));
            const series terms = tabulate(width, [&](int i) {
                const auto match = [&](int at) {
                    return std::exp(-precisions[i] * std::norm(cells[i] - points[at]));
                };
                return std::log(total(tabulate(size_of(points), match)).real() / size_of(points));
            });
            BOOST_CHECK_CLOSE_FRACTION(kernels::cell_math().log_match(alphabet_of(points),
                                                                      as_row(cells),
                                                                      as_reals(precisions)),
                                       total(terms).real(), 1e-4);
        });
    }
}

BOOST_AUTO_TEST_CASE(equalize_undoes_channel_and_turn_and_writes_count_cells)
{
    for_each_count([](int count, std::mt19937& generator) {
        const phase_ramp phase{ 0.4, -0.013 };
        const series sent = phasors({ 0.1, 0.3 }, count),
                     response = product(phasors({ 0.2, -0.07 }, count), series(count, 3)),
                     weights = random_weights(count, generator);
        const auto [taps, precisions, determinants] =
            kernels::link_math().make_filter({ as_row(response), as_reals(weights), 1, 0 }, 1);
        BOOST_CHECK_SMALL(distance(values_of(precisions),
                                   values_of(as_reals(product(weights, series(count, 9))))),
                          1e-5);

        std::vector<gr_complex> out(count + 1, 7);
        const complex_row received =
            as_row(product(product(sent, response), phasors(phase, count)));
        kernels::link_math().equalize({ received, {}, {}, phase, 0.5f, 1 }, taps, {}, 0, count,
                                      out.data());
        const series expected = tabulate(count + 1, [&](int i) {
            return i == count ? 7 : weights[i] == 0.0 ? 0 : 2.0 * sent[i];
        });
        BOOST_CHECK_SMALL(distance({ out.begin(), out.end() }, expected), 2e-5);
    });
}

BOOST_AUTO_TEST_SUITE_END()
