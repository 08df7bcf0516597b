// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/soft_bits.h"
#include "simd_targets.h"

#include <algorithm>
#include <random>

namespace gr::sparsechan::test {
namespace {

using points_t = std::vector<gr_complex>;

//! Gray-coded, with the label's bits going to the two axes in turn.
points_t qam(int n_bits)
{
    points_t points(std::size_t{ 1 } << n_bits);
    for (unsigned label = 0; label < points.size(); ++label) {
        float level[2] = {};
        for (int bit = 0; bit < n_bits; ++bit) {
            float& axis = level[bit % 2];
            axis = (label >> bit & 1 ? 1 : -1) * ((1 << bit / 2) - axis);
        }
        points[label] = gr_complex(level[0], level[1]) / std::sqrt(float(points.size()));
    }
    return points;
}

points_t psk(int n_bits)
{
    points_t points(std::size_t{ 1 } << n_bits);
    for (unsigned step = 0; step < points.size(); ++step)
        points[step ^ step >> 1] = std::polar(1.0, 2 * M_PI * step / points.size());
    return points;
}

double distance(gr_complex cell, gr_complex point)
{
    return std::norm(std::complex<double>(cell) - std::complex<double>(point));
}

//! The squared distance to the nearest point whose label has \p value under \p mask.
double nearest(const points_t& points, gr_complex cell, unsigned mask, unsigned value)
{
    double least = INFINITY;
    for (unsigned label = 0; label < points.size(); ++label)
        if ((label & mask) == value)
            least = std::min(least, distance(cell, points[label]));
    return least;
}

void check_against_reference(const points_t& points, bit_order order, std::size_t n_cells)
{
    std::mt19937 random(n_cells);
    std::uniform_real_distribution<float> uniform(-1.5, 1.5);
    points_t cells(n_cells);
    std::vector<float> precisions(n_cells);
    for (std::size_t cell = 0; cell < n_cells; ++cell) {
        cells[cell] = { uniform(random), uniform(random) };
        precisions[cell] = std::exp(3 * uniform(random));
    }

    soft_demapper demapper(points, order);
    const int n_bits = demapper.bits_per_cell();
    std::vector<double> expected;
    for (gr_complex cell : cells)
        for (int place = 0; place < n_bits; ++place) {
            const unsigned mask = 1 << (order == bit_order::lsb_first ? place : n_bits - 1 - place);
            expected.push_back(nearest(points, cell, mask, 0) - nearest(points, cell, mask, mask));
        }

    for_each_simd_target([&] {
        std::vector<float> llrs(expected.size(), 1e9);
        demapper.llrs(cells.data(), precisions.data(), n_cells, llrs.data());
        double worst = 0;
        for (std::size_t bit = 0; bit < llrs.size(); ++bit)
            worst = std::max(worst, std::abs(llrs[bit] / precisions[bit / n_bits] - expected[bit]));
        BOOST_TEST(worst < 5e-6, points.size() << " points, " << n_cells << " cells: " << worst);
    });
}

} // namespace

BOOST_AUTO_TEST_SUITE(soft_bits)

BOOST_AUTO_TEST_CASE(llrs_match_a_plain_search)
{
    points_t shuffled = qam(4);
    std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(1));
    const points_t upright = { { 0, 1 }, { 0, -1 } };
    for (const auto& points :
         { qam(1), qam(2), qam(3), qam(4), qam(6), qam(8), psk(2), psk(3), shuffled, upright })
        for (const auto order : { bit_order::msb_first, bit_order::lsb_first })
            for (const std::size_t n_cells : { 0, 1, 3, 16, 49, 263 })
                check_against_reference(points, order, n_cells);
    check_against_reference(qam(12), bit_order::msb_first, 20);
}

BOOST_AUTO_TEST_CASE(what_is_not_finite_gives_zeros)
{
    const points_t cells = { { NAN, 0 }, { 1, INFINITY }, { 1, 1 }, { 1, 1 } };
    const std::vector<float> precisions = { 1, 1, NAN, INFINITY };
    for_each_simd_target([&] {
        for (const auto& points : { qam(4), psk(3) }) {
            soft_demapper demapper(points);
            std::vector<float> llrs(cells.size() * demapper.bits_per_cell(), 1);
            demapper.llrs(cells.data(), precisions.data(), cells.size(), llrs.data());
            BOOST_TEST(llrs == std::vector<float>(llrs.size()), boost::test_tools::per_element());
        }
    });
}

BOOST_AUTO_TEST_CASE(points_that_carry_no_whole_bits_are_refused)
{
    for (const std::size_t n_points : { 0, 1, 3, 12, 8192 })
        BOOST_CHECK_THROW(soft_demapper(points_t(n_points, 1)), std::invalid_argument);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace gr::sparsechan::test
