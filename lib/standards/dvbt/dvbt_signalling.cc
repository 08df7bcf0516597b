// SPDX-License-Identifier: GPL-3.0-or-later
// ETSI EN 300 744, clause 4.6.
#include "standards/dvbt/dvbt_signalling.h"

#include "standards/differential.h"

#include <bitset>
#include <cmath>

namespace gr::sparsechan::dvbt {
namespace {

//! That of the even frames. The odd ones have its inverse.
constexpr unsigned sync_word = 0x35EE;
//! One bit of the sixteen may be wrong, or more if they are weak.
constexpr double least_agreement = 0.8;
//! x^14 + x^9 + x^8 + x^6 + x^5 + x^4 + x^2 + x + 1
constexpr unsigned generator = 0x4377, parity_bits = 14;
constexpr std::array<const char*, 5> code_rates = { "1/2", "2/3", "3/4", "5/6", "7/8" };
//! A length indicator of this or more takes in the cell identifier.
constexpr unsigned bits_with_cell = 31;

using frame_bits = std::bitset<frame_len>;

bool is_codeword(const frame_bits& bits)
{
    unsigned remainder = 0;
    for (int at = 1; at < frame_len; ++at) {
        remainder = remainder << 1 | bits[at];
        remainder ^= (remainder >> parity_bits) * generator;
    }
    return remainder == 0;
}

//! The code could mend two errors, but one in eight words of noise would then pass.
bool mend(frame_bits& bits)
{
    // The first bit is outside the code, so that try changes nothing.
    for (int at = 0; at < frame_len; ++at) {
        if (is_codeword(bits.flip(at)))
            return true;
        bits.flip(at);
    }
    return false;
}

unsigned field(const frame_bits& bits, int first, int last)
{
    unsigned value = 0;
    for (int at = first; at <= last; ++at)
        value = value << 1 | bits[at];
    return value;
}

} // namespace

std::vector<double> soft_bits(const std::vector<gr_complex>& cells, int n_symbols, int fft_len)
{
    const std::vector<int> carriers = signalling_carriers(fft_len);
    std::vector<double> soft(n_symbols);
    const auto n_values = static_cast<std::size_t>(n_symbols) * fft_len;
    const std::vector<gr_complex> changes =
        changes_between({ &cells[fft_len / 2], static_cast<int>(cells.size() / n_values), n_symbols,
                          fft_len, n_values, carriers, 2 });
    for (std::size_t at = 0; at < changes.size(); ++at)
        soft[1 + at / carriers.size()] += changes[at].real();
    return soft;
}

bool has_sync_word(const double* soft, int frame_number)
{
    double agreement = 0, size = 0;
    for (int at = 1; at < sync_symbols; ++at) {
        const bool is_one = (sync_word >> (sync_symbols - 1 - at) ^ frame_number) & 1;
        agreement += is_one ? -soft[at] : soft[at];
        size += std::abs(soft[at]);
    }
    return agreement > least_agreement * size;
}

bool starts_a_packet(const parameters& said)
{
    // With a code of rate 1, a 2K frame would hold 63 packets for each bit of a cell.
    const int n_uncoded = 63 * said.fft_len / fft_lens[0] * said.data.bits * said.frame_number;
    const int over = said.code_rate[0] - '0', under = said.code_rate[2] - '0';
    return said.is_hierarchical ? said.frame_number == 0 : n_uncoded * over % under == 0;
}

std::optional<parameters> read_parameters(const double* soft)
{
    frame_bits bits;
    for (int at = 1; at < frame_len; ++at)
        bits[at] = soft[at] < 0;
    if (!mend(bits))
        return std::nullopt;
    const unsigned number = field(bits, 23, 24), constellation = field(bits, 25, 26),
                   hierarchy = field(bits, 28, 29), rate = field(bits, 30, 32),
                   low_rate = hierarchy > 0 ? field(bits, 33, 35) : rate,
                   mode = field(bits, 38, 39);
    if (field(bits, 1, 16) != (number % 2 ? sync_word ^ 0xFFFF : sync_word) || constellation > 2 ||
        std::max(rate, low_rate) >= code_rates.size() || mode >= fft_lens.size())
        return std::nullopt;
    return parameters{
        static_cast<int>(number),
        { 2 + 2 * static_cast<int>(constellation), hierarchy > 0 ? 1 << (hierarchy - 1) : 1 },
        hierarchy > 0,
        code_rates[rate],
        code_rates[low_rate],
        guard_divisors[field(bits, 36, 37)],
        fft_lens[mode],
        field(bits, 17, 22) >= bits_with_cell ? std::optional<int>(field(bits, 40, 47))
                                              : std::nullopt
    };
}

} // namespace gr::sparsechan::dvbt
