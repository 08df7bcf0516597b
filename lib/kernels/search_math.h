// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <complex>

namespace gr::sparsechan::kernels {

//! Two known cells, as places in an array of complex rows, and the turn expected between them.
struct cell_pair {
    int first, second;
    std::complex<float> turn;
};

//! The loops of the search for the carrier offset.
struct search_kernels {
    /*!
     * Writes two complex rows: the cells, and the cells half a carrier higher, all softly limited
     * to magnitude 1 so that no interferer outweighs them. Adds each one's power to \p power.
     * One value past the end of \p cells is read.
     */
    void (*limit)(const float* cells, int width, float* whole, float* half, float* power);
    //! Limits each cell of a complex row to a \p share of the row's energy; returns what is left.
    float (*clip)(float* cells, int width, float share);
    /*!
     * For each shift s below \p n_shifts, a whole number of vectors, adds to score[s] the squared
     * sum of conj(cells[first + s] turn) cells[second + s], over the number of pairs.
     */
    void (*correlate)(const float* cells,
                      int width,
                      const cell_pair* pairs,
                      int n_pairs,
                      int n_shifts,
                      float* score);
};

//! The versions for the best instruction set that this CPU has.
const search_kernels& search_math();

} // namespace gr::sparsechan::kernels
