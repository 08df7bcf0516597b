// SPDX-License-Identifier: GPL-3.0-or-later
// EM on the known cells of a frame's first symbols, at one offset.
#pragma once

#include "estimator/frame_fit.h"
#include "estimator/periodogram.h"

namespace gr::sparsechan {

//! A draft may leave this share of the noise; a fit that is to beat rivals, so many nats.
constexpr double draft_share = 0.4, exact_nats = 0.5;

//! A rival that is this far behind, in nats, is beaten.
constexpr double decisive_lead = em::one_in::thousand;

struct rival {
    frame_fit fit;
    //! The log-odds of its fit against noise, and the log-prior of its offset.
    double log_odds = 0, log_prior = 0;

    //! Of a signal, in nats.
    double evidence = 0;
};

//! On the first \p head_length symbols that have known cells. With no path, its odds are -infinity.
rival fit_head(const frame& given,
               int head_length,
               offset_peak start,
               const noise_weights& weights,
               fit_effort effort);

//! EM on the known cells of the shortest head, from the clocks of \p start.
frame_fit refit_shortest_head(const frame& given, const frame_fit& start);

} // namespace gr::sparsechan
