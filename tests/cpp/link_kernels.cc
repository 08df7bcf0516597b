// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/alphabets.h"
#include "kernel_rows.h"
#include "kernels/link_math.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! One cell at all antennas, each scaled to noise of unit variance.
struct white_cell {
    series received;
    table responses; //!< For each port.

    int n_ports() const { return size_of(responses); }
    //! H^H H + diag(priors)
    table precision(const series& priors) const
    {
        table matrix;
        for (int p = 0; p < n_ports(); ++p)
            matrix.push_back(tabulate(n_ports(), [&](int q) {
                return inner(responses[p], responses[q]) + (p == q ? priors[p] : 0);
            }));
        return matrix;
    }
    //! R^-1 h, where R is the covariance of the noise and of the other ports, at unit power.
    series filter(int port) const
    {
        table others;
        for (int a = 0; a < size_of(received); ++a) {
            others.push_back(tabulate(size_of(received), [&](int b) {
                complex sum = a == b ? 1 : 0;
                for (int q = 0; q < n_ports(); ++q)
                    sum += q == port ? 0 : responses[q][a] * std::conj(responses[q][b]);
                return sum;
            }));
        }
        return solve(others, responses[port]).values;
    }
    double sinr(int port) const { return inner(filter(port), responses[port]).real(); }
};

struct stream_belief {
    explicit stream_belief(int n_ports) : mean(n_ports), covariance(n_ports, series(n_ports)) {}

    series mean;
    table covariance;
};

//! The sum over every choice of a point for each port.
stream_belief joint_posterior(const white_cell& cell, const series& points)
{
    const int n_ports = cell.n_ports();
    table choices(1);
    for (int p = 0; p < n_ports; ++p)
        for (const series& head : std::exchange(choices, {}))
            for (const complex& point : points)
                choices.emplace_back(head).push_back(point);
    std::vector<double> costs;
    for (const series& sent : choices) {
        series left = cell.received;
        for (int p = 0; p < n_ports; ++p)
            for (int a = 0; a < size_of(left); ++a)
                left[a] -= cell.responses[p][a] * sent[p];
        costs.push_back(inner(left, left).real());
    }
    const double least = *std::min_element(costs.begin(), costs.end());
    const series odds = tabulate(size_of(costs), [&](int c) { return std::exp(least - costs[c]); });
    const auto mean_of = [&](const auto& value) {
        return inner(odds, tabulate(size_of(odds), [&](int c) { return value(choices[c]); })) /
               total(odds);
    };
    stream_belief made(n_ports);
    for (int p = 0; p < n_ports; ++p)
        made.mean[p] = mean_of([&](const series& x) { return x[p]; });
    for (int p = 0; p < n_ports; ++p)
        made.covariance[p] = tabulate(n_ports, [&](int q) {
            return mean_of([&](const series& x) {
                return (x[p] - made.mean[p]) * std::conj(x[q] - made.mean[q]);
            });
        });
    return made;
}

//! One step of expectation propagation, from Gaussian priors of unit power.
stream_belief propagated_posterior(const white_cell& cell, const series& points)
{
    const int n_ports = cell.n_ports();
    series priors, pulls;
    for (int p = 0; p < n_ports; ++p) {
        const double sinr = cell.sinr(p), root = std::sqrt(sinr);
        const complex separated = inner(cell.filter(p), cell.received) / sinr;
        const stream_belief decided =
            joint_posterior({ { root * separated }, { series{ root } } }, points);
        const double variance =
            std::clamp(decided.covariance[0][0].real(), 1e-6 / sinr, 0.8 / sinr);
        // The Gaussian prior that would have given the decision's mean and variance.
        const double precision = 1 / variance - sinr;
        const complex mean = (decided.mean[0] / variance - separated * sinr) / precision;
        priors.emplace_back(std::max(precision, 1.0));
        pulls.push_back(inner(cell.responses[p], cell.received) + priors[p] * mean);
    }
    stream_belief made(n_ports);
    const table precision = cell.precision(priors);
    made.mean = solve(precision, pulls).values;
    for (int q = 0; q < n_ports; ++q) {
        const series unit = tabulate(n_ports, [&](int p) { return p == q ? 1 : 0; }),
                     column = solve(precision, unit).values;
        for (int p = 0; p < n_ports; ++p)
            made.covariance[p][q] = column[p];
    }
    return made;
}

//! One symbol of pilots, data and unused carriers. Every fifth cell of antenna 1 has no weight.
struct link_symbol {
    static constexpr int width = 48, origin = -19;
    static constexpr float symbol_weight = 0.75f, gain = 1.25f;
    static constexpr phase_ramp phase = { 12.3, -0.0171 };
    static constexpr std::array<phase_ramp, 4> port_phases = {
        { {}, { 0.2, 0.003 }, { -0.4, 0 }, { 0.7, -0.01 } }
    };

    link_symbol(link_shape links, const series& points, float noise)
        : shape(links), noise_var(noise), sent(links.ports * width), known(sent), is_data(width)
    {
        std::mt19937 generator(links.links());
        std::uniform_real_distribution<double> weight(0.5, 1.5);
        response = random_series(static_cast<std::size_t>(links.links()) * width, generator);
        weights = tabulate(links.antennas * width, [&](int at) {
            return at / width == 1 && at % 5 == 0 ? 0 : weight(generator);
        });
        for (int at = 0; at < size_of(sent); ++at) {
            const int i = at % width;
            is_data[i] = i % 4 != 0 && i % 16 != 1;
            if (is_data[i] != 0.0)
                sent[at] = points[generator() % points.size()];
            else if (i % 8 == 0 || (i % 4 == 0 && at / width == links.ports - 1))
                sent[at] = known[at] = 1.3 * turned(0.37 * at);
        }
        received = random_series(weights.size(), generator);
        for (int at = 0; at < size_of(received); ++at) {
            received[at] *= std::sqrt(double{ noise_var });
            for (int p = 0; p < shape.ports; ++p)
                received[at] += link(at / width, p, at % width) * sent[p * width + at % width];
        }
    }

    static complex turn(int port, int i)
    {
        return turned(port_phases[port].start + port_phases[port].step * i);
    }
    complex link(int antenna, int port, int i) const
    {
        return response[(antenna * shape.ports + port) * width + i] * turn(port, i);
    }
    double root_precision(int antenna, int i) const
    {
        return std::sqrt(weights[antenna * width + i].real() * symbol_weight / noise_var);
    }
    white_cell cell(int i) const
    {
        const auto whitened = [&](const auto& value) {
            return tabulate(shape.antennas, [&](int a) { return value(a) * root_precision(a, i); });
        };
        white_cell made{ whitened([&](int a) { return received[a * width + i]; }), {} };
        for (int p = 0; p < shape.ports; ++p)
            made.responses.push_back(whitened([&](int a) { return link(a, p, i); }));
        return made;
    }
    complex_row as_given() const
    {
        const series turns = phasors(phase, width);
        return as_row(tabulate(size_of(received), [&](int at) {
            return received[at] * turns[at % width] * double{ gain };
        }));
    }

    link_shape shape;
    float noise_var;
    //! Stacks. `received` lacks the symbol's phase and gain, and `response` the ports' turns.
    series sent, known, is_data, response, weights, received;
};

//! What the E-step should leave of a symbol.
struct expected_sums {
    explicit expected_sums(const link_symbol& given)
        : mean(given.sent.size()), gradient(given.response.size()), residual(given.weights.size()),
          count(residual), pulls(given.shape.ports)
    {
    }

    void add(const link_symbol& given, int i, const stream_belief& belief)
    {
        constexpr int width = link_symbol::width;
        const int n_ports = given.shape.ports;
        for (int a = 0; a < given.shape.antennas; ++a) {
            const int at = a * width + i;
            const series links = tabulate(n_ports, [&](int p) { return given.link(a, p, i); });
            const complex error = given.received[at] - total(product(links, belief.mean));
            residual[at] = std::norm(error) * link_symbol::symbol_weight;
            count[at] = 1;
            for (int p = 0; p < n_ports; ++p) {
                const complex spread = inner(belief.covariance[p], links),
                              slope = std::conj(belief.mean[p]) * error - spread;
                mean[p * width + i] = belief.mean[p];
                gradient[(a * n_ports + p) * width + i] = slope *
                                                          std::conj(link_symbol::turn(p, i)) *
                                                          double{ link_symbol::symbol_weight };
                count[at] -=
                    (std::conj(links[p]) * spread).real() * square(given.root_precision(a, i));
                pulls[p] += std::conj(links[p]) * slope * given.weights[at];
            }
        }
    }

    series mean, gradient, residual, count, pulls;
};

template <class Posterior>
void check_e_step(const link_symbol& given,
                  const series& points,
                  const kernels::stream_prior* prior,
                  const Posterior& posterior)
{
    constexpr int width = link_symbol::width;
    constexpr double tolerance = 2e-3;
    const int n_ports = given.shape.ports;
    std::vector<stream_belief> beliefs(width, stream_belief(n_ports));
    for (int i = 0; i < width; ++i) {
        if (given.is_data[i] == 0.0)
            beliefs[i].mean = tabulate(n_ports, [&](int p) { return given.known[p * width + i]; });
        else if (prior != nullptr)
            beliefs[i] = posterior(given.cell(i), points);
    }
    const complex_row response = as_row(given.response);
    const real_row weights = as_reals(given.weights);

    BOOST_TEST_CONTEXT(given.shape.antennas << " x " << n_ports << ", " << points.size()
                                            << " points")
    for_each_simd_target([&] {
        kernels::carrier_sums sums(width, given.shape);
        kernels::sent_cells sent;
        std::vector<kernels::symbol_sums> of_ports(n_ports);
        const kernels::symbol_sums of_all = kernels::link_math().expect(
            { given.as_given(), as_row(given.known), as_reals(given.is_data), link_symbol::phase,
              link_symbol::gain, link_symbol::symbol_weight },
            link_symbol::port_phases.data(), prior,
            { response, weights, given.noise_var, link_symbol::origin, given.shape }, sums, &sent,
            of_ports.data());

        // Data in a deep fade may be left out, but few lie in one.
        expected_sums expected(given);
        int n_left_out = 0;
        for (int i = 0; i < width; ++i) {
            if (given.is_data[i] != 0.0 && prior != nullptr && sent.mean[i] == 0.0f)
                ++n_left_out;
            else if (inner(beliefs[i].mean, beliefs[i].mean) != 0.0)
                expected.add(given, i, beliefs[i]);
        }
        BOOST_CHECK_LE(n_left_out, width / 8);
        BOOST_CHECK_SMALL(distance(values_of(sent.mean), expected.mean), tolerance);
        BOOST_CHECK_SMALL(distance(values_of(sums.gradient), expected.gradient), tolerance);
        BOOST_CHECK_SMALL(distance(values_of(sums.residual), expected.residual), tolerance);
        BOOST_CHECK_SMALL(distance(values_of(sums.count), expected.count), tolerance);
        BOOST_CHECK_SMALL(std::abs(complex(of_all.pull) - total(expected.pulls)), 10 * tolerance);
        BOOST_CHECK_CLOSE_FRACTION(
            of_all.residual,
            inner(given.weights, expected.residual).real() / link_symbol::symbol_weight, tolerance);
        for (int p = 0; p < n_ports && n_ports > 1; ++p)
            BOOST_CHECK_SMALL(std::abs(complex(of_ports[p].pull) - expected.pulls[p]),
                              10 * tolerance);
    });
}

struct example {
    link_shape shape;
    series points;
    //! It leaves some decisions in doubt.
    float noise_var;
};

} // namespace

BOOST_AUTO_TEST_SUITE(link_math)

BOOST_AUTO_TEST_CASE(e_step_on_known_cells)
{
    for (const link_shape shape : { link_shape{ 16, 1 }, { 1, 2 }, { 2, 3 }, { 3, 4 } })
        check_e_step({ shape, qam(2, 2), 0.1f }, {}, nullptr, joint_posterior);
}

BOOST_AUTO_TEST_CASE(few_choices_of_data_are_weighed_exactly)
{
    const example examples[] = {
        { { 3, 1 }, qam(4, 4), 0.2f },  { { 1, 2 }, qam(2, 2), 0.02f },
        { { 2, 2 }, qam(4, 4), 0.03f }, { { 3, 2 }, phasors({ 0.01, 0.125 }, 8), 0.1f },
        { { 3, 3 }, qam(2, 1), 0.3f },  { { 4, 4 }, qam(2, 2), 0.3f }
    };
    for (const auto& [shape, points, noise_var] : examples) {
        const alphabet studied(rounded(points).data(), size_of(points));
        const kernels::stream_prior prior(studied, shape.ports, 0);
        check_e_step({ shape, points, noise_var }, points, &prior, joint_posterior);
    }
}

BOOST_AUTO_TEST_CASE(many_choices_take_one_step_of_expectation_propagation)
{
    // 64-QAM needs spare antennas: in a fade, more levels matter than the three that are weighed.
    const example examples[] = { { { 4, 2 }, qam(8, 8), 0.01f },
                                 { { 4, 3 }, phasors({ 0.01, 0.125 }, 8), 0.1f },
                                 { { 6, 4 }, qam(4, 4), 0.1f } };
    for (const auto& [shape, points, noise_var] : examples) {
        const alphabet studied(rounded(points).data(), size_of(points));
        const kernels::stream_prior prior(studied, shape.ports, 0);
        check_e_step({ shape, points, noise_var }, points, &prior, propagated_posterior);
    }
}

BOOST_AUTO_TEST_CASE(the_filter_is_the_unbiased_one_of_least_error)
{
    constexpr int width = link_symbol::width, count = width - 3;
    for (const link_shape shape : { link_shape{ 4, 1 }, { 1, 2 }, { 2, 2 }, { 5, 3 }, { 4, 4 } }) {
        const link_symbol given(shape, qam(2, 2), 0.05f);
        const float noise_var = given.noise_var / link_symbol::symbol_weight;
        const complex_row response = as_row(tabulate(size_of(given.response), [&](int at) {
            return given.response[at] * link_symbol::turn(at / width % shape.ports, at % width);
        }));
        table cells(shape.ports), sinrs(shape.ports);
        series determinants;
        for (int i = 0; i < count; ++i) {
            const white_cell cell = given.cell(i);
            const series ones(shape.ports, 1);
            determinants.push_back(solve(cell.precision(ones), ones).determinant);
            for (int p = 0; p < shape.ports; ++p) {
                sinrs[p].emplace_back(cell.sinr(p));
                cells[p].push_back(inner(cell.filter(p), cell.received) / sinrs[p][i]);
            }
        }
        const auto relative_error = [](const real_row& found, int first, const series& expected,
                                       double unit) {
            return distance(
                tabulate(count, [&](int i) { return found[first + i] / unit / expected[i]; }),
                series(count, 1));
        };
        BOOST_TEST_CONTEXT(shape.antennas << " x " << shape.ports)
        for_each_simd_target([&] {
            const kernels::stream_filter filter = kernels::link_math().make_filter(
                { response, as_reals(given.weights), noise_var, 0, shape }, 1);
            BOOST_CHECK_SMALL(relative_error(filter.determinants, 0, determinants, 1), 2e-3);
            for (int p = 0; p < shape.ports; ++p) {
                BOOST_CHECK_SMALL(relative_error(filter.precisions, p * width, sinrs[p], noise_var),
                                  2e-3);
                std::vector<gr_complex> out(count);
                kernels::link_math().equalize(
                    { given.as_given(), {}, {}, link_symbol::phase, link_symbol::gain, 1 },
                    filter.taps, shape, p, count, out.data());
                // In standard deviations of each cell's own error.
                const series errors = tabulate(count, [&](int i) {
                    return (complex(out[i]) - cells[p][i]) * std::sqrt(sinrs[p][i]);
                });
                BOOST_CHECK_SMALL(distance(errors, series(count)), 2e-3);
            }
        });
    }
}

BOOST_AUTO_TEST_SUITE_END()
