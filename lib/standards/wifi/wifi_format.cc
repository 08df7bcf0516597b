// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_format.h"

#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

namespace gr::sparsechan::wifi {
namespace {

constexpr int max_bits_per_cell = 8;
//! SIGNAL can announce no more symbols than this, even with the short guard.
constexpr int max_body_symbols = 1600;

//! The legacy training field, below and above DC.
constexpr std::string_view lower_signs = "++--++-+-++++++--++-+-++++";
constexpr std::string_view upper_signs = "+--++-+-+-----++--+-+-++++";

//! The sign with which each port sends each of the body's training fields.
constexpr std::string_view training_signs[] = { "+-++", "++-+", "+++-", "-+++" };
//! How early each port is, in samples of a subchannel.
constexpr int cyclic_shifts[] = { 0, 8, 4, 12 };

float sign_of(char sign) { return sign == '0' ? 0.0f : sign == '+' ? 1.0f : -1.0f; }

//! A symbol with these signs on its carriers, the middle one at DC.
std::vector<gr_complex> word_of(std::string_view signs, int width)
{
    std::vector<gr_complex> word(static_cast<std::size_t>(width) * fft_len);
    std::transform(signs.begin(), signs.end(), &word[word.size() / 2 - signs.size() / 2], sign_of);
    return word;
}

std::string legacy_signs(char at_dc)
{
    return std::string(lower_signs) + at_dc + std::string(upper_signs);
}

std::vector<gr_complex> body_word(int width)
{
    if (width == 1)
        return word_of("++" + legacy_signs('0') + "--", width);
    const auto pair_around = [](const std::string& half, const char* middle) {
        return half + middle + half;
    };
    return word_of(width == 2
                       ? pair_around(legacy_signs('+'), "---+000-++-")
                       : pair_around(pair_around(legacy_signs('+'), "---++-+-++-"), "+-+-000+--+"),
                   width);
}

std::vector<int> pilot_carriers(int width)
{
    if (width == 1)
        return { -21, -7, 7, 21 };
    if (width == 2)
        return { -53, -25, -11, 11, 25, 53 };
    return { -103, -75, -39, -11, 11, 39, 75, 103 };
}

//! In the first data symbol. They move down by one pilot in each that follows.
std::string_view pilot_signs(const body_shape& shape, int port)
{
    constexpr std::string_view single[] = { "+++-", "+++--+", "+++--+++" };
    constexpr std::string_view narrow[][4] = { { "++--", "+--+" },
                                               { "++--", "+-+-", "-++-" },
                                               { "+++-", "++-+", "+-++", "-+++" } };
    constexpr std::string_view wide[] = { "++----", "+++-++", "+-+--+", "-+++-+" };
    if (shape.kind == standard::vht || shape.n_ports == 1)
        return single[shape.width / 2];
    return shape.width == 1 ? narrow[shape.n_ports - 2][port] : wide[port];
}

//! For each port, in the data's symbol \p index.
std::vector<gr_complex> pilot_values(const body_shape& shape, int index)
{
    // The polarities run on from SIGNAL's, through the other signalling.
    const int after_signal = 1 + announcing_symbols + (shape.kind == standard::vht) + index;
    const gr_complex polarity = format().pilot_symbols_at(after_signal).front();
    std::vector<gr_complex> values;
    for (int port = 0; port < shape.n_ports; ++port) {
        const std::string_view signs = pilot_signs(shape, port);
        for (std::size_t pilot = 0; pilot < signs.size(); ++pilot)
            values.push_back(polarity * sign_of(signs[(index + pilot) % signs.size()]));
    }
    return values;
}

//! Without the further words, the pilots and the data.
frame_format::arguments training_arguments(const body_shape& shape)
{
    frame_format::arguments made;
    made.fft_len = shape.width * fft_len;
    made.ports = shape.n_ports;
    made.cp_len = { shape.width * cp_len };
    if (shape.has_short_guard) {
        made.cp_len.assign(shape.n_words(), shape.width * cp_len);
        made.cp_len.resize(max_body_symbols, shape.width * cp_len / 2);
    }
    made.occupied_carriers = made.pilot_carriers = carrier_sets{};

    std::vector<gr_complex> word = body_word(shape.width);
    // In 802.11ac all ports send the same pilots here, which would only blur the first estimate.
    if (shape.kind == standard::vht && shape.n_ports > 1)
        for (const int carrier : pilot_carriers(shape.width))
            word[made.fft_len / 2 + carrier] = 0;
    made.sync_words.emplace(shape.n_training_words());
    for (int index = 0; index < shape.n_training_words(); ++index)
        for (int port = 0; port < shape.n_ports; ++port)
            for (const gr_complex cell : word)
                (*made.sync_words)[index].push_back(cell * sign_of(training_signs[port][index]));
    return made;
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

std::vector<gr_complex> gray_points(int bits_per_cell)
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

} // namespace

const std::vector<gr_complex>& constellation(int bits_per_cell)
{
    static const symbol_sets all = [] {
        symbol_sets made = { gray_points(1) };
        for (int bits = 2; bits <= max_bits_per_cell; bits += 2)
            made.push_back(gray_points(bits));
        return made;
    }();
    return all[bits_per_cell / 2];
}

const frame_format& format()
{
    static const frame_format legacy = [] {
        const auto word = word_of(legacy_signs('0'), 1);
        // GNU Radio's default carriers and pilots are those of 802.11.
        frame_format::arguments arguments;
        arguments.sync_words = { word_before(word), word };
        arguments.constellation = constellation(1);
        return frame_format(arguments);
    }();
    return legacy;
}

const std::vector<int>& data_carriers_of(standard kind, int width)
{
    static const carrier_sets by_width = [] {
        carrier_sets made;
        for (int own = 1; own <= max_width; own *= 2) {
            std::vector<gr_complex> word = body_word(own);
            const int dc = own * fft_len / 2;
            for (const int carrier : pilot_carriers(own))
                word[dc + carrier] = 0;
            made.emplace_back();
            for (int carrier = -dc; carrier < dc; ++carrier)
                if (word[dc + carrier] != 0.0f)
                    made.back().push_back(carrier);
        }
        return made;
    }();
    return kind == standard::legacy ? format().occupied_carriers_at(0) : by_width[width / 2];
}

frame_format body_format(const body_shape& shape, bool with_data)
{
    frame_format::arguments made = training_arguments(shape);
    const std::vector<int> pilots = pilot_carriers(shape.width);
    if (with_data)
        made.occupied_carriers = { data_carriers_of(shape.kind, shape.width) };
    made.pilot_carriers = { pilots };

    // Nothing is known of the further words.
    made.sync_words->resize(shape.n_words(),
                            std::vector<gr_complex>(made.sync_words->front().size()));
    const auto period = static_cast<int>(format().pilot_symbols().size() * pilots.size());
    made.pilot_symbols.emplace();
    for (int index = 0; index < period; ++index)
        made.pilot_symbols->push_back(pilot_values(shape, index));
    return frame_format(std::move(made));
}

frame_format training_format(const body_shape& shape)
{
    frame_format::arguments made = training_arguments(shape);
    const std::vector<gr_complex> turns = stream_turns(shape);
    for (std::vector<gr_complex>& word : *made.sync_words)
        std::transform(word.begin(), word.end(), turns.begin(), word.begin(), std::multiplies());
    return frame_format(std::move(made));
}

std::vector<gr_complex> stream_turns(const body_shape& shape)
{
    const int size = shape.width * fft_len;
    const gr_complex above_first = shape.width == 2 ? gr_complex(0, 1) : -1;
    std::vector<gr_complex> turns;
    for (int port = 0; port < shape.n_ports; ++port) {
        for (int bin = 0; bin < size; ++bin) {
            const int carrier = bin - size / 2;
            const gr_complex shift(
                std::polar(1.0, 2 * GR_M_PI * carrier * cyclic_shifts[port] / fft_len));
            turns.push_back(bin < fft_len ? shift : shift * above_first);
        }
    }
    return turns;
}

} // namespace gr::sparsechan::wifi
