// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_mac.h"

#include "standards/wifi/wifi_signalling.h"

#include <boost/crc.hpp>

#include <algorithm>

namespace gr::sparsechan::wifi {
namespace {

constexpr std::size_t fcs_length = 4;
constexpr std::size_t address_length = 6;
//! Address 2 follows Frame Control, Duration and Address 1.
constexpr std::size_t sender_offset = 10;
constexpr char hex_digits[] = "0123456789abcdef";

enum frame_type { management, control, data, extension };

bool names_its_sender(unsigned frame_control)
{
    // Trigger, TACK, report poll, NDP announcement (2 to 5); BlockAckReq, BlockAck, PS-Poll, RTS
    // (8 to 11); CF-End (14, 15).
    constexpr unsigned control_subtypes = 0b1100'1111'0011'1100;
    const unsigned version = frame_control & 3, type = frame_control >> 2 & 3;
    if (version != 0 || type == extension)
        return false;
    return type != control || (control_subtypes >> (frame_control >> 4) & 1);
}

struct delimiter {
    static constexpr std::size_t size = 4;

    //! No MPDU follows this one's.
    bool is_last;
    std::size_t length;
};

std::optional<delimiter> parse_delimiter(const std::uint8_t* bytes)
{
    constexpr std::uint8_t signature = 'N';
    const unsigned field = bytes[0] | bytes[1] << 8;
    if (bytes[3] != signature || bytes[2] != crc8(field, 16))
        return std::nullopt;
    // 802.11ac put two higher bits of the length before the twelve of 802.11n.
    return delimiter{ (field & 1) != 0, field >> 4 | (field >> 2 & 3) << 12 };
}

//! Returns whether all that is not padding was in right MPDUs.
bool split_aggregate(const std::vector<std::uint8_t>& bytes, std::vector<payload::mpdu>& mpdus)
{
    bool is_whole = true;
    // A wrong MPDU is searched too, as its delimiter may have been one by chance.
    for (std::size_t at = 0; at + delimiter::size <= bytes.size();) {
        const std::uint8_t* word = &bytes[at];
        const std::optional<delimiter> found = parse_delimiter(word);
        at += delimiter::size;
        if (!found || found->length > bytes.size() - at) {
            is_whole &= std::count(word, word + delimiter::size, 0) == delimiter::size;
            continue;
        }
        if (found->length > 0) {
            mpdus.push_back({ at, found->length, has_right_fcs(&bytes[at], found->length) });
            if (!mpdus.back().has_right_fcs) {
                is_whole = false;
                continue;
            }
            at += (found->length + delimiter::size - 1) / delimiter::size * delimiter::size;
        }
        if (found->is_last && is_whole)
            break;
    }
    return is_whole;
}

} // namespace

bool has_right_fcs(const std::uint8_t* frame, std::size_t length)
{
    // The CRC of a message followed by its own CRC is always this.
    constexpr std::uint32_t residue = 0x2144df1c;
    boost::crc_32_type crc;
    crc.process_bytes(frame, length);
    return length > fcs_length && crc.checksum() == residue;
}

std::optional<std::string> sender_address(const std::uint8_t* frame, std::size_t length)
{
    if (length < sender_offset + address_length + fcs_length || !names_its_sender(frame[0]))
        return std::nullopt;
    // No sender is a group: 802.11ac sets that bit to signal its bandwidth.
    std::string text(3 * address_length - 1, ':');
    for (std::size_t at = 0; at < address_length; ++at) {
        const unsigned byte = frame[sender_offset + at] & (at == 0 ? 0xfe : 0xff);
        text[3 * at] = hex_digits[byte / 16];
        text[3 * at + 1] = hex_digits[byte % 16];
    }
    return text;
}

void payload::clear()
{
    mpdus.clear();
    was_read = is_right = false;
    sender.reset();
}

std::size_t payload::n_right() const
{
    return std::count_if(mpdus.begin(), mpdus.end(), [](mpdu each) { return each.has_right_fcs; });
}

void payload::read(const std::vector<std::uint8_t>& bytes, bool is_aggregate)
{
    clear();
    was_read = true;
    if (is_aggregate) {
        is_right = split_aggregate(bytes, mpdus) && !mpdus.empty();
    } else {
        is_right = has_right_fcs(bytes.data(), bytes.size());
        mpdus.push_back({ 0, bytes.size(), is_right });
    }
    for (const mpdu& each : mpdus)
        if (each.has_right_fcs && !sender)
            sender = sender_address(&bytes[each.first], each.length);
}

} // namespace gr::sparsechan::wifi
