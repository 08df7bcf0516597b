// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>

namespace gr::sparsechan {

//! One output of a block, and the frame that is on its way out through it.
class stream_output
{
public:
    //! At the start of a work call. \p offset is that of the first of the \p room items.
    void open(void* items, int room, std::size_t item_size, std::uint64_t offset)
    {
        d_next = static_cast<char*>(items);
        d_room = room;
        d_item_size = item_size;
        d_offset = offset;
    }

    //! Of the next item to be sent.
    std::uint64_t offset() const { return d_offset; }
    //! Where the next \p count items can be made in place, or null if they do not fit.
    void* room_for(std::size_t count) const { return count <= d_room ? d_next : nullptr; }

    //! The \p items must last until send() has sent them all.
    void write(const void* items, std::size_t count)
    {
        d_unsent = static_cast<const char*>(items);
        d_n_unsent = count;
    }

    //! Sends what fits, and says whether that was the last of it.
    bool send()
    {
        const std::size_t count = std::min(d_n_unsent, d_room), n_bytes = count * d_item_size;
        if (d_unsent != d_next)
            std::copy_n(d_unsent, n_bytes, d_next);
        d_unsent += n_bytes;
        d_next += n_bytes;
        d_n_unsent -= count;
        d_room -= count;
        d_offset += count;
        return d_n_unsent == 0;
    }

private:
    char* d_next = nullptr;
    std::size_t d_room = 0, d_item_size = 0;
    std::uint64_t d_offset = 0;
    const char* d_unsent = nullptr;
    std::size_t d_n_unsent = 0;
};

} // namespace gr::sparsechan
