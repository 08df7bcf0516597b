// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_codec.h"
#include "simd_targets.h"
#include "standards/wifi/wifi_mac.h"

#include <boost/test/unit_test.hpp>

#include <algorithm>
#include <cstring>
#include <random>

namespace gr::sparsechan::wifi {
namespace {

using bytes = std::vector<std::uint8_t>;

//! Any bit pattern in one float of sixteen, and a modest number in the others.
float wild_float(std::mt19937& random)
{
    float value = std::normal_distribution<float>()(random);
    if (const std::uint32_t bits = random(); random() % 16 == 0)
        std::memcpy(&value, &bits, sizeof value);
    return value;
}

struct wild_symbols {
    wild_symbols(int count, std::mt19937& random)
    {
        for (int cell = 0; cell < count * fft_len; ++cell) {
            cells.emplace_back(wild_float(random), wild_float(random));
            precisions.push_back(wild_float(random));
        }
    }
    std::vector<gr_complex> cells;
    std::vector<float> precisions;
};

//! The sum of the soft bits that a path sends as zeros.
int cost_of(unsigned last_seven_bits, const std::int8_t* soft_bits)
{
    const unsigned sent = convolve(last_seven_bits);
    return (sent & 1 ? 0 : soft_bits[0]) + (sent & 2 ? 0 : soft_bits[1]);
}

int least_cost(const std::vector<std::int8_t>& soft_bits)
{
    std::vector<int> costs(64, 1 << 24), next(64);
    costs[0] = 0;
    for (std::size_t at = 0; at < soft_bits.size(); at += 2, costs.swap(next))
        for (unsigned state = 0; state < 64; ++state)
            next[state] = std::min(costs[state / 2] + cost_of(state, &soft_bits[at]),
                                   costs[state / 2 + 32] + cost_of(state + 64, &soft_bits[at]));
    return costs[0];
}

} // namespace

BOOST_AUTO_TEST_SUITE(wifi_codec)

BOOST_AUTO_TEST_CASE(the_signal_field_of_the_standards_example_is_read)
{
    // IEEE 802.11-2020, Table I-9: 100 bytes at 36 Mb/s.
    const char* bit = "100101001101000000010100100000110010010010010100";
    std::vector<gr_complex> cells(fft_len), again(fft_len);
    for (int carrier : format().occupied_carriers_at(0))
        cells[format().bin(carrier)] = *bit++ == '1' ? 1 : -1;

    codec codec;
    const auto signal = codec.decode_signal(cells.data(), std::vector<float>(fft_len, 1).data());
    BOOST_REQUIRE(signal);
    BOOST_TEST(signal->rate().data_bits_per_symbol == 144);
    BOOST_TEST(signal->length == 100);
    BOOST_TEST(signal->data_symbols() == 6);
    codec.reencode(again.data());
    BOOST_TEST(again == cells);
}

BOOST_AUTO_TEST_CASE(any_cells_decode_to_a_frame_that_reencodes_to_itself)
{
    std::mt19937 random(1);
    codec codec;
    for (int trial = 0; trial < 200; ++trial) {
        const wild_symbols header(1, random);
        auto signal = codec.decode_signal(header.cells.data(), header.precisions.data());
        if (!signal)
            continue;
        signal->length = signal->length % 200 + 1;
        wild_symbols data(signal->data_symbols(), random);
        bytes frame, again;
        codec.decode_data(*signal, data.cells.data(), data.precisions.data(), frame);
        BOOST_TEST(frame.size() == signal->length);
        BOOST_TEST(!has_right_fcs(frame));

        codec.reencode(data.cells.data());
        std::fill(data.precisions.begin(), data.precisions.end(), 100);
        codec.decode_data(*signal, data.cells.data(), data.precisions.data(), again);
        BOOST_TEST(again == frame);
    }
}

BOOST_AUTO_TEST_CASE(viterbi_finds_the_best_path_at_any_level_and_with_any_instructions)
{
    test::for_each_simd_target([] {
        std::mt19937 random(1);
        viterbi_decoder decoder;
        for (const float signal : { 0, 5, 40, 90, 127, 1000 }) {
            for (const float noise : { 3, 40, 1000 }) {
                for (const int n_bits : { 1, 18, 800, 801, 803 }) {
                    std::vector<std::int8_t> soft_bits;
                    unsigned history = 0;
                    for (int bit = 0; bit < 2 * (n_bits + 6); ++bit) {
                        if (bit % 2 == 0)
                            history = history << 1 | (bit < 2 * n_bits ? random() & 1 : 0);
                        const float mean = convolve(history) >> bit % 2 & 1 ? signal : -signal;
                        // What cannot come from state zero is ruled out only up to four such bits.
                        const float limit = bit < 12 ? 20 : 128;
                        soft_bits.push_back(static_cast<std::int8_t>(std::clamp(
                            std::normal_distribution(mean, noise)(random), -limit, limit - 1)));
                    }
                    bytes found((n_bits + 7) / 8);
                    decoder.decode(soft_bits.data(), n_bits, found.data());
                    found.push_back(0);
                    int cost = 0;
                    history = 0;
                    for (int bit = 0; bit < n_bits + 6; ++bit) {
                        history = history << 1 | (found[bit / 8] >> bit % 8 & 1);
                        cost += cost_of(history, &soft_bits[2 * bit]);
                    }
                    BOOST_TEST(cost == least_cost(soft_bits));
                }
            }
        }
    });
}

BOOST_AUTO_TEST_CASE(the_fcs_is_crc_32_with_its_lowest_byte_first)
{
    bytes frame = { '1', '2', '3', '4', '5', '6', '7', '8', '9', 0x26, 0x39, 0xf4, 0xcb };
    BOOST_TEST(has_right_fcs(frame));
    frame[3] ^= 1;
    BOOST_TEST(!has_right_fcs(frame));
    BOOST_TEST(!has_right_fcs(bytes(4, 0)));
}

BOOST_AUTO_TEST_CASE(the_sender_is_address_2_of_the_frames_that_have_one)
{
    const auto sender = [](std::uint8_t frame_control, std::size_t length) {
        bytes frame = { frame_control, 0, 0, 0, 9, 9, 9, 9, 9, 9, 0x03, 0, 0x5e, 0x10, 0, 0xab };
        frame.resize(length);
        return sender_address(frame).value_or("none");
    };
    const std::uint8_t beacon = 0x80, qos_data = 0x88, rts = 0xb4, block_ack = 0x94;
    for (const auto kind : { beacon, qos_data, rts, block_ack })
        BOOST_TEST(sender(kind, 20) == "02:00:5e:10:00:ab");
    const std::uint8_t ack = 0xd4, cts = 0xc4, wrapper = 0x74, extension = 0x0c, version_1 = 0x81;
    for (const auto kind : { ack, cts, wrapper, extension, version_1 })
        BOOST_TEST(sender(kind, 32) == "none");
    BOOST_TEST(sender(beacon, 19) == "none");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace gr::sparsechan::wifi
