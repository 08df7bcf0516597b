// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/frame_finder.h"

#include <boost/test/unit_test.hpp>

using namespace gr::sparsechan;

namespace {

//! A waveform as a user would write it: every frame has five symbols.
struct five_symbols : waveform {
    struct decoder : frame_decoder {
        std::optional<int> read_header(received_frame&, frame_estimator&) override { return 5; }
        void read_payload(received_frame&, frame_estimator&) override {}
        pmt::pmt_t describe(pmt::pmt_t dict) const override { return dict; }
    };

    const frame_format& format() const override { return stock; }
    int header_symbols() const override { return 1; }
    std::unique_ptr<frame_decoder> make_decoder() const override
    {
        return std::make_unique<decoder>();
    }

    frame_format stock;
};

constexpr int spacing = 1001, n_frames = 100;

//! Where the frames of a stream that begins at \p begin are found, counted from there.
std::vector<std::uint64_t> frame_offsets(std::int64_t begin, int piece_len)
{
    std::vector<gr_complex> period = preamble(frame_format()).samples, stream;
    period.resize(spacing);
    for (int frame = 0; frame < n_frames; ++frame)
        stream.insert(stream.end(), period.begin(), period.end());

    frame_finder finder(std::make_shared<five_symbols>(), {});
    finder.restart(begin);
    std::vector<std::uint64_t> offsets;
    found_frame found;
    for (std::size_t at = 0; at < stream.size(); at += piece_len) {
        finder.append(&stream[at], std::min<std::size_t>(piece_len, stream.size() - at));
        while (finder.next(found))
            offsets.push_back(found.frame.offset - begin);
        BOOST_REQUIRE_LT(finder.stream_end() - finder.oldest_needed(), spacing);
    }
    return offsets;
}

} // namespace

BOOST_AUTO_TEST_CASE(frames_are_placed_alike_at_any_position_and_in_any_pieces)
{
    const std::vector<std::uint64_t> expected = frame_offsets(0, 4096);
    BOOST_REQUIRE_EQUAL(expected.size(), n_frames);
    for (std::uint64_t frame = 0; frame < n_frames; ++frame)
        BOOST_CHECK_LE(frame * spacing - expected[frame], 16);
    BOOST_CHECK(frame_offsets((std::int64_t{ 1 } << 32) - 50000, 7) == expected);
    BOOST_CHECK(frame_offsets(std::int64_t{ 1 } << 60, 333) == expected);
}
