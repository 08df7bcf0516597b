// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <cstdint>
#include <vector>

namespace gr::sparsechan {

//! The recent samples of a stream, by their position in it.
class sample_buffer
{
public:
    //! Empties the buffer. The next sample will have this \p position.
    void restart(std::int64_t position)
    {
        d_samples.clear();
        d_begin = position;
    }

    void append(const gr_complex* samples, std::size_t count)
    {
        d_samples.insert(d_samples.end(), samples, samples + count);
    }
    void append_zeros(std::size_t count) { d_samples.resize(d_samples.size() + count); }

    void release_before(std::int64_t position)
    {
        // Waiting until half can go keeps the cost of moving the rest constant per sample.
        const std::int64_t count = position - d_begin;
        if (count < end() - position)
            return;
        d_samples.erase(d_samples.begin(), d_samples.begin() + count);
        d_begin = position;
    }

    const gr_complex* at(std::int64_t position) const { return &d_samples[position - d_begin]; }
    std::int64_t end() const { return d_begin + static_cast<std::int64_t>(d_samples.size()); }

private:
    std::vector<gr_complex> d_samples;
    std::int64_t d_begin = 0;
};

} // namespace gr::sparsechan
