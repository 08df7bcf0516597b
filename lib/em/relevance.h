// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/regression.h"

namespace gr::sparsechan::em {

//! The `adaptive` prior: each listed tap is Gaussian with a variance of its own; the rest are zero.
struct relevant_taps {
    index_list taps;
    std::vector<double> weights; //!< The noise variance over each tap's variance.
    bool tied = false;           //!< The taps are not sparse: all are listed, with one weight.
};

/*!
 * \brief Improves \p prior by the evidence p(y | prior), less a penalty for each tap.
 *
 * A prior with no taps gets a search from scratch. Returns the logarithm of that penalized
 * evidence.
 */
template <class T>
double learn_relevance(regression<T>& problem,
                       const std::optional<double>& noise_var,
                       relevant_taps& prior);

//! Equation (40) under this prior.
template <class T>
vector<T> posterior_mean(regression<T>& problem, const relevant_taps& prior);

} // namespace gr::sparsechan::em
