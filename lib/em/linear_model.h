// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/loop.h"
#include "em/m_step.h"

namespace gr::sparsechan::em {

//! Equation (1) for `em::run`. Nothing is hidden but the prior's own variables.
template <class T>
struct linear_model {
    regression<T>& problem;
    m_step<T>& step;
    double prior_change = 0;

    bool acquire()
    {
        step.start(problem);
        return true;
    }

    void expect() { prior_change = step.learn_prior(problem); }

    double maximize()
    {
        const tap_estimate<T> before = step.estimate;
        step.fit_taps(problem);
        step.fit_noise(problem, problem.misfit(step.estimate.h));
        return step.is_final()
                   ? 0
                   : std::max(prior_change, relative_step(problem, before, step.estimate));
    }
};

} // namespace gr::sparsechan::em
