// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimator/clocks.h"

namespace gr::sparsechan {

struct timed_measurement {
    double time, value;
    double weight; //!< The inverse variance; zero where there is no value.
};

//! An innovation of so many squared deviations is a jump: chance gives one in a million.
constexpr double jump_deviations = 24.6;

struct series_fit {
    list<double> levels;
    measurement rate;
    //! The variance that the level gains in unit time.
    double walk = 0;
    int n_jumps = 0;
    //! What the walk and the jumps cost in the log-posterior.
    double complexity = 0;
};

//! Weighted least squares for a straight line, with a prior on its rate.
series_fit fit_line(const list<timed_measurement>& series, measurement rate_prior);

//! The same, but with a random walk and jumps if they are far likelier.
series_fit fit_wandering_line(const list<timed_measurement>& series, measurement rate_prior);

} // namespace gr::sparsechan
