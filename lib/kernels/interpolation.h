// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <complex>

namespace gr::sparsechan::kernels {

//! An output reads this many samples up to its time, and as many after it.
constexpr int interpolation_reach = 24;

/*!
 * \brief out[n] = in(first + n step), for a \p step within a hundredth of 1.
 *
 * It is flat to -60 dB up to 0.46 of the sample rate. Neighbouring outputs share their fraction of
 * a sample, which makes it several times as fast as a dot product for each. Besides its reach, it
 * may read as many samples again after the last that it needs.
 */
void interpolate(
    const std::complex<float>* in, double first, double step, int count, std::complex<float>* out);

//! Filters for each of so many fractions of a sample, one after another.
struct filter_bank {
    static constexpr int taps_multiple = 16;

    const float* taps;
    int n_phases, n_taps;
};

//! Output n is at the time first + n step, in phases and rounded down: its whole samples say where
//! in \p in its filter begins, and the rest which filter that is.
void apply_filters(const filter_bank& bank,
                   const std::complex<float>* in,
                   double first,
                   double step,
                   int count,
                   std::complex<float>* out);

} // namespace gr::sparsechan::kernels
