// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/beam.h"
#include "sync/leveller.h"
#include "sync/preamble_gate.h"

#include <volk/volk_alloc.hh>

namespace gr::sparsechan {

//! Makes one block of each antenna, and of their beam, ready for the search, and gates them.
class block_screen
{
public:
    //! In place of an antenna's number.
    static constexpr int the_beam = -1;

    struct antenna_block {
        //! All zero for an antenna that gives nothing.
        leveller::levels levels{};
        preamble_sign sign = preamble_sign::none;
        bool has_tone = false;
    };

    //! For blocks of \p block_len samples, in whose first \p n_starts a preamble may start.
    block_screen(const preamble& sync, int block_len, int n_starts, int n_antennas);

    //! The next block does not follow the last.
    void reset();
    //! Levels each antenna's block from \p position on. Then each must be gated.
    void take(const antenna_streams& streams, std::int64_t position);
    //! Sets the antenna's `sign`, of a preamble that explains over \p least_share of its samples.
    void gate(int antenna, float least_share);
    //! The clearest of the antennas' signs.
    preamble_sign sign() const;
    //! Steers and forms the beam of the same block, and returns whether it passes the gate.
    bool beam_passes(const antenna_streams& streams, float least_share);

    std::int64_t position() const { return d_position; }
    const antenna_block& operator[](int antenna) const { return d_antennas[antenna]; }
    //! Of an antenna or the beam: levelled, and with no tone.
    gr_complex* samples(int antenna);
    beam& steered_beam() { return d_beam; }

private:
    const int d_block_len;
    const leveller d_leveller;
    std::int64_t d_position = 0;
    std::vector<antenna_block> d_antennas;
    //! These have one for each antenna, and then one for the beam.
    std::vector<preamble_gate> d_gates;
    volk::vector<gr_complex> d_rows;
    std::vector<double> d_sizes;
    beam d_beam;
};

} // namespace gr::sparsechan
