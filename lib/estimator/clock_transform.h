// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/band.h"
#include "kernels/fft_plans.h"

#include <optional>

namespace gr::sparsechan {

//! Convolution with one sequence, by FFTs.
class convolver
{
public:
    //! \p kernel holds the values from lag \p first_lag on.
    convolver(const complex_row& kernel, int first_lag, int n_lags, fft_plans& plans);
    //! The first \p n_out values of the convolution of \p n_in values.
    complex_row apply(const complex_row& in, int n_in, int n_out) const;

private:
    complex_row spectrum(const complex_row& in, int first, int count) const;

    int d_size;
    fft_plans* d_plans;
    complex_row d_spectrum;
};

/*!
 * \brief The FFT of a symbol whose carriers lie 1 + sfo spacings apart.
 *
 * A chirp-z transform reads the symbol at those carriers. They are not quite orthogonal over the
 * receiver's window, which `separate` undoes.
 */
class clock_transform
{
public:
    clock_transform(const band& carriers, double sfo, fft_plans& plans);

    //! The band's cells, from samples in which DC lies at fft_len / 2.
    complex_row cells(const complex_row& samples) const;
    complex_row separate(complex_row cells) const;

private:
    band d_band;
    complex_row d_before, d_after;
    convolver d_chirp;
    double d_sfo;
    fft_plans* d_plans;
    //! Made when it is first needed, which is seldom.
    mutable std::optional<convolver> d_overlap;
};

} // namespace gr::sparsechan
