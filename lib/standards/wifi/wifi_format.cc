// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_format.h"

#include <cmath>
#include <string_view>

namespace gr::sparsechan::wifi {
namespace {

//! A symbol with these signs on its carriers, the middle one at DC.
std::vector<gr_complex> training_word(std::string_view signs)
{
    std::vector<gr_complex> word(fft_len);
    int bin = fft_len / 2 - static_cast<int>(signs.size() / 2);
    for (char sign : signs) {
        if (sign != '0')
            word[bin] = sign == '+' ? 1 : -1;
        ++bin;
    }
    return word;
}

//! The symbol that comes before \p word when the two are one periodic signal.
std::vector<gr_complex> word_before(std::vector<gr_complex> word)
{
    static_assert(fft_len == 4 * cp_len, "a prefix is a quarter turn for each carrier");
    const gr_complex quarter_turns[] = { { 1, 0 }, { 0, -1 }, { -1, 0 }, { 0, 1 } };
    for (int bin = 0; bin < fft_len; ++bin)
        word[bin] *= quarter_turns[bin % 4];
    return word;
}

//! The place of a Gray code among its \p n_bits wide kind, as an odd number from the middle.
float gray_level(unsigned code, int n_bits)
{
    for (unsigned rest = code >> 1; rest != 0; rest >>= 1)
        code ^= rest;
    return static_cast<float>(2 * static_cast<int>(code) + 1 - (1 << n_bits));
}

} // namespace

std::vector<gr_complex> constellation(int bits_per_cell)
{
    const int imag_bits = bits_per_cell / 2;
    std::vector<gr_complex> points(std::size_t{ 1 } << bits_per_cell);
    float energy = 0;
    for (unsigned label = 0; label < points.size(); ++label) {
        points[label] = { gray_level(label >> imag_bits, bits_per_cell - imag_bits),
                          gray_level(label % (1 << imag_bits), imag_bits) };
        energy += std::norm(points[label]);
    }
    for (gr_complex& point : points)
        point /= std::sqrt(energy / points.size());
    return points;
}

const frame_format& format()
{
    static const frame_format legacy = [] {
        const auto word = training_word("++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++");
        // GNU Radio's default carriers and pilots are those of 802.11.
        frame_format::arguments arguments;
        arguments.sync_words = { word_before(word), word };
        arguments.constellation = constellation(1);
        return frame_format(arguments);
    }();
    return legacy;
}

} // namespace gr::sparsechan::wifi
