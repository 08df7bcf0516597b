// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/dispatch.h"
#include "kernels/rows.h"

#include <array>

namespace gr::sparsechan::kernels {

//! The sums over the band of weight conj(first path) (second path), times 1, u and u^2.
using path_overlap = std::array<std::complex<float>, 3>;

//! The points that are read to either side of a place, and the variance of their Gaussian weights.
//! On a grid twice as fine as a band needs, its aliases and tails are below 1e-7.
constexpr int gaussian_reach = row_block / 2;
constexpr float gaussian_variance = 1.7f;

//! The linear algebra of fitting paths to a frequency response.
struct path_kernels {
    //! A row of \p count values for each phase: the paths' responses at unit gain.
    complex_matrix (*steer)(const list<phase_ramp>& phases, int count);
    //! The sum of gains[p] * steering[p].
    complex_row (*combine)(const complex_matrix& steering, const list<std::complex<float>>& gains);
    /*!
     * A path's response at -u is the conjugate of that at u = origin + index. So a sum over the
     * band of the weight, times a product of two, takes only the lower half: these are the weights
     * of its real and imaginary parts, times 1, u and u^2. No weight may lie beyond u = -origin.
     */
    complex_matrix (*fold)(const real_row& weight, int origin);
    /*!
     * The normal equations for the paths' gains and for their derivatives over frequency. With
     * B = [steering, u steering], it is the upper triangle of [B^H W B, B^H residual], and then an
     * identity with a column for each path. Below is a row of zeros. The phases must be zero at u =
     * 0. Unless \p overlaps is null, it has those of each path with each later one, and saves their
     * sums.
     */
    complex_matrix (*normal_equations)(const complex_matrix& steering,
                                       const complex_matrix& folded,
                                       const complex_row& residual,
                                       int origin,
                                       const path_overlap* overlaps);
    //! The weights, each divided by what the Gaussian on a grid of \p size points will do to it.
    complex_row (*sharpened)(const real_row& weight, int origin, int size);
    //! The overlap at each place among \p points, which are the transform of such weights.
    list<path_overlap> (*interpolate)(const complex_row& points,
                                      const list<double>& places,
                                      int size);
};

extern chosen_table chosen_path_kernels;
inline const path_kernels& path_math() { return chosen_path_kernels.as<path_kernels>(); }

} // namespace gr::sparsechan::kernels
