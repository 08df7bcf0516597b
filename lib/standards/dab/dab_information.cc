// SPDX-License-Identifier: GPL-3.0-or-later
// ETSI EN 300 401, clauses 5.2, 6.4, 10.2 and 11.2.
#include "standards/dab/dab_information.h"

#include "standards/dab/dab_format.h"
#include "standards/differential.h"

#include <boost/crc.hpp>

#include <array>
#include <bitset>

namespace gr::sparsechan::dab {
namespace {

constexpr int n_symbols = 3, block_bytes = 32, data_bytes = 30;
//! Three blocks are coded together.
constexpr int word_bits = 3 * 8 * block_bytes, coded_bits = 2304, tail_bits = 6;
//! The code's generators, with the newest bit lowest. Its fourth output is never sent here.
constexpr std::array<unsigned, 3> generators = { 0155, 0117, 0123 };
constexpr unsigned n_states = 1 << tail_bits;

using word = std::array<std::uint8_t, word_bits / 8>;

//! Positive for a one.
std::vector<float> soft_bits(const gr_complex* cells, int n_antennas)
{
    const std::vector<gr_complex> changes =
        changes_between({ cells + fft_len / 2, n_antennas, n_symbols + 1, fft_len,
                          std::size_t{ frame_len } * fft_len, interleaved_carriers(), 4 });
    // A symbol's real parts come first, and then its imaginary ones.
    std::vector<float> bits(2 * changes.size());
    for (std::size_t at = 0; at < changes.size(); ++at) {
        const std::size_t bit = at + at / n_carriers * n_carriers;
        bits[bit] = -changes[at].real();
        bits[bit + n_carriers] = -changes[at].imag();
    }
    return bits;
}

//! Viterbi's search. The vector kernel of Wi-Fi's decoder has two outputs, and this code three.
std::bitset<word_bits> likeliest_bits(const float* coded)
{
    std::array<std::uint8_t, 2 * std::size_t{ n_states }> outputs{};
    for (unsigned bits = 0; bits < outputs.size(); ++bits)
        for (std::size_t at = 0; at < generators.size(); ++at)
            outputs[bits] |= __builtin_parity(bits & generators[at]) << at;

    constexpr int n_steps = word_bits + tail_bits, first_thinned = 21 * 32;
    std::vector<std::array<bool, n_states>> oldest_bits(n_steps);
    std::array<float, n_states> scores{}, next{};
    std::fill(scores.begin() + 1, scores.end(), -1e9f);
    for (int step = 0; step < n_steps; ++step) {
        const bool lacks_third = step >= word_bits || (step >= first_thinned && step % 8 == 7);
        const float first = coded[0], second = coded[1], third = lacks_third ? 0 : coded[2];
        const std::array<float, 8> gains = {
            0,     first,         second,         first + second,
            third, first + third, second + third, first + second + third
        };
        coded += lacks_third ? 2 : 3;
        for (unsigned state = 0; state < n_states; ++state) {
            const float from_zero = scores[state / 2] + gains[outputs[state]],
                        from_one =
                            scores[(state + n_states) / 2] + gains[outputs[state + n_states]];
            oldest_bits[step][state] = from_one > from_zero;
            next[state] = std::max(from_zero, from_one);
        }
        scores = next;
    }
    std::bitset<word_bits> bits;
    unsigned state = 0;
    for (int step = n_steps - 1; step >= tail_bits; --step) {
        bits[step - tail_bits] = oldest_bits[step][state];
        state = (state + n_states * oldest_bits[step][state]) / 2;
    }
    return bits;
}

word decode(const float* coded)
{
    const std::bitset<word_bits> bits = likeliest_bits(coded);
    word bytes{};
    unsigned dispersal = 0x1FF;
    for (int bit = 0; bit < word_bits; ++bit) {
        dispersal = dispersal << 1 | ((dispersal >> 8 ^ dispersal >> 4) & 1);
        bytes[bit / 8] |= ((bits[bit] ^ dispersal) & 1) << (7 - bit % 8);
    }
    return bytes;
}

void read_block(const std::uint8_t* block, information& found)
{
    boost::crc_optimal<16, 0x1021, 0xFFFF, 0xFFFF> crc;
    crc.process_bytes(block, data_bytes);
    if (crc.checksum() != (block[data_bytes] << 8 | block[data_bytes + 1])) {
        found.crc_ok = false;
        return;
    }
    // A group is a byte of type and length, and its data. Type 0 begins with its extension.
    constexpr int ensemble_bytes = 5, high_counts = 20, low_counts = 250;
    for (int at = 0; at + ensemble_bytes < data_bytes; at += 1 + (block[at] & 0x1F)) {
        const std::uint8_t* group = block + at;
        const bool is_ensemble =
            group[0] >> 5 == 0 && group[0] >= ensemble_bytes && (group[1] & 0x1F) == 0;
        if (const int high = group[4] & 0x1F, low = group[5];
            is_ensemble && high < high_counts && low < low_counts) {
            found.ensemble_id = group[2] << 8 | group[3];
            found.cif_count = high * low_counts + low;
        }
    }
}

} // namespace

information read_information(const gr_complex* cells, int n_antennas)
{
    const std::vector<float> coded = soft_bits(cells, n_antennas);
    information found;
    for (std::size_t first = 0; first < coded.size(); first += coded_bits) {
        const word bytes = decode(&coded[first]);
        for (std::size_t block = 0; block < bytes.size(); block += block_bytes)
            read_block(&bytes[block], found);
    }
    return found;
}

} // namespace gr::sparsechan::dab
