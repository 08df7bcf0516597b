// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gr::sparsechan {

//! The recent samples of a stream, by their position in it.
class sample_buffer
{
public:
    //! Empties the buffer. The next sample will have this \p position.
    void restart(std::int64_t position) { d_begin = d_end = position; }

    void append(const gr_complex* samples, std::size_t count)
    {
        std::copy_n(samples, count, extend(count));
    }
    void append_zeros(std::size_t count) { std::fill_n(extend(count), count, gr_complex{}); }

    void release_before(std::int64_t position)
    {
        // Waiting until half can go keeps the cost of moving the rest constant per sample.
        if (position - d_begin <= d_end - position)
            return;
        std::copy(at(position), at(d_end), d_room.data());
        d_begin = position;
    }

    const gr_complex* at(std::int64_t position) const
    {
        return d_room.data() + (position - d_begin);
    }
    std::int64_t end() const { return d_end; }

private:
    gr_complex* extend(std::size_t count)
    {
        const auto held = static_cast<std::size_t>(d_end - d_begin);
        if (d_room.size() < held + count)
            d_room.resize(held + count);
        d_end += static_cast<std::int64_t>(count);
        return d_room.data() + held;
    }

    std::vector<gr_complex> d_room;
    std::int64_t d_begin = 0;
    std::int64_t d_end = 0;
};

//! One for each antenna, all at the same positions.
using antenna_streams = std::vector<sample_buffer>;

} // namespace gr::sparsechan
