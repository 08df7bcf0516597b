// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <vector>

namespace gr::sparsechan {

//! Differential keying on some carriers of some symbols.
struct keyed_cells {
    //! The first antenna's first symbol, at DC.
    const gr_complex* dc;
    int n_antennas, n_symbols, fft_len;
    std::size_t antenna_stride;
    const std::vector<int>& carriers;
    //! 2 for DBPSK, 4 for DQPSK.
    int n_phases;
};

/*!
 * \brief Each cell times the conjugate of the one a symbol before it, from the second symbol on.
 *
 * The antennas are summed by how clearly each is keyed, whatever its gain. A usual product has the
 * size 1, and none is much larger, so a tone on one carrier outvotes no others.
 */
std::vector<gr_complex> changes_between(const keyed_cells& cells);

} // namespace gr::sparsechan
