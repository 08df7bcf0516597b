// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/angles.h"

#include <boost/test/unit_test.hpp>

#include <random>

using namespace gr::sparsechan;

namespace {

using positions = std::vector<antenna_array::position>;
constexpr double radians = M_PI / 180;

struct scene {
    antenna_array antennas;
    double angle, elevation = 0;
    float variance = 1e-3f;
    int n_ports = 1;
    //! Radians rms, at each antenna, that the estimator is not told of.
    double phase_error = 0;
    int n_dead = 0;
};

//! Rms over many draws, in degrees.
struct errors {
    double angle = 0, angle_bar = 0, elevation = 0, elevation_bar = 0;
};

errors measure(const scene& given)
{
    constexpr int n_paths = 400;
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    const double turn = given.angle * radians, rise = given.elevation * radians;
    const auto& array = given.antennas;

    channel_estimate estimate;
    estimate.n_ports = given.n_ports;
    estimate.delays.resize(n_paths);
    for (int antenna = 0; antenna < array.size(); ++antenna) {
        const auto [x, y, z] = array.positions()[antenna];
        const double phase =
            2 * M_PI *
            ((x * std::sin(turn) + y * std::cos(turn)) * std::cos(rise) + z * std::sin(rise));
        const std::complex<double> own = array.gains().empty() ? 1 : array.gains()[antenna];
        estimate.antenna_used.push_back(antenna >= given.n_dead);
        for (int each = 0; each < given.n_ports * n_paths; ++each) {
            const std::complex<double> noise = { normal(random), normal(random) };
            const auto wave = std::polar(1.0, each + phase + given.phase_error * normal(random));
            estimate.gains.emplace_back(
                antenna < given.n_dead ? 1 : own * wave + noise * std::sqrt(given.variance / 2.0));
        }
    }
    find_angles(array, std::vector(estimate.gains.size(), given.variance).data(), estimate);

    const auto rms = [](const std::vector<float>& values, double truth) {
        double sum = 0;
        for (const float value : values)
            sum += std::norm(std::remainder(value - truth, 360));
        return std::sqrt(sum / n_paths);
    };
    BOOST_REQUIRE_EQUAL(estimate.angles.size(), n_paths);
    BOOST_REQUIRE_EQUAL(estimate.elevations.size(), array.axes().size() == 2 ? n_paths : 0);
    return { rms(estimate.angles, given.angle), rms(estimate.angle_std, 0),
             rms(estimate.elevations, given.elevation), rms(estimate.elevation_std, 0) };
}

//! The error is small, and its bar tells its size.
void check(double error, double bar, double most, double leeway = 1.2)
{
    BOOST_CHECK_LT(error, most);
    BOOST_CHECK_LT(error, leeway * bar);
    BOOST_CHECK_LT(bar, leeway * error);
}

const antenna_array four = antenna_array::line({ 0, 0.5, 1, 1.5 });

positions circle(int count, double radius)
{
    positions places;
    for (int at = 0; at < count; ++at)
        places.push_back({ radius * std::cos(2 * M_PI * at / count),
                           radius * std::sin(2 * M_PI * at / count), 2 });
    return places;
}

} // namespace

BOOST_AUTO_TEST_SUITE(angles)

BOOST_AUTO_TEST_CASE(a_line_meets_the_cramer_rao_bound)
{
    for (const int n_ports : { 1, 3 }) {
        for (const double angle : { -70.0, 0.0, 33.0 }) {
            // The places' squared distances from their middle add up to 1.25.
            const double bound = std::sqrt(1e-3 / (2 * 1.25 * n_ports)) /
                                 (2 * M_PI * std::cos(angle * radians) * radians);
            const errors got = measure({ four, angle, 0, 1e-3f, n_ports });
            check(got.angle, got.angle_bar, 1.1 * bound);
        }
    }
}

BOOST_AUTO_TEST_CASE(uneven_places_and_channel_gains_are_followed)
{
    const errors got =
        measure({ antenna_array::line({ 3, -1, 0.4, 0 }, { 1, { 0, 2 }, -0.5f, { 1, 1 } }), -41 });
    check(got.angle, got.angle_bar, 0.15);
}

BOOST_AUTO_TEST_CASE(a_flat_circle_sees_all_around)
{
    for (const double angle : { -179.9, -100.0, 20.0, 135.0 }) {
        const errors raised = measure({ antenna_array(circle(5, 0.4)), angle, 40 });
        check(raised.angle, raised.angle_bar, 0.6);
        check(raised.elevation, raised.elevation_bar, 0.7);
        const errors level = measure({ antenna_array(circle(5, 0.4)), angle, 0 });
        check(level.angle, level.angle_bar, 0.4);
        check(level.elevation, level.elevation_bar, 6, 2);
    }
}

BOOST_AUTO_TEST_CASE(an_upright_panel_looks_ahead)
{
    const positions panel = {
        { 0, 1, 0 }, { 0.5, 1, 0 }, { 1, 1, 0 }, { 0, 1, 0.5 }, { 0.5, 1, 0.5 }
    };
    const errors got = measure({ antenna_array(panel), 25, -15 });
    check(got.angle, got.angle_bar, 0.4);
    check(got.elevation, got.elevation_bar, 0.5);
}

BOOST_AUTO_TEST_CASE(the_bars_cover_what_the_gains_cannot_tell)
{
    // Two lobes are equal, and the one nearer to broadside is given.
    const errors apart = measure({ antenna_array::line({ 0, 1, 2 }), 10 });
    BOOST_CHECK_LT(apart.angle, 0.2);
    BOOST_CHECK_GT(apart.angle_bar, 40);

    const errors weak = measure({ four, 20, 0, 0.7f });
    check(weak.angle, weak.angle_bar, 25, 2);
    const errors uncalibrated = measure({ four, 20, 0, 1e-6f, 1, 0.1 });
    check(uncalibrated.angle, uncalibrated.angle_bar, 1);
}

BOOST_AUTO_TEST_CASE(antennas_that_were_not_used_have_no_say)
{
    const errors three = measure({ four, 20, 0, 1e-3f, 1, 0, 1 });
    check(three.angle, three.angle_bar, 0.35);
    for (const int n_dead : { 3, 4 })
        BOOST_CHECK_GT(measure({ four, 20, 0, 1e-3f, 1, 0, n_dead }).angle_bar, 30);
}

BOOST_AUTO_TEST_SUITE_END()
