// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

namespace gr::sparsechan::em {

struct stop_rule {
    int max_iterations;
    double tolerance;
};

struct summary {
    int iterations = 0;
    bool converged = false;
};

/*!
 * \brief The EM loop, steps (i) to (vi) of the paper's section IV-G, for every model.
 *
 * A model has three members:
 *   bool acquire();     sets the starting point; false when there is none to be had
 *   void expect();      E-step: the moments of what is hidden, given the current parameters
 *   double maximize();  M-step: better parameters; returns the size of the step
 */
template <class Model>
summary run(Model& model, const stop_rule& rule)
{
    summary done;
    if (!model.acquire())
        return done;
    while (!done.converged && done.iterations < rule.max_iterations) {
        model.expect();
        done.converged = model.maximize() < rule.tolerance;
        ++done.iterations;
    }
    return done;
}

} // namespace gr::sparsechan::em
