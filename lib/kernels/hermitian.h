// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/dispatch.h"
#include "kernels/rows.h"

namespace gr::sparsechan::kernels {

/*!
 * \brief The estimator's one solver of small positive definite systems, as U^H D^-1 U.
 *
 * Eigen's Cholesky is several times slower at these sizes: `./run bench algebra`.
 */
struct hermitian_kernels {
    /*!
     * Gaussian elimination on the first \p count pivots, of which none is let fall below \p least.
     * It reads the upper triangle, and any further columns. Those rows become U, with D on its
     * diagonal; the later ones become the Schur complement. What is below the diagonal is spoilt.
     */
    void (*eliminate)(complex_matrix& system, int count, float least);
    //! What elimination would have made of a further column. Its width is that of \p factor.
    complex_row (*forward)(const complex_matrix& factor, int count, complex_row column);
    //! Solves U x = column for the first \p count unknowns. It is given the others in \p x, where
    //! those to be found are zero.
    complex_row (*backward)(const complex_matrix& factor,
                            int count,
                            const complex_row& column,
                            complex_row x);
    //! The sum over the first \p count rows of |U|^2 / D. Under columns that began as the identity,
    //! that is the diagonal of the inverse.
    real_row (*column_energies)(const complex_matrix& factor, int count);
};

extern chosen_table chosen_hermitian_kernels;
inline const hermitian_kernels& hermitian()
{
    return chosen_hermitian_kernels.as<hermitian_kernels>();
}

} // namespace gr::sparsechan::kernels
