// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <cstdint>
#include <vector>

namespace gr::sparsechan {

//! From one position up to another.
struct sample_range {
    std::int64_t begin, end;
};

//! A run of tuned samples on each antenna, by their position in the stream. All are finite.
struct stream_span {
    std::int64_t begin = 0, end = 0;
    //! Each antenna's sample at `begin`.
    std::vector<const gr_complex*> antennas;

    int n_antennas() const { return static_cast<int>(antennas.size()); }
    std::int64_t size() const { return end - begin; }
    const gr_complex* at(int antenna, std::int64_t position) const
    {
        return antennas[antenna] + (position - begin);
    }
};

//! Standard deviations, in the units of `signal_place`.
struct clock_std {
    double cfo = 0, sfo = 0;
};

//! Where a frame lies in the stream, and how the sender's clocks run against the receiver's.
struct signal_place {
    //! Of the frame's first prefix, as its windows are cut: delays count from here.
    double start = 0;
    //! In cycles for each sample of the stream; positive when the signal is too high.
    double cfo = 0;
    //! Positive when the sender's clock is the faster.
    double sfo = 0;
    //! Of those two, where a flywheel gave them.
    clock_std deviation{ 1, 1 };

    //! Where what was sent \p time samples into the frame arrives.
    double position(double time) const { return start + time / (1 + sfo); }
};

} // namespace gr::sparsechan
