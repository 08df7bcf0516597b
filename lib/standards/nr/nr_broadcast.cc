// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_broadcast.h"

#include "standards/cellular/sequences.h"
#include "standards/cellular/short_code.h"

#include <boost/crc.hpp>

#include <algorithm>
#include <numeric>

namespace gr::sparsechan::nr {
namespace {

constexpr int payload_bits = 32, crc_bits = 24, block_bits = payload_bits + crc_bits;
constexpr int code_bits = 512, channel_bits = 864;
constexpr int decoding_order = 4;

//! A field of the payload: its first bit, counted from the payload's first, and its length.
struct field {
    int first, length;

    constexpr int shift() const { return payload_bits - first - length; }
    constexpr std::uint32_t mask() const { return ((1u << length) - 1) << shift(); }
    int of(std::uint32_t payload) const { return static_cast<int>((payload & mask()) >> shift()); }
    std::uint32_t with(int value) const
    {
        return static_cast<std::uint32_t>(value) << shift() & mask();
    }
};
constexpr field extension{ 0, 1 }, frame_high{ 1, 6 }, spacing{ 7, 1 }, offset_low{ 8, 4 },
    pdcch_config{ 13, 8 }, not_barred{ 21, 1 }, frame_low{ 24, 4 }, half{ 28, 1 },
    offset_high{ 29, 1 };
//! The two bits of the frame number that choose the payload's scrambling.
constexpr field scrambling_phase{ 25, 2 };

//! Where each bit of the payload is sent: table 7.1.1-1, taken in the order of its clause.
std::array<int, payload_bits> payload_places()
{
    constexpr std::array<int, payload_bits> table = { 16, 23, 18, 17, 8,  30, 10, 6,  24, 7,  0,
                                                      5,  3,  2,  1,  4,  9,  11, 12, 13, 14, 15,
                                                      19, 20, 21, 22, 25, 26, 27, 28, 29, 31 };
    // The frame number's ten bits come first, then the last four, then all others.
    std::array<int, payload_bits> order;
    std::iota(order.begin(), order.end(), 0);
    const auto is_in = [](int bit, field own) {
        return bit >= own.first && bit < own.first + own.length;
    };
    std::stable_partition(order.begin(), order.end(), [&](int bit) {
        return is_in(bit, frame_high) || bit >= frame_low.first;
    });
    std::array<int, payload_bits> places;
    for (int rank = 0; rank < payload_bits; ++rank)
        places[order[rank]] = table[rank];
    return places;
}

//! Scrambling twice undoes it, since the bits that choose it are left alone.
std::uint32_t scrambled(std::uint32_t payload, int cell_id)
{
    constexpr std::uint32_t left_alone = scrambling_phase.mask() | half.mask();
    constexpr int n_scrambled = payload_bits - scrambling_phase.length - half.length;
    static const auto mask_at_place = [] {
        std::array<std::uint32_t, payload_bits> masks{};
        const auto places = payload_places();
        for (int bit = 0; bit < payload_bits; ++bit)
            masks[places[bit]] = field{ bit, 1 }.mask();
        return masks;
    }();
    int next = scrambling_phase.of(payload) * n_scrambled;
    const std::vector<float> signs = cellular::gold_signs(cell_id, next + n_scrambled);
    for (const std::uint32_t mask : mask_at_place)
        if ((mask & left_alone) == 0 && signs[next++] < 0)
            payload ^= mask;
    return payload;
}

//! From the scrambled payload to the polar code's circular buffer.
std::vector<std::uint8_t> encode(std::uint32_t payload)
{
    // Tables 5.3.1.1-1 and 5.3.1.2-1, as they come out for 56 bits in 512, and table 5.4.1.1-1.
    constexpr std::array<int, block_bits> input_order = {
        0,  2,  3,  5,  7,  10, 11, 12, 14, 15, 18, 19, 21, 24, 26, 30, 31, 32, 1,
        4,  6,  8,  13, 16, 20, 22, 25, 27, 33, 9,  17, 23, 28, 34, 29, 35, 36, 37,
        38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55
    };
    constexpr std::array<int, block_bits> reliable = {
        247, 253, 254, 255, 367, 375, 379, 381, 382, 383, 415, 431, 439, 441,
        443, 444, 445, 446, 447, 463, 469, 470, 471, 473, 474, 475, 476, 477,
        478, 479, 483, 485, 486, 487, 489, 490, 491, 492, 493, 494, 495, 497,
        498, 499, 500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511
    };
    constexpr std::array<int, 32> sub_blocks = { 0,  1,  2,  4,  3,  5,  6,  7,  8,  16, 9,
                                                 17, 10, 18, 11, 19, 12, 20, 13, 21, 14, 22,
                                                 15, 23, 24, 25, 26, 28, 27, 29, 30, 31 };
    std::array<std::uint8_t, block_bits> block;
    const auto places = payload_places();
    for (int bit = 0; bit < payload_bits; ++bit)
        block[places[bit]] = field{ bit, 1 }.of(payload);
    boost::crc_basic<crc_bits> crc(0xb2b117);
    std::for_each_n(block.begin(), payload_bits, [&](std::uint8_t bit) { crc.process_bit(bit); });
    for (int bit = 0; bit < crc_bits; ++bit)
        block[payload_bits + bit] = crc.checksum() >> (crc_bits - 1 - bit) & 1;

    // The polar transform: an input reaches each output whose index has no other bits than its own.
    constexpr int sub_block_len = code_bits / sub_blocks.size();
    std::vector<std::uint8_t> bits(code_bits);
    for (int at = 0; at < code_bits; ++at) {
        const int output = sub_blocks[at / sub_block_len] * sub_block_len + at % sub_block_len;
        for (int input = 0; input < block_bits; ++input)
            bits[at] ^= (output & ~reliable[input]) == 0 ? block[input_order[input]] : 0;
    }
    return bits;
}

const cellular::short_code& code()
{
    static const cellular::short_code made(payload_bits, encode, decoding_order);
    return made;
}

std::vector<float> channel_scrambling(int cell_id, int ssb_index)
{
    const std::vector<float> signs = cellular::gold_signs(cell_id, (ssb_index + 1) * channel_bits);
    return { signs.end() - channel_bits, signs.end() };
}

} // namespace

int master_information::frame_number() const
{
    return frame_high.of(payload) << frame_low.length | frame_low.of(payload);
}

int master_information::half_frame() const { return half.of(payload); }

double master_information::common_spacing() const { return spacing.of(payload) != 0 ? 30e3 : 15e3; }

int master_information::k_ssb() const
{
    return offset_high.of(payload) << offset_low.length | offset_low.of(payload);
}

int master_information::sib1_config() const { return pdcch_config.of(payload); }

bool master_information::is_barred() const { return not_barred.of(payload) == 0; }

master_information master_information::later(int n_half_frames) const
{
    const int count = 2 * frame_number() + half_frame() + n_half_frames;
    const std::uint32_t rest = payload & ~(frame_high.mask() | frame_low.mask() | half.mask());
    return { rest | frame_high.with(count >> (frame_low.length + 1)) | frame_low.with(count >> 1) |
                 half.with(count),
             ssb_index };
}

std::vector<gr_complex> broadcast_points(int cell_id, const master_information& mib)
{
    const std::vector<float> word = code().signs(scrambled(mib.payload, cell_id));
    std::vector<float> signs = channel_scrambling(cell_id, mib.ssb_index);
    for (int at = 0; at < channel_bits; ++at)
        signs[at] *= word[at % code_bits];
    return cellular::qpsk_points(signs);
}

std::optional<master_information>
decode_broadcast(int cell_id, int ssb_index, const std::vector<float>& soft_bits)
{
    const std::vector<float> signs = channel_scrambling(cell_id, ssb_index);
    cellular::soft_word heard(code_bits);
    for (int at = 0; at < channel_bits; ++at)
        heard.add(at % code_bits, soft_bits[at] * signs[at]);
    const auto [message, evidence] = code().decode(heard);
    const master_information mib{ scrambled(message, cell_id), ssb_index };
    if (!(evidence > code().least_evidence()) || extension.of(mib.payload) != 0)
        return std::nullopt;
    return mib;
}

} // namespace gr::sparsechan::nr
