// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_codec.h"
#include "simd_targets.h"
#include "standards/wifi/wifi_mac.h"

#include <boost/crc.hpp>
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

std::optional<data_field> decode_signal(codec& codec,
                                        const std::vector<gr_complex>& cells,
                                        const std::vector<float>& precisions)
{
    return parse_signal(
        codec.decode_signalling({ cells.data(), precisions.data(), 1 }, signal_bits).value());
}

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
    const auto signal = decode_signal(codec, cells, std::vector<float>(fft_len, 1));
    BOOST_REQUIRE(signal);
    BOOST_TEST(signal->mode.data_bits() == 144);
    BOOST_TEST(signal->length == 100);
    BOOST_TEST(signal->n_symbols == 6);
    codec.reencode(again.data());
    BOOST_TEST(again == cells);
}

BOOST_AUTO_TEST_CASE(the_crc_of_the_standards_example_is_right)
{
    // IEEE 802.11-2020, 19.3.9.4.4.
    const auto bits_of = [](std::string text) {
        std::reverse(text.begin(), text.end());
        return std::stoull(text, nullptr, 2);
    };
    BOOST_TEST(crc8(bits_of("1111000100100110000000001110000000"), 34) == bits_of("10101000"));
}

BOOST_AUTO_TEST_CASE(any_field_of_any_cells_decodes_to_bytes_that_reencode_to_themselves)
{
    std::mt19937_64 fields(1);
    std::mt19937 random(1);
    codec codec;
    std::map<standard, int> counts;
    for (int trial = 0; trial < 3000; ++trial) {
        // Lengths are kept short, and 802.11ac to one user.
        const standard kind =
            std::array{ standard::legacy, standard::ht, standard::vht }[trial % 3];
        const auto signal =
            parse_signal((fields() & (kind == standard::legacy ? 0x20fff : 0x207e0)) |
                         (kind == standard::legacy ? 0 : 0b1011));
        std::uint64_t bits = fields() & (kind == standard::ht ? 0x3ff00ff9f : 0x3fffffc0f);
        bits |= std::uint64_t{ crc8(bits, 34) } << 34;
        const auto said = signal ? parse_announcement(kind, bits, *signal) : std::nullopt;
        const auto field = kind == standard::legacy ? signal
                           : said                   ? std::optional(said->data)
                                                    : std::nullopt;
        if (!field || field->n_symbols == 0 || ++counts[kind] > 50)
            continue;
        const int n_streams = field->mode.n_streams, row_len = field->mode.width * fft_len;
        wild_symbols data(field->n_symbols * n_streams * field->mode.width, random);
        const equalized_rows rows{ data.cells.data(), data.precisions.data(), field->n_symbols };
        bytes frame, again;
        codec.decode_data(*field, rows, frame);
        BOOST_TEST(frame.size() == field->length);
        payload contents;
        contents.read(frame, kind != standard::legacy);
        BOOST_TEST(!contents.is_right);

        std::vector<gr_complex> sent(data.cells.size());
        codec.reencode(sent.data(), n_streams);
        if (field->words) // What LDPC makes of noise is no codeword.
            continue;
        for (int row = 0; row < field->n_symbols * n_streams; ++row)
            std::copy_n(
                &sent[row * row_len], row_len,
                &data.cells[(row % n_streams * field->n_symbols + row / n_streams) * row_len]);
        std::fill(data.precisions.begin(), data.precisions.end(), 1000);
        codec.decode_data(*field, rows, again);
        BOOST_TEST(again == frame);
    }
    for (const standard kind : { standard::legacy, standard::ht, standard::vht })
        BOOST_TEST(counts[kind] >= 30);
}

BOOST_AUTO_TEST_CASE(each_ldpc_code_corrects_noise_alike_with_any_instructions)
{
    // Eb/N0 in dB, about one above where nine words of ten of the shortest code are decoded.
    const float levels[] = { 2.6f, 3.3f, 3.9f, 4.6f };
    std::vector<std::vector<std::int16_t>> results;
    test::for_each_simd_target([&] {
        std::mt19937 random(1);
        std::vector<std::int16_t> room, &all = results.emplace_back();
        for (const int word_len : ldpc_word_lens) {
            for (std::size_t index = 0; index < code_rates.size(); ++index) {
                const code_rate rate = code_rates[index];
                const float mean = std::pow(10.0f, levels[index] / 10) * 4 *
                                   static_cast<float>(rate.of(word_len)) /
                                   static_cast<float>(word_len);
                std::normal_distribution llr(mean, std::sqrt(2 * mean));
                std::vector<std::int16_t> word(word_len);
                for (std::int16_t& belief : word)
                    belief = static_cast<std::int16_t>(kernels::beliefs_per_llr * llr(random));
                BOOST_TEST(*std::min_element(word.begin(), word.end()) < 0);
                BOOST_TEST(
                    kernels::propagate_beliefs(ldpc_code(word_len, rate), 40, word.data(), room));
                BOOST_TEST(*std::min_element(word.begin(), word.end()) > 0);
                all.insert(all.end(), word.begin(), word.end());
            }
        }
        BOOST_TEST((all == results.front()));
    });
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
    BOOST_TEST(has_right_fcs(frame.data(), frame.size()));
    frame[3] ^= 1;
    BOOST_TEST(!has_right_fcs(frame.data(), frame.size()));
    BOOST_TEST(!has_right_fcs(bytes(4, 0).data(), 4));
}

BOOST_AUTO_TEST_CASE(a_right_mpdu_is_found_behind_any_delimiters_and_mac_headers)
{
    std::mt19937 random(1);
    const auto add_delimiter = [](unsigned field, bytes& to) {
        for (const unsigned byte : { field, field >> 8, crc8(field, 16), unsigned{ 'N' } })
            to.push_back(static_cast<std::uint8_t>(byte));
    };
    const auto add_mpdu = [&](unsigned n_bytes, bytes& to) {
        add_delimiter((n_bytes + 4) << 4, to);
        boost::crc_32_type fcs;
        for (unsigned at = 0; at < n_bytes; ++at)
            fcs.process_byte(to.emplace_back(random()));
        for (int shift = 0; shift < 32; shift += 8)
            to.push_back(static_cast<std::uint8_t>(fcs.checksum() >> shift));
    };
    payload contents;
    int n_senders = 0;
    for (int trial = 0; trial < 5000; ++trial) {
        bytes sent(4, 0xff); // No delimiter that claims to be the last is believed after this.
        for (unsigned left = random() % 8; left > 0; --left) {
            if (random() % 2 == 0)
                add_delimiter(random() & (random() % 2 == 0 ? 0xffff : 0x3f3), sent);
            else
                add_mpdu(random() % 30, sent);
            sent.resize((sent.size() + 3) / 4 * 4);
        }
        const std::size_t last = sent.size() + 4;
        add_mpdu(1 + random() % 30, sent);
        // The copy has no spare room, so a sanitizer sees any step past its end.
        contents.read(bytes(sent), /*is_aggregate=*/true);
        BOOST_REQUIRE(!contents.mpdus.empty());
        BOOST_REQUIRE(contents.mpdus.back().first == last && contents.mpdus.back().has_right_fcs);
        n_senders += contents.sender.has_value();

        const bytes cut(sent.begin(), sent.begin() + static_cast<long>(random() % sent.size()));
        contents.read(cut, /*is_aggregate=*/trial % 2 == 0);
        for (const payload::mpdu& each : contents.mpdus)
            BOOST_REQUIRE(each.first + each.length <= cut.size());
    }
    BOOST_TEST(n_senders > 500);
}

BOOST_AUTO_TEST_CASE(the_sender_is_address_2_of_the_frames_that_have_one)
{
    const auto sender = [](std::uint8_t frame_control, std::size_t length) {
        bytes frame = { frame_control, 0, 0, 0, 9, 9, 9, 9, 9, 9, 0x03, 0, 0x5e, 0x10, 0, 0xab };
        frame.resize(length);
        return sender_address(frame.data(), frame.size()).value_or("none");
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
