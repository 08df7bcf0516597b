// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/digital/crc.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace gr::sparsechan {

//! The bits of `digital.ofdm_tx`. LLRs are positive for a 1, and bytes are sent lowest bit first.
class packet_codec
{
public:
    static constexpr int crc_bytes = 4;
    //! Length, counter and CRC-8. The header's symbol may have room for more, or for fewer.
    static constexpr int field_bits = 32;

    struct header {
        int length; //!< In bytes, the CRC-32 included.
        int number;
    };

    //! \p header_bits is what the header's symbol carries.
    packet_codec(int header_bits, bool scrambled);

    //! Takes `header_bits` LLRs. Returns none when they are no header.
    std::optional<header> decode_header(const float* llrs);
    //! Bit \p index of the header last decoded, as it was sent. Those past the fields never change.
    bool header_bit(int index) const;

    //! Takes 8 * \p length LLRs. Returns whether the CRC is right; \p bytes then lack it.
    bool decode_payload(const float* llrs, int length, std::vector<std::uint8_t>& bytes);

private:
    int d_field_bits;
    std::vector<std::uint8_t> d_header_mask;
    std::vector<std::uint8_t> d_payload_mask;
    std::vector<std::uint8_t> d_fields;
    digital::crc d_crc8;
    digital::crc d_crc32;
};

} // namespace gr::sparsechan
