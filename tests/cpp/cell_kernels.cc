// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernel_rows.h"
#include "ofdm/alphabets.h"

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

series psk(int order) { return tone({ 0.01, 1.0 / order }, order); }

ofdm::alphabet alphabet_of(const series& points)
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
    static constexpr float noise_var = 0.05f, symbol_trust = 0.75f;
    static constexpr kernels::phase_ramp phase = { 12.3, -0.0171 };

    e_step_case(const series& sent_points, int size, std::mt19937& generator)
        : points(sent_points), width(size), origin(-size / 3), turns(tone(phase, size)),
          response(random_series(size, generator)), trust(random_weights(size, generator)),
          leakage(random_series(size, generator)), received(size), known(size), is_data(size),
          inverse_gain(size), data_weight(size), data_phase_weight(size)
    {
        series cells = random_series(size, generator), pilots(size), data(size);
        for (int i = 0; i < size; ++i) {
            complex sent = 0;
            if (i % 4 == 0)
                sent = pilots[i] = 1.3 * turned(0.37 * i);
            else if (i % 16 != 1)
                data[i] = 1;
            // A few cells that should hold data are empty.
            if (data[i] != 0.0 && i % 16 != 2)
                sent = points[generator() % points.size()];
            cells[i] =
                turns[i] * (response.at(i) * sent + std::sqrt(double{ noise_var }) * cells[i]);
        }
        received = row(cells);
        known = row(pilots);
        is_data = row(data);
    }

    series points;
    int width, origin;
    series turns;
    row response, trust, leakage, received, known, is_data;
    row inverse_gain, data_weight, data_phase_weight;
};

//! What the E-step makes of one cell; all zero for a cell that it leaves out.
struct cell_belief : moments {
    double weight = 0, phase_weight = 0, count = 0;
    complex received, error;
};

cell_belief believe(const e_step_case& given, int i, bool uses_points)
{
    const complex received = std::conj(given.turns[i]) * given.received.at(i);
    const complex response = given.response.at(i), known = given.known.at(i);
    if (known != 0.0)
        return { { known, 0 }, std::norm(known),           std::norm(known), 1,
                 received,     received - response * known };
    if (!uses_points || given.is_data.real(i) == 0 || given.data_weight.real(i) == 0)
        return {};
    const double trusted = given.trust.real(i) / e_step_case::noise_var;
    const double precision = std::norm(response) * trusted;
    const moments data = exact_posterior(given.points, received / response, precision);
    const complex error = received - response * data.mean;
    const double lead_of_empty =
        (std::norm(error) - std::norm(received)) * trusted + precision * data.variance;
    if (lead_of_empty >= 5)
        return {};
    return { data,
             given.data_weight.real(i),
             given.data_phase_weight.real(i),
             1 - precision * data.variance,
             received,
             error };
}

//! Known cells alone count when \p alphabet is null.
void check_e_step(e_step_case& given, const ofdm::alphabet* alphabet, double tolerance)
{
    const int width = given.width;
    const kernels::carrier_state carriers{ width,
                                           static_cast<float>(given.origin),
                                           e_step_case::noise_var,
                                           given.response,
                                           given.trust,
                                           given.inverse_gain,
                                           given.data_weight,
                                           given.data_phase_weight };
    if (alphabet != nullptr)
        kernels::cell_math().prepare(*alphabet, carriers);
    row gradient(series(width, 1)), weight = gradient, residual = gradient, count = gradient;
    const kernels::symbol_sums found = kernels::cell_math().expect(
        { given.received, given.known, given.is_data, e_step_case::phase, e_step_case::symbol_trust,
          given.leakage },
        alphabet, carriers, { gradient, weight, residual, count });

    std::vector<cell_belief> cells(width);
    for (int i = 0; i < width; ++i)
        cells[i] = believe(given, i, alphabet != nullptr);
    const auto check_row = [&](const char* name, const series& sums, double factor,
                               const auto& term) {
        const series expected =
            tabulate(width, [&](int i) { return 1.0 + factor * term(cells[i], i); });
        BOOST_TEST_INFO(name);
        BOOST_CHECK_SMALL(distance(sums, expected), 4 * tolerance);
    };
    const double trust = e_step_case::symbol_trust;
    check_row("gradient", gradient.values(), trust, [&](auto& cell, int i) {
        return std::conj(cell.mean) * cell.error - cell.variance * given.response.at(i);
    });
    check_row("weight", weight.reals(), trust, [](auto& cell, int) { return cell.weight; });
    check_row("residual", residual.reals(), trust,
              [](auto& cell, int) { return std::norm(cell.error); });
    check_row("count", count.reals(), 1, [](auto& cell, int) { return cell.count; });

    // Each term is weighted by its carrier's trust, and by its number to the power `order`.
    const auto check_sum = [&](const char* name, complex sum, int order, const auto& term) {
        const series terms = tabulate(width, [&](int i) {
            return term(cells[i], i) * given.trust.real(i) * std::pow(given.origin + i, order);
        });
        BOOST_TEST_INFO(name);
        BOOST_CHECK_SMALL(std::abs(sum - total(terms)),
                          tolerance * std::sqrt(width * inner(terms, terms).real()));
    };
    const auto match = [&](auto& cell, int i) {
        return std::conj(given.response.at(i) * cell.mean) * cell.received;
    };
    check_sum("match", found.match, 0, match);
    check_sum("slope_match", found.slope_match, 1,
              [&](auto& cell, int i) { return match(cell, i).imag(); });
    for (int order = 0; order < 3; ++order)
        check_sum("phase_weight", found.phase_weight[order], order, [&](auto& cell, int i) {
            return cell.phase_weight * std::norm(given.response.at(i));
        });
    check_sum("residual", found.residual, 0,
              [&](auto& cell, int i) { return std::norm(cell.error) * given.trust.real(i); });
    check_sum("known_residual", found.known_residual, 0, [&](auto& cell, int i) {
        return given.known.at(i) == 0.0 ? 0 : std::norm(cell.error) * given.trust.real(i);
    });
    const auto known_energy = [&](auto&, int i) {
        return std::norm(given.response.at(i) * given.known.at(i));
    };
    check_sum("known_energy", found.known_energy, 0, known_energy);
    check_sum("known_excess", found.known_excess + found.known_energy, 0, [&](auto& cell, int i) {
        return given.known.at(i) == 0.0 ? 0 : match(cell, i).real();
    });
    check_sum("leakage_match", found.leakage_match, 0, [&](auto& cell, int i) {
        return (std::conj(cell.error * given.turns[i]) * given.leakage.at(i)).imag();
    });
    check_sum("leakage_weight", found.leakage_weight, 0,
              [&](auto& cell, int i) { return cell.count * std::norm(given.leakage.at(i)); });
    check_sum("count", found.count, 0, [](auto& cell, int) { return cell.count; });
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
        const ofdm::alphabet alphabet = alphabet_of(points);
        BOOST_CHECK_EQUAL(alphabet.is_grid, is_grid);
        for (const double precision : { 0.1, 1.0, 4.0, 16.0, 64.0, 256.0, 1e4, 1e9 }) {
            if (precision < least_precision)
                continue;
            series drawn = noisy_cells(points, precision, width, generator);
            drawn[0] = { 40.1, -30.2 };
            row cells(drawn), mean(width), variance(width);
            series means, variances;
            for (const complex& cell : cells.values()) {
                const moments exact = exact_posterior(points, cell, precision);
                means.push_back(exact.mean);
                variances.emplace_back(exact.variance);
            }
            BOOST_TEST_CONTEXT(points.size() << " points at precision " << precision)
            for_each_simd_target([&] {
                kernels::cell_math().posterior(alphabet, cells, static_cast<float>(precision),
                                               width, mean, variance);
                BOOST_CHECK_SMALL(distance(mean.values(), means), 2e-4);
                BOOST_CHECK_SMALL(distance(variance.reals(), variances), 2e-4);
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
    row response(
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
            row inverse_gain(width), weight(width), phase_weight(width);
            row trust(width);
            std::fill_n(static_cast<float*>(trust), width, 1.0f);
            kernels::cell_math().prepare(
                alphabet_of(points),
                { width, 0, noise_var, response, trust, inverse_gain, weight, phase_weight });
            BOOST_CHECK_SMALL(distance(phase_weight.reals(), on_phase), 0.1);
            BOOST_CHECK_EQUAL(weight.real(0), 0);
            BOOST_CHECK(std::isfinite(inverse_gain.real(0)));
            BOOST_CHECK_SMALL(weight.real(width - 1) - 1, 1e-6);
            for (int i = 1; i < width; ++i)
                BOOST_CHECK_SMALL(inverse_gain.real(i) * snr_at(i) * noise_var - 1, 1e-6);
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
        const ofdm::alphabet alphabet = alphabet_of(points);
        BOOST_TEST_CONTEXT(points.size() << " points")
        for_each_size({ 16, 48, 1200 }, [&](int width, std::mt19937& generator) {
            e_step_case given(points, width, generator);
            check_e_step(given, &alphabet, 2e-4);
        });
    }
}

BOOST_AUTO_TEST_CASE(steps_on_a_symbol_match_plain_loops)
{
    for_each_width([](int width, std::mt19937& generator) {
        const auto& math = kernels::cell_math();
        e_step_case given(qam(2, 2), width, generator);
        const series y = given.received.values(), x = given.known.values(),
                     h = given.response.values();
        const series is_data = given.is_data.reals(), trust = given.trust.reals();

        row power(series(width, 1)), count = power, out(width);
        math.add_data_power(given.received, given.is_data, width, power, count);
        BOOST_CHECK_SMALL(
            distance(power.reals(),
                     tabulate(width, [&](int i) { return 1.0 + std::norm(y[i]) * is_data[i]; })),
            3e-6);
        BOOST_CHECK_EQUAL(
            distance(count.reals(), tabulate(width, [&](int i) { return 1.0 + is_data[i]; })), 0);

        math.divide(given.received, given.known, width, out);
        BOOST_CHECK_SMALL(
            distance(out.values(),
                     tabulate(width, [&](int i) { return x[i] == 0.0 ? 0 : y[i] / x[i]; })),
            1e-6);

        BOOST_CHECK_LT(
            sum_error(
                math.match_known(given.received, given.known, given.response, given.trust, width),
                tabulate(width, [&](int i) { return trust[i] * std::conj(h[i] * x[i]) * y[i]; })),
            1);

        math.invert(given.response, given.is_data, given.trust, 0.5f, width, out, power);
        BOOST_CHECK_SMALL(distance(product(out.values(), h), is_data), 1e-6);
        BOOST_CHECK_SMALL(
            distance(power.reals(),
                     tabulate(width,
                              [&](int i) { return 2 * std::norm(h[i]) * is_data[i] * trust[i]; })),
            6e-6);
    });
}

BOOST_AUTO_TEST_CASE(equalize_writes_count_cells)
{
    for_each_count([](int count, std::mt19937&) {
        const int width = kernels::padded(count);
        row received(tone({ 0.1, 0.3 }, width)), taps(tone({ 0.2, -0.07 }, width));
        std::vector<gr_complex> out(count + 1, 7);
        kernels::cell_math().equalize(received, { 5.7, 0.011 }, taps, count, width, out.data());
        series expected = tone({ 0.1 + 0.2 - 5.7, 0.3 - 0.07 - 0.011 }, count);
        expected.emplace_back(7);
        BOOST_CHECK_SMALL(distance({ out.begin(), out.end() }, expected), 8e-6);
    });
}

BOOST_AUTO_TEST_CASE(errors_follow_from_the_sums_over_a_carriers_cells)
{
    for_each_width([](int width, std::mt19937& generator) {
        // Carrier i has i % 7 cells, each a 1 that was sent; the response goes from 0 to `after`.
        const series after = random_series(width, generator);
        series gradients(width), counts(width), residuals(width), explained(width), errors(width);
        for (int i = 0; i < width; ++i) {
            const series cells = random_series(i % 7, generator);
            const double count = i % 7;
            gradients[i] = total(cells);
            counts[i] = count;
            residuals[i] = inner(cells, cells);
            explained[i] = count == 0 ? 0 : std::norm(gradients[i]) / count;
            for (const complex& cell : cells)
                errors[i] += count < 4
                                 ? std::norm(cell - after[i])
                                 : std::norm(cell - gradients[i] / count) * count / (count - 1);
        }
        const auto& math = kernels::cell_math();
        row gradient(gradients), count(counts), residual(residuals), out(width);
        math.errors_after({ gradient, count, residual, count }, row(series(width, 0)), row(after),
                          width, out);
        BOOST_CHECK_SMALL(distance(out.reals(), errors), 1e-5);

        row trust(random_weights(width, generator)), energies(series(width, 1)), seen = energies;
        BOOST_CHECK_LT(sum_error(math.explained(gradient, count, nullptr, width), explained), 1);
        BOOST_CHECK_LT(sum_error(math.explained(gradient, count, trust, width),
                                 product(explained, trust.reals())),
                       1);
        math.add_explained(gradient, count, -2, width, energies, seen);
        BOOST_CHECK_SMALL(
            distance(energies.reals(),
                     tabulate(width, [&](int i) { return 1.0 - 2.0 * explained[i]; })),
            1e-5);
        BOOST_CHECK_EQUAL(
            distance(seen.reals(), tabulate(width, [](int i) { return i % 7 == 0 ? 1 : -1; })), 0);
    });
}

BOOST_AUTO_TEST_SUITE_END()
