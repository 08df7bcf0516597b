// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernel_rows.h"
#include "kernels/hermitian.h"
#include "kernels/path_math.h"
#include "kernels/search_math.h"

#include <gnuradio/gr_complex.h>

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

series widened(const std::vector<gr_complex>& values) { return { values.begin(), values.end() }; }

series conj_product(const series& first, const series& second)
{
    return tabulate(static_cast<int>(first.size()),
                    [&](int i) { return std::conj(first[i]) * second[i]; });
}

} // namespace

BOOST_AUTO_TEST_SUITE(row_math)

BOOST_AUTO_TEST_CASE(peak_sees_every_place_and_what_is_not_finite)
{
    for_each_count([](int count, std::mt19937&) {
        for (int place : { 0, count / 2, count - 1 }) {
            std::vector<float> values(count, 0.5f);
            for (float odd : { -3.0f, 3e38f, -INFINITY, NAN, -NAN }) {
                values[place] = odd;
                BOOST_CHECK_EQUAL(kernels::row_math().peak(values.data(), count),
                                  std::isfinite(odd) ? std::abs(odd) : INFINITY);
            }
        }
    });
}

BOOST_AUTO_TEST_CASE(interleaved_values_are_read_and_written_round_their_end)
{
    for_each_count([](int count, std::mt19937& generator) {
        const auto& math = kernels::row_math();
        const std::vector<gr_complex> in = rounded(random_series(count, generator));
        const gr_complex guard(7, 7), factor(0.6f, -0.8f);

        std::vector<gr_complex> out(count + 1, guard);
        math.scale(in.data(), -0.25f, count, out.data());
        series expected = product(widened(in), series(count, -0.25));
        expected.emplace_back(guard);
        BOOST_CHECK_EQUAL(distance(widened(out), expected), 0);

        const kernels::cyclic_run run{ count, -count - 3, count };
        expected = tabulate(kernels::padded(count), [&](int i) {
            return i < count ? factor * in[(i + 3 * count - 3) % count] : 0;
        });
        BOOST_CHECK_SMALL(distance(values_of(math.read(in.data(), run, factor)), expected), 5e-7);

        math.write(math.read(in.data(), run, 1), run, out.data());
        BOOST_CHECK(std::equal(in.begin(), in.end(), out.begin()) && out.back() == guard);
    });
}

BOOST_AUTO_TEST_CASE(find_peaks_lists_a_plateau_once_and_nothing_at_the_ends)
{
    for_each_count([](int count, std::mt19937& generator) {
        const real_row values = as_reals(tabulate(
            count + kernels::row_block, [&](int) { return static_cast<double>(generator() % 6); }));
        list<int> expected;
        for (int i = 1; i < count - 1; ++i)
            if (values[i] > 2 && values[i] > values[i - 1] && values[i] >= values[i + 1])
                expected.push_back(i);
        BOOST_CHECK(kernels::row_math().find_peaks(values, count, 2) == expected);
    });
}

BOOST_AUTO_TEST_CASE(tones_do_not_drift)
{
    for (const phase_ramp phase :
         { phase_ramp{ 0.3, 0 }, { -81234.56, 0.4871 }, { 0.5, -3.0123457 } }) {
        const series longest = phasors(phase, 32768);
        for_each_width([&](int width, std::mt19937&) {
            const series expected(longest.begin(), longest.begin() + width),
                gains(width, { 0.6, -0.8 });
            complex_row added = as_row(series(width, 1));
            kernels::row_math().add_tone(gr_complex(gains[0]), phase, added);
            BOOST_CHECK_SMALL(
                distance(values_of(added),
                         tabulate(width, [&](int i) { return 1.0 + gains[i] * expected[i]; })),
                8e-6);
            BOOST_CHECK_SMALL(
                distance(values_of(kernels::path_math().steer({ phase }, width), 0), expected),
                8e-6);
            BOOST_CHECK_SMALL(
                distance(values_of(kernels::row_math().turned(as_row(gains), 1, phase)),
                         product(expected, gains)),
                8e-6);
        });
    }
}

BOOST_AUTO_TEST_CASE(sums_and_steps_match_plain_loops)
{
    for_each_width([](int width, std::mt19937& generator) {
        const auto& math = kernels::row_math();
        const complex_row first = as_row(random_series(width, generator)),
                          second = as_row(random_series(width, generator));
        const real_row weights = as_reals(random_weights(width, generator));
        const series a = values_of(first), b = values_of(second), w = values_of(weights);
        const auto check_row = [&](const auto& found, const auto& value_at) {
            BOOST_CHECK_SMALL(distance(values_of(found), tabulate(width, value_at)), 3e-6);
        };
        const auto check_sum = [&](complex found, const auto& term) {
            BOOST_CHECK_LT(sum_error(found, tabulate(width, term)), 1);
        };
        const auto over_weight = [&](complex value, int i) {
            return w[i] == 0.0 ? 0 : std::norm(value) / w[i];
        };

        check_row(math.plus(first, second, -0.5f), [&](int i) { return a[i] - b[i] / 2.0; });
        check_row(math.times(first, second), [&](int i) { return a[i] * b[i]; });
        check_row(math.conj_times(first, second), [&](int i) { return std::conj(a[i]) * b[i]; });
        check_row(math.weighted(first, weights), [&](int i) { return a[i] * w[i]; });
        check_row(math.plus_weighted(first, second, weights),
                  [&](int i) { return a[i] + b[i] * w[i]; });
        complex_row mixture = first;
        math.add_scaled(second, { 0.5f, -2 }, mixture);
        check_row(mixture, [&](int i) { return a[i] + complex(0.5, -2) * b[i]; });
        real_row powers = math.powers(first);
        check_sum(math.dot(powers, weights), [&](int i) { return std::norm(a[i]) * w[i]; });
        math.add(weights, powers);
        check_row(powers, [&](int i) { return std::norm(a[i]) + w[i]; });

        check_row(math.inverses(weights), [&](int i) { return w[i] == 0.0 ? 0 : 1.0 / w[i]; });

        check_sum(math.distance(weights, powers), [&](int i) { return std::norm(a[i]); });
        check_sum(math.total(weights), [&](int i) { return w[i]; });
        check_sum(math.count_positive(weights), [&](int i) { return w[i] == 0.0 ? 0 : 1; });
        check_sum(math.log_total(weights), [&](int i) { return w[i] == 0.0 ? 0 : std::log(w[i]); });
        check_sum(math.energy(first, weights), [&](int i) { return std::norm(a[i]) * w[i]; });
        check_sum(math.energy_over(first, weights), [&](int i) { return over_weight(a[i], i); });
        BOOST_CHECK_LT(sum_error(math.inner(first, second), conj_product(a, b)), 1);
        const kernels::misfit left = math.misfit_of(first, weights, second);
        check_row(left.residual, [&](int i) { return a[i] - w[i] * b[i]; });
        check_sum(left.energy, [&](int i) { return over_weight(a[i] - w[i] * b[i], i); });
    });
}

BOOST_AUTO_TEST_CASE(products_with_paths_match_plain_loops)
{
    for_each_size({ 1, 2, 5, 9 }, [](int count, std::mt19937& generator) {
        constexpr int width = 48, origin = -24;
        table basis;
        for (const complex& draw : random_series(count, generator))
            basis.push_back(
                phasors({ draw.real() * 4 * origin / width, draw.real() * 4 / width }, width));
        const complex_matrix steering = as_matrix(basis);
        const series gains = random_series(count, generator),
                     weights = random_weights(width, generator),
                     residual = random_series(width, generator);
        const series combined = tabulate(width, [&](int i) {
            return total(tabulate(count, [&](int p) { return gains[p] * basis[p][i]; }));
        });
        BOOST_CHECK_SMALL(distance(values_of(kernels::path_math().combine(
                                       steering, { gains.begin(), gains.end() })),
                                   combined),
                          3e-6);

        for (int p = 0; p < count; ++p)
            basis.push_back(product(basis[p], tabulate(width, [](int i) { return origin + i; })));
        const complex_matrix system = kernels::path_math().normal_equations(
            steering, kernels::path_math().fold(as_reals(weights), origin), as_row(residual),
            origin, nullptr);
        for (int p = 0; p < 2 * count; ++p) {
            for (int q = p; q < 2 * count; ++q)
                BOOST_CHECK_LT(
                    sum_error(system(p, q), conj_product(basis[p], product(weights, basis[q]))), 1);
            BOOST_CHECK_LT(sum_error(system(p, 2 * count), conj_product(basis[p], residual)), 1);
            for (int q = 0; q < count; ++q)
                BOOST_CHECK_EQUAL(system(p, 2 * count + 1 + q), gr_complex(p == q ? 1 : 0));
        }
    });
}

BOOST_AUTO_TEST_CASE(elimination_solves_and_gives_the_diagonal_of_the_inverse)
{
    for_each_size({ 1, 2, 3, 8, 17, 40 }, [](int count, std::mt19937& generator) {
        table columns, gram, with_identity;
        for (int i = 0; i < count; ++i)
            columns.push_back(random_series(3 * count + 5, generator));
        const auto unit = [&](int at) {
            return tabulate(count, [&](int i) { return i == at ? 1 : 0; });
        };
        for (int i = 0; i < count; ++i) {
            gram.push_back(tabulate(count, [&](int j) { return inner(columns[i], columns[j]); }));
            with_identity.push_back(tabulate(
                2 * count, [&](int j) { return j < count ? gram[i][j] : unit(i)[j - count]; }));
        }
        const auto& math = kernels::hermitian();
        complex_matrix factor = as_matrix(with_identity);
        math.eliminate(factor, count, 0);

        series pull = random_series(count, generator), expected = solve(gram, pull).values;
        pull.resize(factor.width());
        expected.resize(factor.width());
        const complex_row found =
            math.backward(factor, count, math.forward(factor, count, as_row(pull)),
                          complex_row::zeros(factor.width()));
        BOOST_CHECK_SMALL(distance(values_of(found), expected), 2e-6);
        const real_row energies = math.column_energies(factor, count);
        for (int i = 0; i < count; ++i)
            BOOST_CHECK_CLOSE_FRACTION(energies[count + i], solve(gram, unit(i)).values[i].real(),
                                       1e-5);
    });
}

BOOST_AUTO_TEST_CASE(elimination_raises_the_pivot_of_a_singular_matrix)
{
    for_each_simd_target([] {
        complex_matrix system = as_matrix({ { 4, 4 }, { 4, 4 } });
        kernels::hermitian().eliminate(system, 2, 0.01f);
        BOOST_CHECK_EQUAL(system(1, 1).real(), 0.01f);
    });
}

BOOST_AUTO_TEST_CASE(limit_keeps_the_phase_on_and_between_carriers)
{
    for_each_width([](int width, std::mt19937& generator) {
        series cells = random_series(width, generator);
        cells[5] *= 10;
        const double knee = inner(cells, cells).real() / (4 * width);
        cells.emplace_back(1);
        complex_matrix whole(2, width), half(2, width);
        kernels::search_math().limit(as_row(cells), 1, whole, half);

        const auto limited = [&](complex cell) { return cell / std::sqrt(std::norm(cell) + knee); };
        const auto on = [&](int i) { return limited(cells[i]); };
        const auto between = [&](int i) { return limited((cells[i] - cells[i + 1]) * M_SQRT1_2); };
        BOOST_CHECK_SMALL(distance(values_of(whole, 1), tabulate(width, on)), 2e-6);
        BOOST_CHECK_SMALL(distance(values_of(half, 1), tabulate(width, between)), 2e-6);
    });
}

BOOST_AUTO_TEST_CASE(correlate_matches_a_plain_loop)
{
    for_each_width([](int n_shifts, std::mt19937& generator) {
        constexpr int reach = 21;
        const table cells = { random_series(n_shifts + reach, generator),
                              random_series(n_shifts + reach, generator) };
        const std::vector<kernels::cell_pair> pairs = { { 0, 0, 0, 1, { 0, 1 } },
                                                        { 0, 7, 1, 7, { 0.6f, -0.8f } },
                                                        { 1, reach, 0, 3, -1 } };
        real_row scores(n_shifts, 1);
        kernels::search_math().correlate(as_matrix(cells), pairs.data(), 3, scores);
        const series expected = tabulate(n_shifts, [&](int shift) {
            complex sum;
            for (const auto& pair : pairs)
                sum += std::conj(cells[pair.first_row][pair.first + shift] * complex(pair.turn)) *
                       cells[pair.second_row][pair.second + shift];
            return 1 + std::norm(sum) / 3;
        });
        BOOST_CHECK_SMALL(distance(values_of(scores), expected), 1e-5);
    });
}

BOOST_AUTO_TEST_SUITE_END()
