// SPDX-License-Identifier: GPL-3.0-or-later
// ETSI EN 300 401, clauses 5.2, 6.4, 10.2 and 11.2.
#include "standards/dab/dab_information.h"

#include "standards/dab/dab_format.h"
#include "standards/differential.h"
#include "standards/wifi/viterbi.h"

#include <boost/crc.hpp>

namespace gr::sparsechan::dab {
namespace {

constexpr int n_symbols = 3, block_bytes = 32, data_bytes = 30;
//! Three blocks are coded together.
constexpr int word_bits = 3 * 8 * block_bytes, coded_bits = 2304, tail_bits = 6;
//! For a cell of the median power, which leaves room for strong carriers in 8 bits.
constexpr float usual_soft_bit = 30;

using word = std::array<std::uint8_t, word_bits / 8>;

//! Positive for a one.
std::vector<std::int8_t> soft_bits(const gr_complex* cells, int n_antennas)
{
    const std::vector<gr_complex> changes =
        changes_between({ cells + fft_len / 2, n_antennas, n_symbols + 1, fft_len,
                          std::size_t{ frame_len } * fft_len, interleaved_carriers(), 4 });
    // A symbol's real parts come first, and then its imaginary ones.
    std::vector<std::int8_t> bits(2 * changes.size());
    for (std::size_t at = 0; at < changes.size(); ++at) {
        const std::size_t bit = at + at / n_carriers * n_carriers;
        bits[bit] = static_cast<std::int8_t>(-usual_soft_bit * changes[at].real());
        bits[bit + n_carriers] = static_cast<std::int8_t>(-usual_soft_bit * changes[at].imag());
    }
    return bits;
}

//! The first two of the code's outputs are those of Wi-Fi's code. The third is passed over.
word decode(const std::int8_t* coded)
{
    constexpr int first_thinned = 21 * 32;
    std::vector<std::int8_t> pairs;
    for (int bit = 0; bit < word_bits + tail_bits; ++bit) {
        pairs.insert(pairs.end(), coded, coded + 2);
        const bool lacks_third = bit >= word_bits || (bit >= first_thinned && bit % 8 == 7);
        coded += lacks_third ? 2 : 3;
    }
    word lowest_first{}, bytes{};
    viterbi_decoder().decode(pairs.data(), word_bits, lowest_first.data());

    unsigned dispersal = 0x1FF;
    for (int bit = 0; bit < word_bits; ++bit) {
        dispersal = dispersal << 1 | ((dispersal >> 8 ^ dispersal >> 4) & 1);
        bytes[bit / 8] |= ((lowest_first[bit / 8] >> bit % 8 ^ dispersal) & 1) << (7 - bit % 8);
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
    constexpr int ensemble_bytes = 5;
    for (int at = 0; at + ensemble_bytes < data_bytes; at += 1 + (block[at] & 0x1F)) {
        const std::uint8_t* group = block + at;
        if (group[0] >> 5 == 0 && group[0] >= ensemble_bytes && (group[1] & 0x1F) == 0) {
            found.ensemble_id = group[2] << 8 | group[3];
            found.cif_count = (group[4] & 0x1F) * 250 + group[5];
        }
    }
}

} // namespace

information read_information(const gr_complex* cells, int n_antennas)
{
    const std::vector<std::int8_t> coded = soft_bits(cells, n_antennas);
    information found;
    for (std::size_t first = 0; first < coded.size(); first += coded_bits) {
        const word bytes = decode(&coded[first]);
        for (std::size_t block = 0; block < bytes.size(); block += block_bytes)
            read_block(&bytes[block], found);
    }
    return found;
}

} // namespace gr::sparsechan::dab
