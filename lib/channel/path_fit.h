// SPDX-License-Identifier: GPL-3.0-or-later
// The gains and delays of a given set of paths.
#pragma once

#include "channel/delay_profile.h"
#include "channel/link_gains.h"
#include "channel/statistics.h"

namespace gr::sparsechan {

struct path {
    double delay = 0;   //!< In samples.
    link_gains gains;   //!< At the band's middle.
    float variance = 0; //!< The prior's, of each gain.
    //! The squared error that the other paths, where they are, could not take over from it.
    float explained = 0;
    float delay_variance = 0;
};

//! In complex parameters: each path has a gain on each link, and a real delay.
inline double freedom_of(const list<path>& paths)
{
    return paths.empty() ? 0 : (paths.front().gains.size() + 0.5) * size_of(paths);
}

struct path_fit {
    //! By delay.
    list<path> paths;
    complex_matrix steering;
    complex_row response;
    kernels::misfit misfit;
    double noise_var = 0;

    double freedom() const { return freedom_of(paths); }
};

//! How closely the M-step is solved. A draft serves while far more cells are yet to come.
enum class fit_effort { draft, final };

//! The response of these paths as they are, and what it leaves.
path_fit evaluate_paths(list<path> paths, const carrier_statistics& seen);

//! Equation (40): the gains at these delays, and then the update of their prior variances.
path_fit fit_gains(path_fit start, const carrier_statistics& seen);

//! The same, with Gauss-Newton steps on the delays.
path_fit
fit_delays(path_fit start, const carrier_statistics& seen, delay_window window, fit_effort effort);

//! The variance of each gain's error, link after link.
list<float> gain_variances(const path_fit& fit, const carrier_statistics& seen);

//! How much of the energy of a row of matches small changes of these paths could explain.
double energy_within(const path_fit& fit, const carrier_statistics& seen, const complex_row& match);

} // namespace gr::sparsechan
