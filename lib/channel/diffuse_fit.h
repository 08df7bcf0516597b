// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/path_fit.h"
#include "channel/tap_fit.h"

namespace gr::sparsechan {

/*!
 * \brief The `adaptive` prior on closely spaced taps, whose variance is pooled over neighbours.
 *
 * This suits what is too dense to resolve into paths: scatter, and the radios' own filters.
 */
struct diffuse_fit {
    //! The runs of delays that hold power, in order.
    list<delay_window> support;
    tap_prior prior;
    tap_fit taps;
    double noise_var = 0;
    //! Paths that stand alone stay paths. The taps explain what they leave.
    list<path> lone_paths;

    double freedom() const { return taps.freedom + freedom_of(lone_paths); }
};

//! Starts from where these paths are, and from what they leave.
diffuse_fit fit_diffuse(const list<path>& seeds,
                        const complex_row& residual,
                        double noise_var,
                        const carrier_statistics& seen,
                        const delay_search& search,
                        fit_effort effort);

//! Starts from a fit of earlier statistics.
diffuse_fit fit_diffuse(const diffuse_fit& earlier,
                        const carrier_statistics& seen,
                        const delay_search& search,
                        fit_effort effort);

//! A prior for changes of these paths, which may each be several rays.
tap_prior
prior_around(const list<path>& paths, const carrier_statistics& seen, const delay_search& search);

} // namespace gr::sparsechan
