// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/pilot_plan.h"
#include "frames.h"

#include <boost/test/unit_test.hpp>

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! A frame of FFT 128 with this offset, as the search is given it.
struct searched_frame {
    searched_frame(known_cells kind, double cfo, double noise_var)
        : format(make_layout(128, kind)), sent(format, { 12, { 0.4, 3.3, 6.7 }, cfo, noise_var }),
          cells(format)
    {
        BOOST_REQUIRE(cells.describe(sent.view()) == frame_status::ok);
    }

    demodulator received() { return { view, one_antenna, cells.carriers(), plans }; }

    frame_format format;
    known_frame sent;
    frame_view view = sent.view();
    list<antenna_input> one_antenna{ antenna_input() };
    cell_map cells;
    fft_plans plans;
};

} // namespace

BOOST_AUTO_TEST_SUITE(offset_searches)

BOOST_AUTO_TEST_CASE(the_offset_is_in_the_first_range_for_any_known_cells)
{
    for (const auto kind : { known_cells::sync_words, known_cells::comb, known_cells::scattered }) {
        for (const double cfo : { 0.0, 0.26, -0.5, 3.74, -11.5, 15.1 }) {
            searched_frame frame(kind, cfo, 0.1);
            const pilot_plan plan(frame.cells, {}, frame.plans);
            const offset_range found =
                plan.offsets.find(frame.cells, plan.symbols, frame.received(), { 0, 16 }).front();
            BOOST_CHECK_SMALL(found.middle - cfo, found.reach);
        }
    }
}

BOOST_AUTO_TEST_CASE(the_edges_of_the_band_tell_whole_carriers)
{
    searched_frame frame(known_cells::comb, 5.4, 1e-3);
    const band_occupancy sharp(frame.cells, frame.received(), 0.4),
        blurred(frame.cells, frame.received(), std::nullopt);
    for (const int side : { -1, 1 }) {
        BOOST_CHECK_GT(sharp.log_likelihood(5.4), sharp.log_likelihood(5.4 + side) + 5);
        BOOST_CHECK_GT(blurred.log_likelihood(5.4), blurred.log_likelihood(5.4 + 8 * side) + 5);
    }
}

BOOST_AUTO_TEST_SUITE_END()
