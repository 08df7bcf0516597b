// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_mac.h"

#include <boost/crc.hpp>

#include <cstdio>

namespace gr::sparsechan::wifi {
namespace {

constexpr std::size_t fcs_length = 4;
constexpr std::size_t address_length = 6;
//! Address 2 follows Frame Control, Duration and Address 1.
constexpr std::size_t sender_offset = 10;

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

} // namespace

bool has_right_fcs(const std::vector<std::uint8_t>& frame)
{
    // The CRC of a message followed by its own CRC is always this.
    constexpr std::uint32_t residue = 0x2144df1c;
    boost::crc_32_type crc;
    crc.process_bytes(frame.data(), frame.size());
    return frame.size() > fcs_length && crc.checksum() == residue;
}

std::optional<std::string> sender_address(const std::vector<std::uint8_t>& frame)
{
    if (frame.size() < sender_offset + address_length + fcs_length || !names_its_sender(frame[0]))
        return std::nullopt;
    // No sender is a group: 802.11ac sets that bit to signal its bandwidth.
    const std::uint8_t* address = &frame[sender_offset];
    char text[3 * address_length];
    std::snprintf(text, sizeof text, "%02x:%02x:%02x:%02x:%02x:%02x", address[0] & 0xfe, address[1],
                  address[2], address[3], address[4], address[5]);
    return text;
}

} // namespace gr::sparsechan::wifi
