// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <cmath>
#include <cstdint>
#include <vector>

namespace gr::sparsechan {

//! What one antenna has of a detection. All is zero for one that gave no samples worth the name.
struct antenna_reading {
    //! The power of all that arrived in the sync words' cells, and the share that they explain.
    double power = 0;
    float share = 0;
    //! No word is missing from that share: they all show one channel.
    bool words_agree = false;
    //! Of the samples of the block in which it was found.
    double block_variance = 0;

    //! The receiver's DC offset, to be taken out of the frame.
    gr_complex dc;
    //! A tone drowns the frame, and is to be taken out of it too.
    bool has_tone = false;

    bool is_silent() const { return block_variance == 0; }
    //! Brings the frame's samples near one, so that their squares fit a float at any level.
    float unit_scale() const { return static_cast<float>(1 / std::sqrt(block_variance)); }
};

//! Sync words that were found in a stream.
struct detection {
    //! How far `cfo` can be from the truth, in carrier spacings, unless it has rivals.
    static constexpr double cfo_reach = 0.24;

    //! Where to take the frame's first prefix to start, for the least interference between symbols.
    std::int64_t start = 0;
    //! Where the strongest path's first prefix starts.
    std::int64_t arrival = 0;
    //! The delay of the last path that could be seen, counted from `start`.
    int last_path = 0;
    double cfo = 0;
    //! A chirp fits other offsets almost as well, and the whole frame must decide.
    bool cfo_has_rivals = false;

    //! As a multiple of the least that counts as a frame.
    float evidence = 0;
    //! The sync words leave `start` and `cfo` in doubt, until detector::resolve().
    bool is_in_doubt = false;

    std::vector<antenna_reading> antennas;
    //! The antenna on which the words stand out most. It is never silent.
    int clearest = 0;
};

} // namespace gr::sparsechan
