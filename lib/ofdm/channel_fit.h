// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/band.h"

#include <cmath>
#include <optional>
#include <vector>

namespace gr::sparsechan::ofdm {

/*!
 * \brief All that the M-step needs to know of a frame.
 *
 * match[k] / weight[k] measures the response with variance noise_var / weight[k]. So up to a
 * constant, -log likelihood = n log(noise_var) + (scatter + misfit) / noise_var, where
 * misfit = sum of |match - weight response|^2 / weight and n = n_carriers + scatter_count.
 */
struct carrier_statistics {
    ofdm::band band;
    const float* match;  //!< A complex row (kernels/rows.h).
    const float* weight; //!< Zero where nothing was seen, and in the padding.
    int n_carriers;      //!< How many have any weight.
    //! The squared error that no response removes, and how many noise variances it should be.
    double scatter;
    double scatter_count;
    //! Set when the noise is not to be estimated.
    std::optional<double> noise_var;
    //! Below this, the noise is the arithmetic's own.
    double noise_floor = 0;
    //! Far more cells are yet to come, so the last tenth of a decibel does not matter.
    bool is_draft = false;

    //! The noise variance after a fit that leaves \p misfit with \p freedom parameters.
    double noise_var_given(double misfit, double freedom) const
    {
        const double count = std::max(0.5, scatter_count + n_carriers - freedom);
        return noise_var.value_or(std::max(noise_floor, (scatter + misfit) / count));
    }
    //! Whether a fit leaves far more than the scatter within carriers accounts for.
    bool is_beyond_noise(double misfit, double freedom) const
    {
        const double spare = std::max(1.0, n_carriers - freedom);
        return scatter_count >= 3 && misfit * scatter_count > (2.5 + 30 / scatter_count) * scatter *
                                                                  (spare + 4 * std::sqrt(spare));
    }
};

struct fit_summary {
    double noise_var = 0;
    double misfit = 0;
    //! The number of complex parameters that the fit has in effect used.
    double freedom = 0;
};

//! Delay in samples, and the gain at the band's middle.
struct path {
    double delay;
    std::complex<float> gain;
};

//! The M-step for the channel and the noise, under one prior.
class channel_fit
{
public:
    virtual ~channel_fit() = default;

    //! Forgets the last frame.
    virtual void start(const band& carriers, delay_window window) = 0;
    //! Improves on the last fit of this frame. \p response is a complex row: the old, then the new.
    virtual fit_summary fit(const carrier_statistics& seen, float* response) = 0;
    //! The paths of the last fit, by delay. \p seen is what that fit was given.
    virtual void list(const carrier_statistics& seen, std::vector<path>& paths) = 0;
};

} // namespace gr::sparsechan::ofdm
