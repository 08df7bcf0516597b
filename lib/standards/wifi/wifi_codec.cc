// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_codec.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan::wifi {
namespace {

//! Whether this bit of the rate-1/2 code is sent at \p rate.
bool is_sent(code_rate rate, int bit)
{
    const int place = bit % (2 * rate.data_bits);
    return place == 0 || place % 4 == 1 || place % 4 == 2;
}

int axis_bits_of(const mode& own) { return std::max(own.bits_per_cell / 2, 1); }

//! Neighbouring bits go to distant carriers, and to strong and weak bits of a cell in turn.
int interleave(const mode& own, int stream, int bit)
{
    constexpr int columns_by_width[] = { 13, 18, 26 }, rotation_by_width[] = { 11, 29, 58 };
    constexpr int rotations_by_stream[] = { 0, 2, 1, 3 };
    const int n_columns = own.kind == standard::legacy ? 16 : columns_by_width[own.width / 2];
    const int n_bits = own.n_cells() * own.bits_per_cell, axis_bits = axis_bits_of(own);
    const int spread = n_bits / n_columns * (bit % n_columns) + bit / n_columns;
    const int place =
        spread / axis_bits * axis_bits + (spread + n_bits - bit % n_columns) % axis_bits;
    const int rotation = rotations_by_stream[stream] * rotation_by_width[own.width / 2];
    return (place + n_bits - rotation * own.bits_per_cell) % n_bits;
}

//! With LDPC, 802.11ac spreads whole cells instead.
int spread_cell(const mode& own, int cell)
{
    constexpr int distance_by_width[] = { 4, 6, 9 };
    const int distance = own.kind == standard::vht ? distance_by_width[own.width / 2] : 1;
    const int run = own.n_cells() / distance;
    return distance * (cell % run) + cell / run;
}

//! Where one encoder's \p bit goes in the planes. The streams take an axis's worth in turn.
int place_of(const mode& own, int encoder, int bit)
{
    const int axis_bits = axis_bits_of(own), group = bit / axis_bits;
    const int stream = group % own.n_streams;
    int place = (group / own.n_streams * own.n_encoders() + encoder) * axis_bits + bit % axis_bits;
    if (!own.is_ldpc)
        place = interleave(own, stream, place);
    const int cell = place / own.bits_per_cell, row_len = own.width * fft_len;
    const int carrier =
        data_carriers_of(own.kind, own.width)[own.is_ldpc ? spread_cell(own, cell) : cell];
    return (stream * own.bits_per_cell + place % own.bits_per_cell) * row_len + row_len / 2 +
           carrier;
}

unsigned bit_at(const std::vector<std::uint8_t>& bytes, std::size_t bit)
{
    return bytes[bit / 8] >> bit % 8 & 1;
}

//! The scrambler's sequence, s[n] = s[n - 4] ^ s[n - 7], a byte at a time, first bit lowest.
class scrambler
{
public:
    explicit scrambler(unsigned first_seven_bits)
        : d_byte(first_seven_bits | ((first_seven_bits ^ first_seven_bits >> 3) & 1) << 7)
    {
    }

    std::uint8_t next()
    {
        unsigned bits = d_byte;
        bits |= ((bits >> 4 ^ bits >> 1) & 15) << 8;
        bits |= ((bits >> 8 ^ bits >> 5) & 15) << 12;
        d_byte = bits >> 8;
        return static_cast<std::uint8_t>(bits);
    }

private:
    unsigned d_byte;
};

} // namespace

codec::mapping::mapping(const mode& own)
    : demapper(constellation(own.bits_per_cell)), row_len(own.width * fft_len),
      n_planes(own.n_streams * own.bits_per_cell)
{
    const int count = own.is_ldpc ? own.coded_bits() : 2 * own.data_bits() / own.n_encoders();
    for (int encoder = 0; encoder < own.n_encoders(); ++encoder)
        for (int bit = 0, n_sent = 0; bit < count; ++bit)
            places.push_back(own.is_ldpc || is_sent(own.rate, bit)
                                 ? place_of(own, encoder, n_sent++)
                                 : n_planes * row_len);
}

void codec::decode(const data_field& field, equalized_rows rows)
{
    d_field = field;
    d_mapping = &d_mappings.try_emplace(field.mode.key(), field.mode).first->second;
    demap(rows);
    d_bytes.assign((field.n_symbols * field.mode.data_bits() + 7) / 8, 0);
    if (field.words)
        d_ldpc.decode(*field.words, d_soft_bits.data(), static_cast<int>(d_soft_bits.size()),
                      d_bytes.data());
    else
        decode_convolutional();
}

void codec::demap(equalized_rows rows)
{
    const mode& own = d_field.mode;
    const std::size_t row_len = d_mapping->row_len, n_encoders = own.n_encoders();
    const std::size_t per_symbol = d_mapping->places.size() / n_encoders;
    d_llrs.resize(d_mapping->n_planes * row_len);
    d_planes.assign(d_llrs.size() + 1, 0);
    d_soft_bits.assign(d_field.n_symbols * d_mapping->places.size(), 0);
    for (int symbol = 0; symbol < std::min(d_field.n_symbols, rows.n_rows); ++symbol) {
        for (std::size_t stream = 0; stream < std::size_t(own.n_streams); ++stream) {
            const std::size_t row = (stream * rows.n_rows + symbol) * row_len;
            d_mapping->demapper.llr_planes(rows.cells + row, rows.precisions + row, row_len,
                                           &d_llrs[stream * own.bits_per_cell * row_len]);
        }
        volk_32f_s32f_convert_8i(d_planes.data(), d_llrs.data(), viterbi_decoder::steps_per_llr,
                                 d_llrs.size());
        for (std::size_t encoder = 0; encoder < n_encoders; ++encoder) {
            const std::uint16_t* places = &d_mapping->places[encoder * per_symbol];
            std::transform(places, places + per_symbol,
                           &d_soft_bits[(encoder * d_field.n_symbols + symbol) * per_symbol],
                           [planes = d_planes.data()](int place) { return planes[place]; });
        }
    }
}

void codec::decode_convolutional()
{
    const int n_encoders = d_field.mode.n_encoders(), n_bits = d_field.n_bits / n_encoders;
    if (n_encoders == 1)
        return d_viterbi.decode(d_soft_bits.data(), n_bits, d_bytes.data());
    d_bytes_of_one.resize(n_bits / 8 + 1);
    for (int encoder = 0; encoder < n_encoders; ++encoder) {
        d_viterbi.decode(&d_soft_bits[encoder * d_soft_bits.size() / n_encoders], n_bits,
                         d_bytes_of_one.data());
        for (int own = 0, bit = encoder; own < n_bits; ++own, bit += n_encoders)
            d_bytes[bit / 8] |= bit_at(d_bytes_of_one, own) << bit % 8;
    }
}

std::optional<std::uint64_t> codec::decode_signalling(equalized_rows rows, int n_bits)
{
    // A few symbols tell the noise poorly, and not at all if they are clipped. The likeliest field
    // does not depend on it, so the soft bits get the size that suits the decoder.
    constexpr float mean_precision = 1;
    const int count = rows.n_rows * fft_len;
    const float total = std::accumulate(rows.precisions, rows.precisions + count, 0.0f);
    if (!std::isnormal(total))
        return std::nullopt;
    const float wanted = mean_precision * static_cast<float>(rows.n_rows * mode().n_cells());
    std::array<float, std::size_t{ announcing_symbols } * fft_len> scaled;
    std::transform(rows.precisions, rows.precisions + count, scaled.begin(),
                   [&](float own) { return own / total * wanted; });
    rows.precisions = scaled.data();
    decode({ {}, 0, rows.n_rows, n_bits }, rows);
    std::uint64_t bits = 0;
    for (auto byte = d_bytes.rbegin(); byte != d_bytes.rend(); ++byte)
        bits = bits << 8 | *byte;
    return bits;
}

bool codec::could_be_service() const
{
    // Its bit 7 signals a bandwidth in 802.11be; the eight that follow are reserved, and zero.
    scrambler sequence(d_bytes[0] & 127);
    sequence.next();
    return d_bytes[1] == sequence.next();
}

void codec::decode_data(const data_field& field,
                        equalized_rows rows,
                        std::vector<std::uint8_t>& bytes)
{
    decode(field, rows);

    // SERVICE begins with seven zeros, so it shows the scrambler's own bits.
    scrambler sequence(d_bytes[0] & 127);
    auto sent = d_bytes.begin();
    for (; sent != d_bytes.begin() + service_bits / 8; ++sent)
        sequence.next();
    bytes.resize(field.length);
    for (std::uint8_t& byte : bytes)
        byte = *sent++ ^ sequence.next();
    if (field.words || field.mode.kind == standard::vht)
        return;

    // Here the padding comes last. It is scrambled zeros; the tail before it is plain zeros.
    std::generate(sent, d_bytes.end(), [&] { return sequence.next(); });
    for (int bit = 0; bit < tail_bits * field.mode.n_encoders(); ++bit)
        sent[bit / 8] &= ~(1 << bit % 8);
}

void codec::encode_convolutional()
{
    const std::size_t n_encoders = d_field.mode.n_encoders(), n_bits = d_soft_bits.size() / 2;
    std::int8_t* coded = d_soft_bits.data();
    for (std::size_t encoder = 0; encoder < n_encoders; ++encoder) {
        unsigned history = 0;
        for (std::size_t bit = encoder; bit < n_bits; bit += n_encoders) {
            history = history << 1 | bit_at(d_bytes, bit);
            const unsigned pair = convolve(history);
            *coded++ = static_cast<std::int8_t>(pair & 1);
            *coded++ = static_cast<std::int8_t>(pair >> 1);
        }
    }
}

void codec::reencode(gr_complex* cells, int rows_per_symbol)
{
    const mode& own = d_field.mode;
    if (!d_field.words)
        encode_convolutional();
    const std::size_t row_len = d_mapping->row_len, n_encoders = own.n_encoders();
    const std::size_t per_symbol = d_mapping->places.size() / n_encoders;
    const gr_complex* points = constellation(own.bits_per_cell).data();
    const std::vector<int>& carriers = data_carriers_of(own.kind, own.width);
    std::int8_t* const planes = d_planes.data();
    for (int symbol = 0; symbol < d_field.n_symbols; ++symbol, cells += rows_per_symbol * row_len) {
        const std::uint16_t* place = d_mapping->places.data();
        for (std::size_t encoder = 0; encoder < n_encoders; ++encoder)
            std::for_each_n(&d_soft_bits[(encoder * d_field.n_symbols + symbol) * per_symbol],
                            per_symbol, [&](std::int8_t bit) { planes[*place++] = bit; });
        for (std::size_t stream = 0; stream < std::size_t(own.n_streams); ++stream) {
            const std::int8_t* bits = planes + stream * own.bits_per_cell * row_len + row_len / 2;
            gr_complex* dc = cells + stream * row_len + row_len / 2;
            for (const int carrier : carriers) {
                unsigned label = 0;
                for (int plane = 0; plane < own.bits_per_cell; ++plane)
                    label = label << 1 | bits[plane * d_mapping->row_len + carrier];
                dc[carrier] = points[label];
            }
        }
    }
}

} // namespace gr::sparsechan::wifi
