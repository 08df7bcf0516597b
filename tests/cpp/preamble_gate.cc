// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/preamble_gate.h"
#include "standards/wifi/wifi_format.h"

#include <boost/test/unit_test.hpp>

#include <random>

using namespace gr::sparsechan;

BOOST_AUTO_TEST_CASE(the_gate_tells_sync_words_from_the_short_training_field_before_them)
{
    constexpr int block_len = 256, n_starts = 96, period = 16, arrival = 1000;
    const preamble sync(wifi::format());
    std::mt19937 random(1);
    const auto noise = [&](float size) {
        std::normal_distribution<float> part(0, size);
        return gr_complex{ part(random), part(random) };
    };
    std::vector<gr_complex> stream(2 * std::size_t{ arrival });
    const int first = arrival - sync.length();
    for (int at = first; at < 2 * arrival; ++at)
        stream[at] = at >= first + period && at < arrival ? stream[at - period] : noise(5);
    std::copy(sync.samples.begin(), sync.samples.end(), &stream[arrival]);
    for (gr_complex& sample : stream)
        sample += noise(0.1f);

    preamble_gate gate(sync, block_len, n_starts);
    // A start at the very end of a block may as well be taken for the next one's.
    for (int start = 0; start < n_starts - period; ++start) {
        const auto sign_at = [&](int blocks_before) {
            return gate.examine(&stream[arrival - start - blocks_before * n_starts], 1, 0);
        };
        BOOST_TEST_CONTEXT("start " << start)
        {
            BOOST_CHECK(sign_at(2) == preamble_sign::ahead);
            BOOST_CHECK(sign_at(1) == preamble_sign::ahead);
            BOOST_CHECK(sign_at(0) == preamble_sign::here);
        }
    }
}
