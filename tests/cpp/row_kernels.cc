// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernel_rows.h"
#include "kernels/path_math.h"
#include "kernels/search_math.h"

#include <gnuradio/gr_complex.h>

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

series widened(const std::vector<gr_complex>& values) { return { values.begin(), values.end() }; }

kernels::rows as_rows(const table& shapes, int width)
{
    kernels::rows made;
    made.resize(static_cast<int>(shapes.size()), 2 * width);
    for (int shape = 0; shape < made.count(); ++shape)
        std::copy_n(static_cast<float*>(row(shapes[shape])), 2 * width, made[shape]);
    return made;
}

//! The responses of paths at random delays.
table random_paths(int count, int width, std::mt19937& generator)
{
    table paths;
    for (const complex& draw : random_series(count, generator))
        paths.push_back(tone({ draw.real(), draw.imag() * 4 / width }, width));
    return paths;
}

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

BOOST_AUTO_TEST_CASE(interleaved_values_are_read_and_written_to_their_end_only)
{
    for_each_count([](int count, std::mt19937& generator) {
        const auto& math = kernels::row_math();
        const int width = kernels::padded(count);
        const std::vector<gr_complex> in = rounded(random_series(count, generator));
        const gr_complex guard(7, 7), factor(0.6f, -0.8f);

        std::vector<gr_complex> out(count + 1, guard);
        math.scale(in.data(), -0.25f, count, out.data());
        series expected = product(widened(in), series(count, -0.25));
        expected.emplace_back(guard);
        BOOST_CHECK_EQUAL(distance(widened(out), expected), 0);

        row split(width);
        math.split(in.data(), factor, count, width, split);
        expected = product(widened(in), series(count, factor));
        expected.resize(width);
        BOOST_CHECK_SMALL(distance(split.values(), expected), 5e-7);

        math.join(split, count, width, out.data());
        expected =
            tabulate(count + 1, [&](int i) { return i < count ? split.at(i) : complex(guard); });
        BOOST_CHECK_EQUAL(distance(widened(out), expected), 0);

        std::vector<float> powers(count + 1, -1);
        const float largest = math.powers(in.data(), count, powers.data());
        expected = conj_product(widened(in), widened(in));
        expected.emplace_back(-1);
        BOOST_CHECK_SMALL(distance({ powers.begin(), powers.end() }, expected), 2e-7 * largest);
        BOOST_CHECK_EQUAL(largest, *std::max_element(powers.begin(), powers.end()));
    });
}

BOOST_AUTO_TEST_CASE(find_peaks_lists_a_plateau_once_and_nothing_past_the_end)
{
    for_each_count([](int count, std::mt19937& generator) {
        std::vector<float> values(count + 2 + kernels::row_block);
        for (float& value : values)
            value = static_cast<float>(generator() % 6);
        std::vector<int> expected, places(count + 1);
        for (int i = 1; i <= count; ++i)
            if (values[i] > 2 && values[i] > values[i - 1] && values[i] >= values[i + 1])
                expected.push_back(i);
        places.resize(kernels::row_math().find_peaks(values.data(), count, 2, places.data()));
        BOOST_CHECK(places == expected);
    });
}

BOOST_AUTO_TEST_CASE(tones_do_not_drift)
{
    const kernels::phase_ramp phases[] = { { 0.3, 0 }, { -81234.56, 0.4871 }, { 0.5, -3.0123457 } };
    for (const kernels::phase_ramp phase : phases) {
        const series longest = tone(phase, 32768);
        for_each_width([&](int width, std::mt19937&) {
            const series expected(longest.begin(), longest.begin() + width);
            const complex gain(0.6, -0.8);
            row steered(width), added(series(width, 1)), turning(series(width, gain));
            kernels::path_math().steer(&phase, 1, width, steered);
            kernels::row_math().add_tone(gr_complex(gain), phase, width, added);
            kernels::row_math().turn(phase, width, turning);
            BOOST_CHECK_SMALL(distance(steered.values(), expected), 8e-6);
            BOOST_CHECK_SMALL(distance(turning.values(), product(expected, series(width, gain))),
                              8e-6);
            BOOST_CHECK_SMALL(
                distance(added.values(),
                         tabulate(width, [&](int i) { return 1.0 + gain * expected[i]; })),
                8e-6);
        });
    }
}

BOOST_AUTO_TEST_CASE(sums_and_steps_match_plain_loops)
{
    for_each_width([](int width, std::mt19937& generator) {
        const auto& math = kernels::row_math();
        row first(random_series(width, generator)), second(random_series(width, generator));
        row weight(random_weights(width, generator));
        const series a = first.values(), b = second.values(), w = weight.reals();

        BOOST_CHECK_LT(sum_error(math.total(first, width), first.reals()), 1);
        BOOST_CHECK_LT(
            sum_error(math.dot(first, second, width), product(first.reals(), second.reals())), 1);
        BOOST_CHECK_LT(sum_error(math.energy(first, weight, width), product(conj_product(a, a), w)),
                       1);
        BOOST_CHECK_EQUAL(math.count_positive(weight, width),
                          width - std::count(w.begin(), w.end(), 0.0));
        BOOST_CHECK_EQUAL(
            math.count_positive(first, width),
            std::count_if(a.begin(), a.end(), [](complex z) { return z.real() > 0; }));

        const auto a_plus = [&](const series& factors, double sign) {
            return tabulate(width, [&](int i) { return a[i] + sign * factors[i] * b[i]; });
        };
        row out = second;
        math.add_scaled(first, out, -0.75f, 2 * width, out);
        BOOST_CHECK_SMALL(distance(out.values(), a_plus(series(width, 0.75), -1)), 1e-6);
        math.add_weighted(first, second, weight, width, out);
        BOOST_CHECK_SMALL(distance(out.values(), a_plus(w, 1)), 1e-6);

        const series residual = a_plus(w, -1);
        const series misfits = tabulate(
            width, [&](int i) { return w[i] == 0.0 ? 0 : std::norm(residual[i]) / w[i].real(); });
        BOOST_CHECK_LT(sum_error(math.misfit(first, weight, second, width, out), misfits), 1);
        BOOST_CHECK_SMALL(distance(out.values(), residual), 1e-6);

        math.weigh(weight, width, first);
        BOOST_CHECK_SMALL(distance(first.values(), product(a, w)), 1e-6);
    });
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(path_math)

BOOST_AUTO_TEST_CASE(products_with_paths_match_plain_loops)
{
    for_each_width([](int width, std::mt19937& generator) {
        const auto& math = kernels::path_math();
        const int count = width <= 48 ? 9 : 2, origin = -width / 3;
        table shapes = random_paths(count, width, generator);
        const kernels::rows steering = as_rows(shapes, width);
        row residual(random_series(width, generator)), weight(random_weights(width, generator));

        std::vector<gr_complex> gains = rounded(random_series(count, generator));
        row response(width);
        math.combine(steering, gains.data(), count, width, response);
        series expected(width);
        for (int p = 0; p < count; ++p)
            for (int i = 0; i < width; ++i)
                expected[i] += complex(gains[p]) * shapes[p][i];
        BOOST_CHECK_SMALL(distance(response.values(), expected), 2e-6);

        kernels::matrix gram, normal;
        math.project(steering, count, residual, 0.5f, width, gains.data());
        math.gram(steering, count, weight, width, gram);
        math.normal_equations(steering, count, weight, residual, static_cast<float>(origin), width,
                              normal);
        BOOST_REQUIRE_EQUAL(gram.n_rows(), count);
        BOOST_REQUIRE_EQUAL(normal.n_rows(), 2 * count);
        for (int p = 0; p < count; ++p)
            shapes.push_back(
                tabulate(width, [&](int i) { return shapes[p][i] * complex(origin + i); }));
        for (int p = 0; p < 2 * count; ++p) {
            const series pull = conj_product(shapes[p], residual.values());
            BOOST_CHECK_LT(sum_error(normal(p, 2 * count), pull), 1);
            if (p < count)
                BOOST_CHECK_LT(sum_error(2.0f * gains[p], pull), 1);
            const series weighted = product(weight.reals(), shapes[p]);
            for (int q = 0; q < 2 * count; ++q) {
                const series terms = conj_product(weighted, shapes[q]);
                BOOST_CHECK_LT(sum_error(normal(p, q), terms), 1);
                if (p < count && q < count)
                    BOOST_CHECK_LT(sum_error(gram(p, q), terms), 1);
            }
        }
    });
}

BOOST_AUTO_TEST_CASE(sweep_gives_the_inverse_and_the_schur_complement)
{
    for_each_size({ 1, 2, 3, 8, 15, 16, 17, 35 }, [](int count, std::mt19937& generator) {
        const int size = count + 2;
        table draws(size + 1), given(size);
        for (series& draw : draws)
            draw = random_series(4 * static_cast<std::size_t>(size), generator);
        kernels::matrix system;
        system.reset(size, size + 1);
        for (int p = 0; p < size; ++p) {
            given[p] =
                tabulate(size + 1, [&](int q) { return inner(draws[p], draws[q]) / (4.0 * size); });
            for (int q = 0; q <= size; ++q)
                system.set(p, q, gr_complex(given[p][q]));
        }
        std::vector<float> pivots(count);
        kernels::path_math().sweep(system, count, 1e-6f, pivots.data());

        for (int q = 0; q <= size; ++q) {
            const solution solved = solve(given, tabulate(count, [&](int p) {
                                              return q < count ? complex(p == q) : given[p][q];
                                          }));
            series expected = solved.values;
            for (int p = count; p < size; ++p)
                expected.push_back((q < count ? 0 : given[p][q]) -
                                   total(product(solved.values, given[p])));
            BOOST_CHECK_SMALL(
                distance(tabulate(size, [&](int p) { return system(p, q); }), expected), 3e-6);
        }
        complex ratio = solve(given, series(count)).determinant;
        for (float pivot : pivots)
            ratio /= pivot;
        BOOST_CHECK_SMALL(std::abs(ratio - 1.0), 1e-5);
    });
}

BOOST_AUTO_TEST_CASE(sweep_raises_the_pivot_of_a_singular_matrix)
{
    for_each_simd_target([] {
        kernels::matrix ones;
        ones.reset(2, 2);
        ones.real(0, 0) = ones.real(0, 1) = ones.real(1, 0) = ones.real(1, 1) = 1;
        float pivots[2];
        kernels::path_math().sweep(ones, 2, 0.125f, pivots);
        BOOST_CHECK_EQUAL(pivots[1], 0.125f);
        BOOST_CHECK_EQUAL(ones(1, 1), gr_complex(8));
    });
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(search_math)

BOOST_AUTO_TEST_CASE(limit_keeps_the_phase_on_and_between_carriers)
{
    for_each_width([](int width, std::mt19937& generator) {
        series cells = random_series(width, generator);
        cells[5] *= 10;
        std::vector<float> given(2 * width + 1);
        std::copy_n(static_cast<float*>(row(cells)), 2 * width, given.begin());
        row whole(width), half(width), power(series(width, 1));
        kernels::search_math().limit(given.data(), width, whole, half, power);

        const double knee = inner(cells, cells).real() / (4 * width);
        const auto limited = [&](complex cell) { return cell / std::sqrt(std::norm(cell) + knee); };
        const auto on = [&](int i) { return limited(cells[i]); };
        const auto between = [&](int i) { return limited((cells[i] - cells[i + 1]) * M_SQRT1_2); };
        BOOST_CHECK_SMALL(distance(whole.values(), tabulate(width, on)), 2e-6);
        BOOST_CHECK_SMALL(distance(tabulate(width - 1, [&](int i) { return half.at(i); }),
                                   tabulate(width - 1, between)),
                          2e-6);
        BOOST_CHECK_SMALL(
            distance(power.reals(), tabulate(width, [&](int i) { return 1 + std::norm(on(i)); })),
            2e-6);
    });
}

BOOST_AUTO_TEST_CASE(clip_lowers_an_interferer_and_nothing_else)
{
    for_each_width([](int width, std::mt19937&) {
        const float share = 2.0f / static_cast<float>(width);
        series expected = tone({ 0.1, 0.37 }, width);
        expected[3] *= 100;
        row cells(expected);
        const float energy = kernels::search_math().clip(cells, width, share);
        BOOST_CHECK_LT(sum_error(energy, conj_product(cells.values(), cells.values())), 1);

        // The first round limits the interferer to its share; later ones go no lower than the rest.
        const double power = std::norm(cells.at(3));
        BOOST_CHECK_LT(power, std::min(1.001 * share * (width + 9999), 0.01 * 9999 + 3));
        BOOST_CHECK_GT(power, 1.99);
        expected[3] *= std::sqrt(power) / 100;
        BOOST_CHECK_SMALL(distance(cells.values(), expected), 2e-6);
    });
}

BOOST_AUTO_TEST_CASE(correlate_matches_a_plain_loop)
{
    for_each_width([](int n_shifts, std::mt19937& generator) {
        const int reach = 21, width = kernels::padded(n_shifts + reach);
        const table cells = { random_series(width, generator), random_series(width, generator) };
        const kernels::rows given = as_rows(cells, width);
        const std::vector<kernels::cell_pair> pairs = { { 0, 1, { 0, 1 } },
                                                        { 7, 2 * width + 7, { 0.6f, -0.8f } },
                                                        { 2 * width + reach, 3, -1 } };
        row score(series(n_shifts, 1));
        kernels::search_math().correlate(given[0], width, pairs.data(), 3, n_shifts, score);
        const series expected = tabulate(n_shifts, [&](int shift) {
            const auto cell = [&](int at) { return cells[at / (2 * width)][at % width + shift]; };
            complex sum;
            for (const auto& pair : pairs)
                sum += std::conj(cell(pair.first) * complex(pair.turn)) * cell(pair.second);
            return 1 + std::norm(sum) / 3;
        });
        BOOST_CHECK_SMALL(distance(score.reals(), expected), 1e-5);
    });
}

BOOST_AUTO_TEST_SUITE_END()
