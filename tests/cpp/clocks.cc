// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/series_fit.h"
#include "kernel_rows.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! The joint Gaussian of a line's levels and rates, at times counted from the first.
struct dense_line {
    line_covariance prior;
    line_noise noise;

    double level_with_level(double s, double t) const
    {
        const double early = std::min(s, t), late = std::max(s, t);
        return prior.level + prior.cross * (s + t) + prior.rate * s * t + noise.level * early +
               noise.rate * early * early * (late / 2 - early / 6);
    }
    //! The rate at \p s, and the level at \p t.
    double rate_with_level(double s, double t) const
    {
        const double early = std::min(s, t);
        return prior.cross + prior.rate * t + noise.rate * early * (t - early / 2);
    }
};

//! A line of slope 0.02 at unit steps, with noise of deviation 0.01, and with \p extra(index).
template <class Extra>
list<timed_measurement> noisy_line(int count, std::mt19937& generator, const Extra& extra)
{
    std::normal_distribution<double> noise(0, 0.01);
    list<timed_measurement> line;
    for (int i = 0; i < count; ++i)
        line.push_back({ 1.0 * i, 0.02 * i + extra(i) + noise(generator), 1e4 });
    return line;
}

} // namespace

BOOST_AUTO_TEST_SUITE(clocks)

BOOST_AUTO_TEST_CASE(line_smoother_matches_a_dense_solve)
{
    const dense_line models[] = { { { 2, 0, 0 }, {} },
                                  { { 2, 0.1, 0.3 }, {} },
                                  { { 0.5, 0, 0.1 }, { 0.2, 0 } },
                                  { { 1, -0.2, 0.3 }, { 0.1, 0.05 } } };
    const line<double> start{ -2, 0.3 };
    std::mt19937 generator(1);
    for (const dense_line& model : models) {
        for (const int count : { 40, 1, 2, 7 }) {
            const series values = values_of(as_reals(random_series(count, generator)));
            std::vector<double> times, weights;
            for (const complex& weight : random_weights(count, generator)) {
                times.push_back((times.empty() ? 5 : times.back()) +
                                0.25 * static_cast<double>(1 + generator() % 5));
                weights.push_back(300 * weight.real());
            }
            line_smoother<double> smoother(start, model.prior);
            double found_cost = 0;
            for (int i = 0; i < count; ++i) {
                smoother.advance(times[i] - times[std::max(0, i - 1)], model.noise);
                const double innovation = values[i].real() - smoother.state.level;
                found_cost +=
                    square(innovation) * smoother.measure(innovation, weights[i]).innovation_weight;
            }
            const list<line<double>> smoothed = smoother.smooth();

            // Measurements are scaled to unit noise, so that a weight of zero needs no exception.
            const auto elapsed = [&](int i) { return times[i] - times[0]; };
            const auto scaled = [&](const auto& value_at) {
                return tabulate(count, [&](int i) { return std::sqrt(weights[i]) * value_at(i); });
            };
            const auto with_level = [&](int at) {
                return scaled(
                    [&](int i) { return model.level_with_level(elapsed(at), elapsed(i)); });
            };
            const auto with_rate = [&](int at) {
                return scaled(
                    [&](int i) { return model.rate_with_level(elapsed(at), elapsed(i)); });
            };
            table covariance;
            for (int i = 0; i < count; ++i) {
                covariance.push_back(product(with_level(i), series(count, std::sqrt(weights[i]))));
                covariance[i][i] += 1;
            }
            const series errors =
                scaled([&](int i) { return values[i] - start.level - start.rate * elapsed(i); });
            const solution solved = solve(covariance, errors);
            for (int i = 0; i < count; ++i) {
                const complex level =
                    start.level + start.rate * elapsed(i) + inner(with_level(i), solved.values);
                BOOST_CHECK_SMALL(std::abs(smoothed[i].level - level), 1e-8);
                BOOST_CHECK_SMALL(
                    std::abs(smoothed[i].rate - start.rate - inner(with_rate(i), solved.values)),
                    1e-8);
            }
            const double cost =
                inner(errors, solved.values).real() + std::log(solved.determinant.real());
            BOOST_CHECK_CLOSE_FRACTION(found_cost + smoother.log_determinant(), cost, 1e-9);
            const series last = with_rate(count - 1);
            const double rate_variance = model.prior.rate + model.noise.rate * elapsed(count - 1) -
                                         inner(last, solve(covariance, last).values).real();
            BOOST_CHECK_SMALL(smoother.covariance.rate - rate_variance, 1e-9);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_straight_line_gets_no_walk_and_an_honest_rate)
{
    std::mt19937 generator(1);
    constexpr int n_draws = 2000;
    int n_bent = 0;
    double deviations = 0;
    for (int draw = 0; draw < n_draws; ++draw) {
        const series_fit fit =
            fit_wandering_line(noisy_line(30, generator, [](int) { return 0; }), { 0, 1 });
        n_bent += fit.walk > 0 || fit.n_jumps > 0;
        deviations += square(fit.rate.value - 0.02) * fit.rate.weight / n_draws;
    }
    BOOST_CHECK_LE(n_bent, 2);
    BOOST_CHECK_CLOSE(deviations, 1, 10);
}

BOOST_AUTO_TEST_CASE(a_jump_leaves_the_rate_alone)
{
    std::mt19937 generator(2);
    const series_fit fit = fit_wandering_line(
        noisy_line(40, generator, [](int i) { return i < 25 ? 0 : 0.3; }), { 0, 1 });
    BOOST_CHECK_EQUAL(fit.n_jumps, 1);
    BOOST_CHECK_SMALL(fit.rate.value - 0.02, 1e-3);
    BOOST_CHECK_SMALL(fit.levels[25] - fit.levels[24] - 0.32, 0.02);
}

BOOST_AUTO_TEST_CASE(a_walk_is_measured_and_widens_the_doubt)
{
    std::mt19937 generator(3);
    std::normal_distribution<double> step(0, 0.02);
    double level = 0;
    const series_fit fit = fit_wandering_line(
        noisy_line(400, generator, [&](int) { return level += step(generator); }), { 0, 1 });
    BOOST_CHECK_SMALL(std::log(fit.walk / 4e-4), std::log(2.5));
    BOOST_CHECK_SMALL(std::log(fit.rate.weight * 4e-4 / 400), std::log(2.5));
}

BOOST_AUTO_TEST_SUITE_END()
