// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/dc_tracker.h"

#include <cmath>

namespace gr::sparsechan {
namespace {

//! What is left of the past after each block.
constexpr double memory = 1 - 1.0 / 512;
//! Chance gives a squared error of this many variances about once in a million times.
constexpr double significant = 14;
//! In carrier spacings: a carrier this close to DC keeps its phase through a block.
constexpr double on_dc = 0.1;
//! No one carrier has this many times the mean power of a bin.
constexpr double strongest_carrier = 16;

} // namespace

void dc_tracker::add(std::complex<double> mean, double variance, int n_samples)
{
    const double precision = n_samples / variance;
    const bool has_jumped = std::norm(mean - d_mean) * precision * d_precision >
                            significant * (precision + d_precision);
    const double kept = has_jumped ? 0 : memory;
    d_precision = kept * d_precision + precision;
    d_n_samples = kept * d_n_samples + n_samples;
    d_mean = mean + (d_mean - mean) * (1 - precision / d_precision);
}

gr_complex dc_tracker::offset(double cfo, int fft_len) const
{
    const double power = std::norm(d_mean);
    if (power * d_precision <= significant)
        return 0;
    // A carrier that falls on DC, with a pilot or constant data, looks just like a small offset.
    const double stream_power = d_n_samples / d_precision;
    if (std::abs(std::remainder(cfo, 1)) < on_dc &&
        power * fft_len < strongest_carrier * stream_power)
        return 0;
    return gr_complex(d_mean);
}

} // namespace gr::sparsechan
