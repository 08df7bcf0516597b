// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/dispatch.h"
#include "kernels/rows.h"

namespace gr::sparsechan::kernels {

//! Two known cells, each a row and a place in it, and the turn that is expected between them.
struct cell_pair {
    int first_row, first;
    int second_row, second;
    std::complex<float> turn;
};

//! The loops of the search for the carrier offset.
struct search_kernels {
    /*!
     * Fills one row of \p whole with the cells and one of \p half with the cells half a carrier
     * higher, all softly limited to magnitude 1 so that no interferer outweighs them. \p cells is
     * wider than they are.
     */
    void (*limit)(const complex_row& cells, int row, complex_matrix& whole, complex_matrix& half);
    /*!
     * For each shift s, adds to scores[s] the squared sum of conj(cells[first + s] turn)
     * cells[second + s], over the number of pairs.
     */
    void (*correlate)(const complex_matrix& cells,
                      const cell_pair* pairs,
                      int n_pairs,
                      real_row& scores);
};

extern chosen_table chosen_search_kernels;
inline const search_kernels& search_math() { return chosen_search_kernels.as<search_kernels>(); }

} // namespace gr::sparsechan::kernels
