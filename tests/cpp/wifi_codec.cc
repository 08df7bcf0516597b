// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_codec.h"
#include "standards/wifi/wifi_mac.h"

#include <boost/test/unit_test.hpp>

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
