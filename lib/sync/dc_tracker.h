// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

namespace gr::sparsechan {

/*!
 * \brief Follows the receiver's own DC offset, which a carrier offset would put on top of data.
 *
 * A high-pass filter would cut into the signal. This averages the means of blocks, each weighted
 * by how quiet it is, so that the gaps between frames count most.
 */
class dc_tracker
{
public:
    //! Adds the mean and the variance of a block that brings \p n_samples new samples.
    void add(std::complex<double> mean, double variance, int n_samples);

    //! What to subtract from a frame at offset \p cfo: zero unless there surely is a DC offset.
    gr_complex offset(double cfo, int fft_len) const;

private:
    std::complex<double> d_mean;
    //! The inverse of its variance, and the number of samples that it comes from.
    double d_precision = 0;
    double d_n_samples = 0;
};

} // namespace gr::sparsechan
