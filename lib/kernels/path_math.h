// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"
#include "kernels/rows.h"

namespace gr::sparsechan::kernels {

//! A small complex matrix: each of its rows is a complex row.
class matrix
{
public:
    //! All zeros.
    void reset(int n_rows, int n_columns)
    {
        d_width = padded(n_columns);
        d_n_rows = n_rows;
        d_values.assign(n_rows, 2 * d_width, 0);
    }

    int n_rows() const { return d_n_rows; }
    int width() const { return d_width; }
    float* row(int index) { return d_values[index]; }

    std::complex<float> operator()(int row, int column) const
    {
        return complex_at(d_values[row], d_width, column);
    }
    float& real(int row, int column) { return d_values[row][column]; }
    void set(int row, int column, std::complex<float> value)
    {
        set_complex(d_values[row], d_width, column, value);
    }

private:
    rows d_values;
    int d_n_rows = 0;
    int d_width = 0;
};

//! The linear algebra of fitting paths to a frequency response.
struct path_kernels {
    //! The paths' responses at unit gain, as complex rows that follow each other.
    void (*steer)(const phase_ramp* phases, int n_paths, int width, float* out);
    //! response = the sum of gains[p] * steering[p]
    void (*combine)(const rows& steering,
                    const std::complex<float>* gains,
                    int n_paths,
                    int width,
                    float* response);
    //! out[p] = factor * the sum of conj(shapes[p]) row
    void (*project)(const rows& shapes,
                    int count,
                    const float* row,
                    float factor,
                    int width,
                    std::complex<float>* out);
    //! Makes B^H W B of the shapes B, with one more column for a right-hand side.
    void (*gram)(const rows& shapes, int count, const float* weight, int width, matrix& out);
    /*!
     * With B = [steering, u steering], where u = origin + index, makes [B^H W B, B^H residual]:
     * the normal equations for the gains and for their derivatives over frequency.
     */
    void (*normal_equations)(const rows& steering,
                             int n_paths,
                             const float* weight,
                             const float* residual,
                             float origin,
                             int width,
                             matrix& out);
    /*!
     * Gauss-Jordan elimination on the first \p count pivots of a positive definite A. It turns
     * [A B; C D] into [A^-1, A^-1 B; -C A^-1, D - C A^-1 B], and writes the pivots, whose
     * product is det A. A pivot that rounding has taken below \p least is raised to it.
     */
    void (*sweep)(matrix& system, int count, float least, float* pivots);
};

//! The versions for the best instruction set that this CPU has.
const path_kernels& path_math();

} // namespace gr::sparsechan::kernels
