// SPDX-License-Identifier: GPL-3.0-or-later
// Gaussian taps on a grid of delays, whose variances are given.
#pragma once

#include "channel/delay_profile.h"
#include "channel/statistics.h"

namespace gr::sparsechan {

struct tap_prior {
    delay_grid grid;
    //! Zero for a tap that is left out.
    real_row variances;
    //! Each link's share of them; none if it is 1 for all.
    list<float> link_shares{};
};

struct tap_fit {
    complex_row response;
    kernels::misfit misfit;
    //! For each tap, as the mean over the links: its power over its link's share, and the part of
    //! it that the data have decided.
    real_row powers, determined;
    //! Of each link, on the grid. Where taps are found by steps, the next fit starts from these.
    list<complex_row> gains;
    double freedom = 0;
    //! What that freedom costs in the log-posterior.
    double complexity = 0;
};

/*!
 * \brief Equation (40): the Wiener filter.
 *
 * Its cost is cubic in the taps while they are few, and then that of a few dozen FFTs. Statistics
 * with much the same weights as recent ones take their equations, and cost two FFTs.
 */
class tap_filter
{
public:
    //! \p prior must outlive it.
    tap_filter(const tap_prior& prior, double noise_var) : d_prior(prior), d_noise_var(noise_var) {}

    tap_fit fit(const carrier_statistics& seen, const list<complex_row>& start = {});

private:
    struct factored {
        int link;
        real_row weight;
        complex_matrix factor;
        double complexity;
    };

    complex_row
    fit_link(const carrier_statistics& seen, int link, const complex_row* start, tap_fit& fit);

    const tap_prior& d_prior;
    double d_noise_var;
    list<factored> d_recent;
};

inline tap_fit fit_taps(const tap_prior& prior,
                        const carrier_statistics& seen,
                        double noise_var,
                        const list<complex_row>& start = {})
{
    return tap_filter(prior, noise_var).fit(seen, start);
}

} // namespace gr::sparsechan
