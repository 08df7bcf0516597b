// SPDX-License-Identifier: GPL-3.0-or-later
#include "frames.h"
#include "outcome.h"
#include "simd_targets.h"

#include <deque>
#include <utility>

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

// Sanitizers have a malloc of their own, and only glibc lets another hand its work on.
#if defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) &&                 \
    !defined(__SANITIZE_THREAD__)
#define COUNTS_ALLOCATIONS
static thread_local long n_allocations = 0;
extern "C" void* __libc_malloc(std::size_t size);
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept
{
    ++n_allocations;
    return __libc_malloc(size);
}
#endif

namespace {

//! Frames that between them change all that the estimator keeps.
struct assorted_frames {
    explicit assorted_frames(const frame_format& format)
    {
        const auto add = [&](const auto& change) -> frame_view& {
            radio_link channel;
            channel.seed = static_cast<unsigned>(frames.size());
            change(channel);
            return views.emplace_back(frames.emplace_back(format, channel).view());
        };
        const auto plain = [](radio_link&) {};
        add(plain);
        add([](radio_link& channel) { channel.n_symbols = 1; });
        add([](radio_link& channel) { channel.n_symbols = 40, channel.doppler = 0.004; });
        add([](radio_link& channel) { channel.time_domain = true, channel.cfo = -3.4; });
        add([](radio_link& channel) { channel.noise_var = 0.3; });
        add([](radio_link& channel) { channel.noise_var = 1e4; });
        add([](radio_link& channel) { channel.tagged_edge = 10; });
        add([](radio_link& channel) { channel.tagged_edge = 30; });
        add([](radio_link& channel) {
            channel.delays = { 0, 0.9, 1.7, 2.6, 3.5, 4.4, 5.2 }, channel.noise_var = 1e-5;
        });
        add(plain).constellations = { { 4, other_points.data(), 16 }, { 9, nullptr, 0 } };
        add(plain).last_symbol_cells = 5;
        add(plain).symbols_skipped = 1;
        add(plain).cfo_reach = 0.24;
        add(plain).response_hint = hint.data();
        add(plain).pilots = { { 0, hint.data() }, { 1, bad_pilots.data() } };
        add(plain);
        frames.back().values[100] = NAN;
        add(plain);
        for (std::size_t at = 20; at < frames.back().values.size(); at += format.fft_len())
            frames.back().values[at] += 30;
    }

    std::vector<gr_complex> other_points = rounded(qam(4, 4)),
                            hint = rounded(path_response(0.4, 64)),
                            bad_pilots = rounded(series(64, NAN));
    std::deque<known_frame> frames;
    std::vector<frame_view> views;
};

} // namespace

BOOST_AUTO_TEST_SUITE(frame_history)

BOOST_AUTO_TEST_CASE(no_result_depends_on_the_frame_before)
{
    frame_format::arguments gaussian = make_layout(64, known_cells::sync_words);
    gaussian.constellation.clear();
    const frame_format sent[] = { frame_format(make_layout(64, known_cells::scattered)),
                                  frame_format(make_layout(64, known_cells::sync_words)) };
    const frame_format told[] = { sent[0], frame_format(gaussian) };
    for (int kind = 0; kind < 2; ++kind) {
        const frame_format& format = told[kind];
        const assorted_frames given(sent[kind]);
        for_each_simd_target([&] {
            std::vector<outcome> alone;
            for (const frame_view& view : given.views) {
                frame_estimator fresh(format);
                alone.emplace_back(fresh, format, view);
            }
            // As their number is prime, these strides put each frame after each, and after itself.
            const std::size_t count = alone.size();
            BOOST_REQUIRE_EQUAL(count, 17);
            frame_estimator used(format);
            for (std::size_t step = 0, at = 0; step < count * count; ++step) {
                const std::size_t before = std::exchange(at, (at + step / count) % count);
                BOOST_CHECK_MESSAGE(outcome(used, format, given.views[at]).fields() ==
                                        alone[at].fields(),
                                    "format " << kind << ": frame " << at << " after " << before);
            }
        });
    }
}

#ifdef COUNTS_ALLOCATIONS
BOOST_AUTO_TEST_CASE(frames_like_those_before_allocate_nothing)
{
    const frame_format format(make_layout(64, known_cells::scattered));
    const assorted_frames given(format);
    std::vector<gr_complex> cells(40 * 64);
    channel_estimate found;
    for (std::size_t at = 0; at < given.views.size(); ++at) {
        frame_estimator estimator(format);
        const auto allocations = [&] {
            const long before = n_allocations;
            estimator.compute(given.views[at], found, { cells.data() });
            return n_allocations - before;
        };
        BOOST_TEST_CONTEXT("frame " << at)
        {
            BOOST_CHECK_GT(allocations() + allocations() + allocations(), 0);
            BOOST_CHECK_EQUAL(allocations(), 0);
        }
    }
}
#endif

BOOST_AUTO_TEST_SUITE_END()
