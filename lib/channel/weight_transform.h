// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/band.h"
#include "kernels/path_math.h"

namespace gr::sparsechan {

/*!
 * \brief How alike two paths are under the carriers' weights, at a cost that the band does not set.
 *
 * That depends only on how far apart they are: it is the weights' Fourier transform. One FFT gives
 * it on a grid, and a Gaussian between the grid's points, to about 1e-6 of the total weight.
 */
class weight_transform
{
public:
    weight_transform(const band& carriers, const real_row& weight);

    //! Whether this is the quicker way for so many paths.
    static bool pays(const band& carriers, int n_paths);

    //! For second paths that are so many samples later than the first.
    list<kernels::path_overlap> at(list<double> delays) const;

private:
    int d_size, d_fft_len;
    //! The grid, with the Gaussian's reach once more at each end.
    complex_row d_points;
};

} // namespace gr::sparsechan
