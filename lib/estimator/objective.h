// SPDX-License-Identifier: GPL-3.0-or-later
// The one objective by which rival explanations of a frame are judged: the paper's equation (7).
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! Both cover the cells that the fit's model counts, with the hidden data summed out.
struct posterior {
    //! The log-likelihood, and the log-prior of channel, clocks and noise weights.
    double log_density = 0;
    //! The same if those cells were white noise.
    double of_noise = 0;
    //! And if that noise were as uneven as the fit has found it, which is no evidence of a signal.
    double of_uneven_noise = 0;

    //! It compares fits that take different bins for those cells.
    double log_odds() const { return log_density - of_noise; }
    double signal_evidence() const { return log_density - std::max(of_noise, of_uneven_noise); }
};

posterior posterior_of(const frame& given, const frame_fit& fit);

} // namespace gr::sparsechan
