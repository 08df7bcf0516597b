// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/rows.h"

#include <array>

namespace gr::sparsechan::kernels {

//! The sums over the band of weight conj(first path) (second path), times 1, u and u^2.
using path_overlap = std::array<std::complex<float>, 3>;

//! The linear algebra of fitting paths to a frequency response.
struct path_kernels {
    //! A row of \p count values for each phase: the paths' responses at unit gain.
    complex_matrix (*steer)(const list<phase_ramp>& phases, int count);
    //! The sum of gains[p] * steering[p].
    complex_row (*combine)(const complex_matrix& steering, const list<std::complex<float>>& gains);
    /*!
     * The normal equations for the paths' gains and for their derivatives over frequency. With
     * B = [steering, u steering] and u = origin + index, it is the upper triangle of
     * [B^H W B, B^H residual], and then an identity with a column for each path. Below is a row of
     * zeros. The phases must be zero at u = 0, and no weight may lie beyond u = -origin.
     * Unless \p overlaps is null, it has those of each path with each later one, and saves their
     * sums.
     */
    complex_matrix (*normal_equations)(const complex_matrix& steering,
                                       const real_row& weight,
                                       const complex_row& residual,
                                       int origin,
                                       const path_overlap* overlaps);
};

//! The versions for the best instruction set that this CPU has.
const path_kernels& path_math();

} // namespace gr::sparsechan::kernels
