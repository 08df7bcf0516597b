// SPDX-License-Identifier: GPL-3.0-or-later
// Which paths there are.
#pragma once

#include "channel/path_fit.h"

namespace gr::sparsechan {

//! In noise variances, what a path must explain for noise alone to pass at one false-alarm rate.
struct path_thresholds {
    path_thresholds(const delay_search& search, double false_alarm_nats, int n_links = 1);

    //! A \p share of the way to \p level, from what noise mostly gives.
    double eased(double level, double share) const { return usual + share * (level - usual); }

    //! Beside another path there are few places in which noise could have made it.
    double alone, beside;
    double usual;
};

//! The rate at which paths are fitted. Each false one costs about as much as a missed one.
constexpr double fitting_nats = em::one_in::three_hundred;
//! Of the paths: with neighbours to more, they are a crowd.
constexpr double crowd_share = 0.5;

/*!
 * \brief The `adaptive` prior on paths at any delay, from \p start on.
 *
 * Paths are born at the peaks of what is unexplained, moved together, and dropped or merged when
 * they explain less than noise could. It gives up once they are crowded, as `is_crowded` tells.
 */
path_fit search_paths(list<path> start,
                      const carrier_statistics& seen,
                      const delay_search& search,
                      fit_effort effort,
                      double most_neighboured);

//! Drops close paths while the others, once moved, make up for all but \p most_loss noise
//! variances.
path_fit without_surplus(path_fit fit,
                         const carrier_statistics& seen,
                         delay_window window,
                         double most_loss);

//! The response with each path that barely passes weighed by the odds that it is there; none if
//! no path is in doubt.
std::optional<complex_row>
mean_response(const path_fit& fit, const carrier_statistics& seen, const delay_search& search);

//! Whether more than a share of the paths have neighbours, or there is no room for more. A diffuse
//! part may then explain them better.
bool is_crowded(const list<path>& paths,
                const carrier_statistics& seen,
                double most_neighboured = crowd_share);

//! Those with no other path near, and the others.
std::pair<list<path>, list<path>> split_lone(const list<path>& paths, const band& carriers);

//! Whether some paths are too close together to be told from a few more.
bool has_tight_group(const list<path>& paths, const band& carriers);

//! What the paths' freedom costs in the log-posterior: how finely the data pin gains and delays.
double complexity_of(const list<path>& paths,
                     double noise_var,
                     const band& carriers,
                     const delay_search& search);

} // namespace gr::sparsechan
