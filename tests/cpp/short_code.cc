// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/cellular/short_code.h"

#include <boost/test/unit_test.hpp>

#include <random>

using namespace gr::sparsechan::cellular;

namespace {

constexpr int n_bits = 120;

//! Each bit is the parity of a random part of the message.
short_code random_code(int message_bits)
{
    const auto encode = [](std::uint32_t message) {
        std::mt19937 masks(1);
        std::vector<std::uint8_t> bits(n_bits);
        for (std::uint8_t& bit : bits)
            bit = __builtin_parity(message & masks());
        return bits;
    };
    return { message_bits, encode, 3 };
}

soft_word
heard(const std::vector<float>& signs, float amplitude, int n_repeats, std::mt19937& random)
{
    std::normal_distribution<float> noise;
    soft_word word(n_bits);
    for (int at = 0; at < n_repeats * n_bits; ++at)
        word.add(at % n_bits, amplitude * signs[at % n_bits] + noise(random));
    return word;
}

} // namespace

BOOST_AUTO_TEST_SUITE(broadcast_codes)

BOOST_AUTO_TEST_CASE(the_decoder_finds_what_a_search_of_all_messages_does)
{
    constexpr int message_bits = 10;
    const short_code code = random_code(message_bits);
    std::mt19937 random(2);
    for (int trial = 0; trial < 20; ++trial) {
        const soft_word word = heard(code.signs(random() % (1 << message_bits)), 0.3f, 1, random);
        std::uint32_t best = 0;
        for (std::uint32_t message = 1; message < 1 << message_bits; ++message)
            if (word.evidence_for(code.signs(message)) > word.evidence_for(code.signs(best)))
                best = message;
        BOOST_TEST(code.decode(word).bits == best);
    }
}

BOOST_AUTO_TEST_CASE(messages_pass_at_any_strength_and_neither_noise_nor_uncoded_bits_do)
{
    const short_code code = random_code(24);
    std::mt19937 random(3);
    for (const float amplitude : { 0.3f, 1.0f, 1e4f }) {
        for (int trial = 0; trial < 30; ++trial) {
            const std::uint32_t message = random() % (1 << 24);
            const decoded_message read =
                code.decode(heard(code.signs(message), amplitude, 16, random));
            BOOST_TEST(read.bits == message);
            BOOST_TEST(read.evidence > code.least_evidence());

            std::vector<float> uncoded(n_bits);
            for (float& sign : uncoded)
                sign = random() % 2 == 0 ? 1 : -1;
            for (const float own : { 0.0f, amplitude })
                BOOST_TEST(code.decode(heard(uncoded, own, 16, random)).evidence <
                           code.least_evidence());
        }
    }
}

BOOST_AUTO_TEST_SUITE_END()
