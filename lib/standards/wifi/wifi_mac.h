// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gr::sparsechan::wifi {

//! Whether a MAC frame's last four bytes are the CRC-32 of the others.
bool has_right_fcs(const std::uint8_t* frame, std::size_t length);

//! The transmitter's address, as "02:00:5e:10:00:01". ACK and CTS frames, among others, have none.
std::optional<std::string> sender_address(const std::uint8_t* frame, std::size_t length);

//! The MAC frames in one transmission's bytes.
struct payload {
    struct mpdu {
        std::size_t first, length;
        bool has_right_fcs;
    };

    //! An aggregate has a delimiter before each MPDU. After a spoilt one, the next is searched for.
    void read(const std::vector<std::uint8_t>& bytes, bool is_aggregate);
    void clear();
    std::size_t n_right() const;

    std::vector<mpdu> mpdus;
    bool was_read = false;
    //! There is an MPDU, and none is wrong or lost.
    bool is_right = false;
    //! That of the first right MPDU that names one.
    std::optional<std::string> sender;
};

} // namespace gr::sparsechan::wifi
