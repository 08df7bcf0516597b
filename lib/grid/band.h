// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/rows.h"

namespace gr::sparsechan {

/*!
 * \brief The run of bins from a frame's lowest carrier to its highest, on which all rows lie.
 *
 * Inside the estimator frequency is counted from the band's middle, which keeps a path's phase
 * apart from its delay.
 */
struct band {
    int fft_len = 0;
    int first = 0;
    int count = 0;

    //! Of a row, or of each part of a stack.
    int width() const { return kernels::padded(count); }
    //! The frequency of index 0, in carriers from the middle.
    int origin() const { return -(count / 2); }
    //! The frequency of the middle, in carriers from DC.
    int middle() const { return first - origin() - fft_len / 2; }
    //! How far apart two paths must be for their responses to be orthogonal, in samples.
    double resolution() const { return static_cast<double>(fft_len) / count; }

    //! A phase of \p turns at the middle that rises by \p slope turns a carrier.
    phase_ramp ramp(double turns, double slope) const
    {
        return { turns + slope * origin(), slope };
    }
    //! The response of a path at unit gain.
    phase_ramp steering(double delay) const { return ramp(0, -delay / fft_len); }

    bool operator==(const band& other) const
    {
        return fft_len == other.fft_len && first == other.first && count == other.count;
    }
};

} // namespace gr::sparsechan
