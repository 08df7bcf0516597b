// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/motion_basis.h"

#include <cmath>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::path_math;
using kernels::row_math;

//! Every segment of the frame solves for them all.
constexpr int most_shapes = 47;

} // namespace

void motion_basis::build(const band& carriers,
                         const float* is_used,
                         const std::vector<double>& delays)
{
    d_band = carriers;
    d_is_used = is_used;
    d_n_used = row_math().total(is_used, carriers.width());
    d_shapes.resize(most_shapes, 2 * carriers.width());
    d_rows.resize(2, 2 * carriers.width());
    d_coefficients.resize(most_shapes);
    d_size = 0;
    for (double delay : delays)
        add(delay, false);
    d_n_paths = d_size;
    for (double delay : delays)
        add(delay, true);
}

bool motion_basis::is_full() const
{
    return d_size == most_shapes || 2 * static_cast<float>(d_size) >= d_n_used;
}

void motion_basis::add(double delay, bool is_derivative)
{
    if (is_full())
        return;
    const int width = d_band.width();
    float* shape = d_shapes[d_size];
    const kernels::phase_ramp phase = d_band.steering(delay);
    path_math().steer(&phase, 1, width, shape);
    row_math().weigh(d_is_used, width, shape);
    if (is_derivative)
        multiply_by_frequency(shape);
    const float before = row_math().energy(shape, d_is_used, width);
    remove(shape, d_size, d_coefficients.data());
    const float left = row_math().energy(shape, d_is_used, width);
    if (left < 5e-3f * before)
        return;
    row_math().add_scaled(shape, shape, std::sqrt(d_n_used / left) - 1, 2 * width, shape);
    ++d_size;
}

void motion_basis::multiply_by_frequency(float* row) const
{
    for (int part = 0; part < 2; ++part)
        for (int index = 0; index < d_band.width(); ++index)
            row[part * d_band.width() + index] *= static_cast<float>(d_band.origin() + index);
}

void motion_basis::combine(const std::complex<float>* coefficients, int count, float* row) const
{
    path_math().combine(d_shapes, coefficients, count, d_band.width(), row);
}

void motion_basis::remove(float* row, int count, std::complex<float>* coefficients)
{
    path_math().project(d_shapes, count, row, 1 / d_n_used, d_band.width(), coefficients);
    combine(coefficients, count, d_rows[1]);
    row_math().add_scaled(row, d_rows[1], -1, 2 * d_band.width(), row);
}

float motion_basis::solve(const float* gradient, const float* weight, std::complex<float>* step)
{
    std::fill_n(step, d_size, 0);
    const float total = row_math().total(weight, d_band.width());
    if (!(total > 0))
        return 0;
    // Across a fade, where the cells say nothing, the paths should carry the change.
    path_math().gram(d_shapes, d_size, weight, d_band.width(), d_system);
    path_math().project(d_shapes, d_size, gradient, 1, d_band.width(), step);
    for (int shape = 0; shape < d_size; ++shape) {
        d_system.real(shape, shape) += total * (shape < d_n_paths ? 0.02f : 0.5f);
        d_system.set(shape, d_size, step[shape]);
    }
    d_pivots.resize(d_size);
    path_math().sweep(d_system, d_size, 0.01f * total, d_pivots.data());
    for (int shape = 0; shape < d_size; ++shape)
        step[shape] = d_system(shape, d_size);
    return total;
}

motion_basis::drift motion_basis::find_drift(const std::complex<float>* coefficients)
{
    // A slope s adds 2j pi s u times the response. What the paths cannot mimic of that tells s.
    float* change = d_rows[0];
    combine(coefficients, d_n_paths, change);
    multiply_by_frequency(change);
    path_math().project(d_shapes, d_size, change, 1 / d_n_used, d_band.width(),
                        d_coefficients.data());
    double match = 0, energy = 0;
    for (int shape = d_n_paths; shape < d_size; ++shape) {
        match += (std::conj(d_coefficients[shape]) * coefficients[shape]).imag();
        energy += std::norm(d_coefficients[shape]);
    }
    if (!(energy > 0.03 * row_math().energy(change, d_is_used, d_band.width()) / d_n_used))
        return { 0, 0 };
    return { match / (two_pi * energy), two_pi * two_pi * energy };
}

} // namespace gr::sparsechan::ofdm
