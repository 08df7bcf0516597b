// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/mixture.h"
#include "em/relevance.h"

namespace gr::sparsechan::em {

template <class T>
struct tap_estimate {
    vector<T> h; //!< Less the prior's mean.
    double noise_var = 0;
};

//! How far \p now is from \p before, as a share of their sizes.
template <class T>
double relative_step(const regression<T>& problem,
                     const tap_estimate<T>& before,
                     const tap_estimate<T>& now)
{
    // Near its floor the noise variance flickers with the rounding.
    const double noise_var = before.noise_var + 1e7 * problem.noise_floor();
    const double size = std::max(before.h.norm(), now.h.norm());
    return std::max(size > 0 ? (now.h - before.h).norm() / size : 0,
                    std::abs(now.noise_var - before.noise_var) / (2 * noise_var));
}

/*!
 * \brief The M-step for the taps, the noise and the prior's own parameters, under any prior.
 *
 * Priors are on phi = h / sigma, equation (23). With the prior fixed, neither `fit_taps` nor
 * `fit_noise` lowers the posterior.
 */
template <class T>
class m_step
{
public:
    explicit m_step(const options& opt, const mixture_prior<T>& custom = {});

    tap_estimate<T> estimate;
    std::optional<double> tau() const;

    //! Forgets all earlier fits, and sets tau if it was not given. The taps start at zero.
    void start(regression<T>& problem);
    //! The same, but from \p guess.
    void start(regression<T>& problem, const tap_estimate<T>& guess);
    bool learns_prior() const;
    //! Updates tau by (42), or the adaptive variances. Returns tau's relative change.
    double learn_prior(regression<T>& problem);
    //! Step (iv). Throws std::invalid_argument when there is no prior and G is singular.
    void fit_taps(regression<T>& problem);
    //! Step (v), given the misfit of the current taps.
    void fit_noise(const regression<T>& problem, double misfit);

    //! Whether one round of these steps solves a linear model outright.
    bool is_final() const;
    //! By how much -log p(phi) is higher at \p to than at \p from.
    double penalty_rise(const tap_estimate<T>& from, const tap_estimate<T>& to) const;
    //! The prior's part of the matrix that (40) inverts, for the taps that are not zero.
    ArrayXd weights() const;

private:
    ArrayXd standardized(const tap_estimate<T>& at) const;
    void set_tau(const regression<T>& problem, double tau);
    void fit_taps_under(regression<T>& problem, const scale_mixture::bound& bound);
    double fitted_noise_var(const regression<T>& problem, double misfit) const;

    options d_options;
    bool d_custom;
    std::optional<scale_mixture> d_mixture; //!< Unset for `none` and `adaptive`.
    double d_tau = 0;
    bool d_cold = true; //!< No taps have been fitted yet.
    ArrayXd d_spread;   //!< For (42): the root mean square of each phi, given y.
    relevant_taps d_relevant;
};

} // namespace gr::sparsechan::em
