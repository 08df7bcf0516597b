// SPDX-License-Identifier: GPL-3.0-or-later
// What a flowgraph cannot show: where the symbols are kept, and offsets that take days to reach.
#include "blocks/frame_collector.h"
#include "blocks/estimate_pdu.h"

#include <boost/test/unit_test.hpp>

using namespace gr::sparsechan;

namespace {

constexpr std::uint64_t start = (std::uint64_t{ 1 } << 53) + 1;

struct tagged_stream {
    frame_format format;
    std::vector<gr_complex> symbols = std::vector<gr_complex>(64 * 8, 1);
    gr::tag_t length;
    frame_collector collector{ format, {}, /*may_borrow=*/true };
    collected_frame frame;

    //! Offers the symbols from \p first to \p end of a frame that claims \p claimed.
    bool offer(long claimed, std::size_t first, std::size_t end)
    {
        length.offset = start;
        length.key = pmt::intern("frame_len");
        length.value = pmt::from_long(claimed);
        const tag_range tags{ &length, &length + (first == 0) };
        input_window window{ &symbols[64 * first], 64, start + first, start + end, tags };
        return collector.collect(window, format, frame);
    }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(collector, tagged_stream)

BOOST_AUTO_TEST_CASE(a_whole_frame_is_not_copied)
{
    BOOST_REQUIRE(offer(5, 0, 8));
    BOOST_TEST(frame.view.symbols == symbols.data());
}

BOOST_AUTO_TEST_CASE(a_split_frame_outlives_its_first_window)
{
    BOOST_REQUIRE(!offer(5, 0, 3));
    symbols.assign(symbols.size(), 2);
    BOOST_REQUIRE(offer(5, 3, 8));
    BOOST_TEST(frame.view.symbols[3 * 64 - 1] == gr_complex(1));
    BOOST_TEST(frame.view.symbols[3 * 64] == gr_complex(2));
}

BOOST_AUTO_TEST_CASE(a_claim_sets_no_memory_aside)
{
    BOOST_REQUIRE(!offer(format.max_symbols(), 0, 8));
    BOOST_TEST(frame.storage.capacity() <= 2 * symbols.size());
}

BOOST_AUTO_TEST_CASE(an_offset_too_large_for_a_double_stays_exact)
{
    BOOST_REQUIRE(offer(5, 0, 8));
    const pmt::pmt_t entries = pmt::car(make_estimate_pdu({}, frame.offset, 0));
    BOOST_TEST(pmt::to_uint64(pmt::dict_ref(entries, pmt::intern("offset"), nullptr)) == start);
}

BOOST_AUTO_TEST_SUITE_END()
