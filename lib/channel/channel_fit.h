// SPDX-License-Identifier: GPL-3.0-or-later
// The M-step for the channel and the noise.
#pragma once

#include "channel/diffuse_fit.h"

#include <gnuradio/sparsechan/options.h>

namespace gr::sparsechan {

//! response = paths or taps, whichever the evidence favours, + a remainder on each carrier.
struct channel_fit {
    //! Of each link. They share the delays and the prior variances.
    complex_row response;
    double noise_var = 0;
    double misfit = 0;
    //! The number of complex parameters that the fit has in effect used.
    double freedom = 0;
    //! What that freedom costs in the log-posterior.
    double complexity = 0;

    //! Under a prior on the sample grid, the taps that are not zero.
    path_fit sparse;
    //! Fitted only where paths crowd, or leave more than noise; always, under a prior on the grid.
    std::optional<diffuse_fit> diffuse;
    //! The probability that the diffuse part is the better explanation.
    double diffuse_share = 0;
    //! If the paths have lost for good: the SNR up to which that holds. Else zero.
    double diffuse_up_to = 0;
    //! The variance of what no delays in the window explain. It is zero on most frames.
    double remainder = 0;
};

//! Under the `adaptive` prior. \p earlier may be empty.
channel_fit fit_adaptive(const channel_fit& earlier,
                         const carrier_statistics& seen,
                         const delay_search& search,
                         fit_effort effort);

//! Under the prior of \p opt.
channel_fit fit_channel(const channel_fit& earlier,
                        const carrier_statistics& seen,
                        const delay_search& search,
                        const options& opt);

//! The prior of this fit, as one for changes of its response.
tap_prior
prior_of(const channel_fit& fit, const carrier_statistics& seen, const delay_search& search);

//! How much of the energy of a row of matches the fit's parameters could explain.
double energy_within(const channel_fit& fit,
                     const carrier_statistics& seen,
                     const delay_search& search,
                     const complex_row& match);

} // namespace gr::sparsechan
