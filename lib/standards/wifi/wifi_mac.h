// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gr::sparsechan::wifi {

//! Whether a MAC frame's last four bytes are the CRC-32 of the others.
bool has_right_fcs(const std::vector<std::uint8_t>& frame);

//! The transmitter's address, as "02:00:5e:10:00:01". ACK and CTS frames, among others, have none.
std::optional<std::string> sender_address(const std::vector<std::uint8_t>& frame);

} // namespace gr::sparsechan::wifi
