// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/sample_sums.h"
#include "sync/preamble.h"

namespace gr::sparsechan {

//! Prepares samples for detection: takes out their mean and their clicks, and scales them.
class leveller
{
public:
    struct levels {
        //! out = (samples - mean) / size
        gr_complex mean;
        double size;
        //! Of the samples about their mean, at their own scale.
        double variance;
    };

    explicit leveller(const preamble& sync);

    //! Returns none when nothing is left.
    std::optional<levels> level(const gr_complex* samples, int n_samples, gr_complex* out) const;

private:
    //! A sample of more than this times the mean power is a click.
    float d_click_ratio;
};

} // namespace gr::sparsechan
