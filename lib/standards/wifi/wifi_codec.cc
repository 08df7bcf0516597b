// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_codec.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan::wifi {
namespace {

constexpr int max_bits_per_cell = 6;
//! The place after the last bit of any symbol.
constexpr int punctured = max_bits_per_cell * n_data_carriers;

//! Whether \p rate sends this bit of the rate-1/2 code.
bool is_sent(const rate& rate, int bit)
{
    if (3 * rate.coded_bits_per_symbol() == 4 * rate.data_bits_per_symbol)
        return bit % 6 != 3 && bit % 6 != 4;
    if (2 * rate.coded_bits_per_symbol() == 3 * rate.data_bits_per_symbol)
        return bit % 4 != 3;
    return true;
}

//! Neighbouring bits go to distant carriers, and to strong and weak bits of a cell in turn.
int interleave(const rate& rate, int bit)
{
    const int n_bits = rate.coded_bits_per_symbol();
    const int axis_bits = std::max(rate.bits_per_cell / 2, 1);
    const int spread = n_bits / 16 * (bit % 16) + bit / 16;
    return spread / axis_bits * axis_bits + (spread + n_bits - bit % 16) % axis_bits;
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

codec::mapping::mapping(const rate& rate)
    : points(constellation(rate.bits_per_cell)), demapper(points),
      places(2 * static_cast<std::size_t>(rate.data_bits_per_symbol), punctured)
{
    for (int bit = 0, n_sent = 0; bit < 2 * rate.data_bits_per_symbol; ++bit) {
        if (!is_sent(rate, bit))
            continue;
        const int place = interleave(rate, n_sent++);
        places[bit] = place % rate.bits_per_cell * n_data_carriers + place / rate.bits_per_cell;
    }
}

codec::codec() : d_mappings(rates.begin(), rates.end()) {}

void codec::decode(int rate_index, int n_bits, const gr_complex* cells, const float* precisions)
{
    const rate& rate = rates[rate_index];
    mapping& mapping = d_mappings[rate_index];
    d_rate_index = rate_index;
    d_n_symbols = (n_bits + tail_bits - 1) / rate.data_bits_per_symbol + 1;
    d_soft_bits.resize(d_n_symbols * mapping.places.size());

    std::array<gr_complex, n_data_carriers> data;
    std::array<float, n_data_carriers> data_precisions;
    std::array<float, punctured> llrs;
    std::array<std::int8_t, punctured + 1> steps{};
    std::int8_t* soft_bit = d_soft_bits.data();
    for (int symbol = 0; symbol < d_n_symbols; ++symbol, cells += fft_len, precisions += fft_len) {
        d_carriers.gather(cells, data.data());
        d_carriers.gather(precisions, data_precisions.data());
        mapping.demapper.llr_planes(data.data(), data_precisions.data(), data.size(), llrs.data());
        volk_32f_s32f_convert_8i(steps.data(), llrs.data(), viterbi_decoder::steps_per_llr,
                                 rate.coded_bits_per_symbol());
        for (const int place : mapping.places)
            *soft_bit++ = steps[place];
    }

    d_bytes.assign((d_n_symbols * rate.data_bits_per_symbol + 7) / 8, 0);
    d_viterbi.decode(d_soft_bits.data(), n_bits, d_bytes.data());
}

std::optional<signal_field> codec::decode_signal(const gr_complex* cells, const float* precisions)
{
    // Three symbols tell the noise poorly, and not at all if they are clipped. The likeliest field
    // does not depend on it, so the soft bits get the size that suits the decoder.
    constexpr float mean_precision = 1;
    const float total = std::accumulate(precisions, precisions + fft_len, 0.0f);
    if (!std::isnormal(total))
        return std::nullopt;
    std::array<float, fft_len> scaled;
    for (int bin = 0; bin < fft_len; ++bin)
        scaled[bin] = precisions[bin] / total * (mean_precision * n_data_carriers);
    // RATE (4 bits), a reserved bit that receivers must ignore, LENGTH (12), even parity.
    decode(0, 18, cells, scaled.data());
    const unsigned field = d_bytes[0] | d_bytes[1] << 8 | d_bytes[2] << 16;
    const auto* rate = std::find_if(rates.begin(), rates.end(), [&](const auto& candidate) {
        return candidate.signal_code == (field & 15);
    });
    const int length = static_cast<int>(field >> 5 & max_length);
    if (__builtin_parity(field) || rate == rates.end() || length == 0)
        return std::nullopt;
    return signal_field{ static_cast<int>(rate - rates.begin()), length };
}

bool codec::could_be_service() const
{
    // Its bit 7 signals a bandwidth in 802.11be; the eight that follow are reserved, and zero.
    scrambler sequence(d_bytes[0] & 127);
    sequence.next();
    return d_bytes[1] == sequence.next();
}

void codec::decode_data(const signal_field& signal,
                        const gr_complex* cells,
                        const float* precisions,
                        std::vector<std::uint8_t>& frame)
{
    decode(signal.rate_index, service_bits + 8 * signal.length, cells, precisions);

    // SERVICE begins with seven zeros, so it shows the scrambler's own bits.
    scrambler sequence(d_bytes[0] & 127);
    auto sent = d_bytes.begin();
    for (; sent != d_bytes.begin() + service_bits / 8; ++sent)
        sequence.next();
    frame.resize(signal.length);
    for (std::uint8_t& byte : frame)
        byte = *sent++ ^ sequence.next();

    // The padding is scrambled zeros; the tail before it is plain zeros.
    *sent++ = sequence.next() >> tail_bits << tail_bits;
    std::generate(sent, d_bytes.end(), [&] { return sequence.next(); });
}

void codec::reencode(gr_complex* cells) const
{
    const mapping& mapping = d_mappings[d_rate_index];
    const int bits_per_cell = rates[d_rate_index].bits_per_cell;
    std::array<std::uint8_t, punctured + 1> planes{};
    std::array<gr_complex, n_data_carriers> data;
    unsigned history = 0;
    std::size_t bit = 0;
    for (int symbol = 0; symbol < d_n_symbols; ++symbol, cells += fft_len) {
        for (std::size_t coded = 0; coded < mapping.places.size(); coded += 2, ++bit) {
            history = history << 1 | (d_bytes[bit / 8] >> bit % 8 & 1);
            const unsigned pair = convolve(history);
            planes[mapping.places[coded]] = pair & 1;
            planes[mapping.places[coded + 1]] = pair >> 1;
        }
        for (int cell = 0; cell < n_data_carriers; ++cell) {
            unsigned label = 0;
            for (int plane = 0; plane < bits_per_cell; ++plane)
                label = label << 1 | planes[plane * n_data_carriers + cell];
            data[cell] = mapping.points[label];
        }
        d_carriers.scatter(data.data(), cells);
    }
}

} // namespace gr::sparsechan::wifi
