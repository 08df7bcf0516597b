// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cmath>

namespace gr::sparsechan::em {

/*!
 * \brief A coefficient's posterior under the `adaptive` prior, for taps and for paths alike.
 *
 * That prior is the paper's scale mixture (16): the coefficient is Gaussian given its variance,
 * and that variance is zero or is learned. Variances are in units of the noise variance.
 */
template <class Real>
struct relevance {
    Real power;      //!< |posterior mean|^2 / noise_var
    Real determined; //!< The share of the coefficient that the data, not the prior, have decided.

    static relevance of(Real power, Real posterior_variance, Real prior_variance)
    {
        return { power, 1 - posterior_variance / prior_variance };
    }
    //! Coefficients that share one variance add up.
    relevance& operator+=(relevance other)
    {
        power += other.power;
        determined += other.determined;
        return *this;
    }
    /*!
     * The update of the prior's variance. The E-step's own is power + posterior_variance; MacKay's
     * form has the same fixed point, and reaches it much sooner.
     */
    Real next_variance() const { return power / determined; }
};

} // namespace gr::sparsechan::em
