// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <complex>

namespace gr::sparsechan::kernels {

//! The phase exp(2j pi (start + step i)) at index i of a row.
struct phase_ramp {
    double start = 0;
    double step = 0;
};

//! Small steps on rows, and between rows and the interleaved values of FFTs and streams.
struct row_kernels {
    //! The largest magnitude, or infinity when a value is not finite.
    float (*peak)(const float* values, std::size_t count);
    //! out = in * factor
    void (*scale)(const std::complex<float>* in, float factor, int count, std::complex<float>* out);
    //! out = in * factor, as a complex row that is zero from \p count on.
    void (*split)(const std::complex<float>* in,
                  std::complex<float> factor,
                  int count,
                  int width,
                  float* out);
    void (*join)(const float* row, int count, int width, std::complex<float>* out);
    //! row += gain * phase
    void (*add_tone)(std::complex<float> gain, phase_ramp phase, int width, float* row);
    //! row *= phase
    void (*turn)(phase_ramp phase, int width, float* row);
    //! out = |in|^2; returns the largest.
    float (*powers)(const std::complex<float>* in, int count, float* out);
    //! Lists the places from 1 to \p count that are above \p least and top both neighbours.
    int (*find_peaks)(const float* values, int count, float least, int* places);
    float (*total)(const float* row, int width);
    float (*dot)(const float* row, const float* other, int width);
    //! How many values are above zero.
    int (*count_positive)(const float* row, int width);
    //! out = row + factor * other, on real rows. Any two of them may be the same.
    void (*add_scaled)(const float* row, const float* other, float factor, int length, float* out);
    //! out = row + weight * other, on complex rows with a real weight.
    void (*add_weighted)(
        const float* row, const float* other, const float* weight, int width, float* out);
    //! row *= weight, for a complex row and a real one.
    void (*weigh)(const float* weight, int width, float* row);
    //! The sum of weight |row|^2.
    float (*energy)(const float* row, const float* weight, int width);
    //! residual = match - weight response; returns the sum of |residual|^2 / weight.
    float (*misfit)(
        const float* match, const float* weight, const float* response, int width, float* residual);
};

//! The versions for the best instruction set that this CPU has.
const row_kernels& row_math();

} // namespace gr::sparsechan::kernels
