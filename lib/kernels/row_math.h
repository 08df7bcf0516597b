// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/dispatch.h"
#include "kernels/rows.h"

#include <cmath>

namespace gr::sparsechan::kernels {

//! A run of interleaved values that goes on at index 0 when it passes the end, as an FFT's do.
struct cyclic_run {
    int size;
    int first; //!< Any whole number.
    int count;
};

//! What a response leaves of the measurements match / weight.
struct misfit {
    complex_row residual; //!< match - weight response
    float energy = 0;     //!< The sum of |residual|^2 / weight.
};

//! Steps on rows of one width, and between rows and the interleaved values of FFTs and streams.
struct row_kernels {
    //! The largest magnitude, or infinity when a value is not finite.
    float (*peak)(const float* values, std::size_t count);
    //! out = in * factor
    void (*scale)(const std::complex<float>* in, float factor, int count, std::complex<float>* out);
    //! The run's values times \p factor, as a row whose padding is zero.
    complex_row (*read)(const std::complex<float>* in, cyclic_run run, std::complex<float> factor);
    //! Copies the row's first values to the run.
    void (*write)(const complex_row& row, cyclic_run run, std::complex<float>* out);

    //! row += gain * phase
    void (*add_tone)(std::complex<float> gain, phase_ramp phase, complex_row& row);
    //! row * gain * phase
    complex_row (*turned)(const complex_row& row, float gain, phase_ramp phase);
    //! row + factor * other
    complex_row (*plus)(const complex_row& row, const complex_row& other, float factor);
    //! row += factor * other
    void (*add_scaled)(const complex_row& other, std::complex<float> factor, complex_row& row);
    //! row += other
    void (*add)(const real_row& other, real_row& row);
    complex_row (*times)(const complex_row& row, const complex_row& other);
    complex_row (*weighted)(const complex_row& row, const real_row& weight);
    //! row + weight * other
    complex_row (*plus_weighted)(const complex_row& row,
                                 const complex_row& other,
                                 const real_row& weight);
    //! conj(row) * other
    complex_row (*conj_times)(const complex_row& row, const complex_row& other);
    //! The sums of taps[t] * row[i + t] for i below \p count. The row reaches past their padding.
    complex_row (*filtered)(const complex_row& row, const list<float>& taps, int count);
    //! |row|^2
    real_row (*powers)(const complex_row& row);

    //! 1 / row, where it is above zero; else zero.
    real_row (*inverses)(const real_row& row);

    float (*total)(const real_row& row);
    //! The sum of |row - other|.
    float (*distance)(const real_row& row, const real_row& other);
    //! The sum of the logarithms of the values above zero.
    float (*log_total)(const real_row& row);
    float (*dot)(const real_row& row, const real_row& other);
    int (*count_positive)(const real_row& row);
    //! The sum of conj(row) * other.
    std::complex<float> (*inner)(const complex_row& row, const complex_row& other);
    //! The sum of weight |row|^2.
    float (*energy)(const complex_row& row, const real_row& weight);
    //! The sum of |row|^2 / weight, where there is weight.
    float (*energy_over)(const complex_row& row, const real_row& weight);
    misfit (*misfit_of)(const complex_row& match,
                        const real_row& weight,
                        const complex_row& response);
    //! The places among the first \p count that are above \p least and top two neighbours.
    list<int> (*find_peaks)(const real_row& row, int count, float least);
};

extern chosen_table chosen_row_kernels;
inline const row_kernels& row_math() { return chosen_row_kernels.as<row_kernels>(); }

inline float peak_of(const float* values, std::size_t count)
{
    return row_math().peak(values, count);
}
//! Of their real and imaginary parts.
inline float peak_of(const std::complex<float>* values, std::size_t count)
{
    return peak_of(reinterpret_cast<const float*>(values), 2 * count);
}

template <class... Vectors>
bool are_finite(const Vectors&... all)
{
    return (std::isfinite(peak_of(all.data(), all.size())) && ...);
}

} // namespace gr::sparsechan::kernels
