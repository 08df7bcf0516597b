// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/path_math.h"
#include "ofdm/band.h"

#include <vector>

namespace gr::sparsechan::ofdm {

/*!
 * \brief The shapes in which a response can change: orthogonal rows of unit mean power.
 *
 * The first span the paths, whose gains turn with Doppler. The others span the paths' derivatives
 * over delay, since a path may be several rays too close to resolve.
 */
class motion_basis
{
public:
    //! \p delays come strongest first; \p is_used is a row.
    void build(const band& carriers, const float* is_used, const std::vector<double>& delays);

    int size() const { return d_size; }
    bool is_full() const;

    //! Writes the complex row of the first \p count shapes with these coefficients.
    void combine(const std::complex<float>* coefficients, int count, float* row) const;
    //! Takes the first \p count shapes out of a complex row, and writes their coefficients.
    void remove(float* row, int count, std::complex<float>* coefficients);

    //! A damped Newton step for the coefficients. Returns the rows' total weight.
    float solve(const float* gradient, const float* weight, std::complex<float>* step);

    struct drift {
        double slope;  //!< In turns a carrier.
        double energy; //!< Of a unit slope on a cell; zero where paths alone could mimic it.
    };
    //! The delay common to all paths that is hidden in the coefficients of the derivatives.
    drift find_drift(const std::complex<float>* coefficients);

private:
    void add(double delay, bool is_derivative);
    void multiply_by_frequency(float* row) const;

    band d_band;
    const float* d_is_used = nullptr;
    float d_n_used = 0;
    int d_size = 0, d_n_paths = 0;
    kernels::rows d_shapes, d_rows;
    kernels::matrix d_system;
    std::vector<std::complex<float>> d_coefficients;
    std::vector<float> d_pivots;
};

} // namespace gr::sparsechan::ofdm
