// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/packet/packet_codec.h"

#include "standards/packet/crc_repair.h"

#include <gnuradio/digital/lfsr.h>

#include <algorithm>
#include <array>

namespace gr::sparsechan {
namespace {

//! The length and the counter have so many bits each, and the CRC-8 follows them.
constexpr int number_bits = 12, largest_number = (1 << number_bits) - 1;
constexpr int bits_before_crc = 2 * number_bits;
//! Of GNU Radio's scramblers.
constexpr unsigned header_seed = 0x6f, payload_seed = 0x7f;
//! A wrong header costs only a failed CRC-32.
constexpr int doubtful_header_bits = 4;
//! A damaged payload then passes one try with a probability of at most 2^-26.
constexpr int doubtful_payload_bits = 6;

//! GNU Radio's additive scrambler. A seed of zero gives zeros.
std::vector<std::uint8_t> scrambler_bytes(int count, unsigned seed)
{
    digital::lfsr sequence(0x8a, seed, 7);
    std::vector<std::uint8_t> bytes(count);
    for (std::uint8_t& byte : bytes)
        for (int bit = 0; bit < 8; ++bit)
            byte |= sequence.next_bit() << bit;
    return bytes;
}

void decide(const float* llrs,
            const std::vector<std::uint8_t>& mask,
            std::vector<std::uint8_t>& bytes)
{
    for (std::size_t index = 0; index < bytes.size(); ++index, llrs += 8) {
        unsigned byte = 0;
        for (int bit = 0; bit < 8; ++bit)
            byte |= static_cast<unsigned>(llrs[bit] > 0) << bit;
        bytes[index] = byte ^ mask[index];
    }
}

std::uint32_t little_endian(const std::uint8_t* bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | static_cast<std::uint32_t>(bytes[3]) << 24;
}

} // namespace

packet_codec::packet_codec(int header_bits, bool scrambled)
    : d_field_bits(std::min(header_bits, field_bits)),
      d_header_mask(
          scrambler_bytes(std::max(header_bits, field_bits) / 8 + 1, scrambled ? header_seed : 0)),
      d_payload_mask(scrambler_bytes(largest_number, scrambled ? payload_seed : 0)),
      d_fields(field_bits / 8), d_crc8(8, 0x07, 0xff, 0, false, false),
      d_crc32(32, 0x04c11db7, ~0U, ~0U, true, true)
{
}

std::optional<packet_codec::header> packet_codec::decode_header(const float* llrs)
{
    std::array<float, field_bits> padded{};
    std::copy_n(llrs, d_field_bits, padded.begin());
    if (std::all_of(padded.begin(), padded.end(), [](float llr) { return llr == 0; }))
        return std::nullopt;
    decide(padded.data(), d_header_mask, d_fields);

    // Fields for which the symbol has no room are left out, and read as zeros.
    const auto sent = static_cast<std::uint32_t>((std::uint64_t{ 1 } << d_field_bits) - 1);
    const auto parse = [sent](const std::vector<std::uint8_t>& bytes) {
        const std::uint32_t word = little_endian(bytes.data()) & sent;
        return header{ static_cast<int>(word & largest_number),
                       static_cast<int>(word >> number_bits & largest_number) };
    };
    const auto syndrome = [&](const std::vector<std::uint8_t>& bytes) {
        const auto [length, number] = parse(bytes);
        const std::array<std::uint8_t, 4> covered = { static_cast<std::uint8_t>(length),
                                                      static_cast<std::uint8_t>(length >> 8),
                                                      static_cast<std::uint8_t>(number),
                                                      static_cast<std::uint8_t>(number >> 8) };
        const auto crc = static_cast<std::uint32_t>(d_crc8.compute(covered.data(), covered.size()));
        return (crc ^ bytes[3]) & sent >> bits_before_crc;
    };
    if (!check_or_repair(d_fields, llrs, d_field_bits, doubtful_header_bits, syndrome))
        return std::nullopt;
    const header fields = parse(d_fields);
    return fields.length > crc_bytes ? std::optional(fields) : std::nullopt;
}

bool packet_codec::header_bit(int index) const
{
    const std::uint8_t field = index < field_bits ? d_fields[index / 8] : 0;
    return (field ^ d_header_mask[index / 8]) >> index % 8 & 1;
}

bool packet_codec::decode_payload(const float* llrs, int length, std::vector<std::uint8_t>& bytes)
{
    bytes.resize(length);
    decide(llrs, d_payload_mask, bytes);
    const std::size_t size = length - crc_bytes;
    const auto syndrome = [&](const std::vector<std::uint8_t>& packet) {
        return static_cast<std::uint32_t>(d_crc32.compute(packet.data(), size)) ^
               little_endian(&packet[size]);
    };
    const bool is_right = check_or_repair(bytes, llrs, 8 * length, doubtful_payload_bits, syndrome);
    bytes.resize(size);
    return is_right;
}

} // namespace gr::sparsechan
