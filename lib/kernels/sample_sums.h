// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <optional>

//! Passes over raw samples. No result depends on how the arrays are aligned.
namespace gr::sparsechan::kernels {

//! The lengths of the chunks below are multiples of this.
constexpr int chunk_step = 8;

struct power_sums {
    float energy, peak;
};

//! out = (samples - mean) / size.
struct centring {
    gr_complex mean;
    float size;
    //! Of `out`.
    power_sums powers;
};

/*!
 * \brief Copies samples with their mean taken out, at a scale at which none exceeds about two.
 *
 * Samples that are not finite become zero. Returns none, and may write nothing, when they all
 * are equal, or differ only by denormals.
 */
std::optional<centring> centre(const gr_complex* samples, int n_samples, gr_complex* out);

//! The value that sorting would put at count / 2. It may reorder them.
float median(float* values, int count);

//! Zeroes the values whose power exceeds \p limit.
void blank_above(float limit, int count, gr_complex* values);

//! out[n] = exp(2j pi \p frequency n).
void fill_turns(double frequency, int count, gr_complex* out);

//! The sum and the largest of |scale * values|^2.
power_sums sum_powers(const gr_complex* values, int count, float scale);

//! The sum of |values|^2 in each chunk.
void chunk_energies(const gr_complex* values, int chunk_len, int n_chunks, float* out);

//! sums[n] += scale^2 * values[n + lag] * conj(values[n]).
void add_lag_products(const gr_complex* values, int lag, int count, float scale, gr_complex* sums);

//! sums[n] += factor * values[n].
void add_multiple(const gr_complex* values, gr_complex factor, int count, gr_complex* sums);

//! The sum of values[n + lag] * conj(values[n]) in each chunk.
void chunk_correlations(
    const gr_complex* values, int lag, int chunk_len, int n_chunks, gr_complex* out);

} // namespace gr::sparsechan::kernels
