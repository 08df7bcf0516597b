// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/m_step.h"

#include "em/lasso.h"
#include "em/require.h"

#include <algorithm>

namespace gr::sparsechan::em {
namespace {

//! Past this mean variance inflation the ML taps are amplified noise, and say nothing of tau.
constexpr double most_inflation_for_tau = 1e4;

//! The ML taps, if they are sound enough for (43).
template <class T>
std::optional<vector<T>> sound_ml_taps(regression<T>& problem, bool noise_known)
{
    if (!noise_known && problem.taps() >= problem.observations())
        return std::nullopt;
    const auto ml = problem.maximum_likelihood();
    if (!ml || (ml->variances * problem.diagonal()).mean() > most_inflation_for_tau)
        return std::nullopt;
    return ml->mean;
}

template <class T>
vector<T> adaptive_taps(regression<T>& problem, const std::optional<double>& noise_var)
{
    relevant_taps prior;
    learn_relevance(problem, noise_var, prior);
    return posterior_mean(problem, prior);
}

template <class T>
ArrayXd powers(const vector<T>& h)
{
    return h.array().abs2();
}

/*!
 * With too many taps (43) fails: it counts each against the observations in (38), and sigma
 * runs away. This tau puts the Laplace threshold where noise alone would pass about as many taps
 * as \p pilot uses.
 */
template <class T>
double tau_from_noise(const regression<T>& problem, const tap_estimate<T>& pilot, bool noise_known)
{
    const double used = std::max<double>(1, support(pilot.h).size());
    const double surprise = std::max(0.5, std::log(problem.taps() / used));
    const double threshold =
        std::sqrt(2 * surprise * pilot.noise_var * problem.diagonal().mean() / dimensions<T>);
    const double penalty = noise_known ? 0 : threshold * powers(pilot.h).sqrt().sum();
    return std::sqrt(pilot.noise_var + penalty / problem.observations()) /
           (dimensions<T> * threshold);
}

} // namespace

template <class T>
m_step<T>::m_step(const options& opt, const mixture_prior<T>& custom)
    : d_options(opt), d_custom(custom.slope)
{
    if (d_custom) {
        d_options.prior = prior::laplace;
        d_options.tau = custom.tau ? custom.tau : opt.tau;
        d_mixture.emplace(custom.slope, dimensions<T>);
    } else if (opt.prior == prior::ridge) {
        d_mixture = scale_mixture::ridge(dimensions<T>);
    } else if (opt.prior == prior::laplace) {
        d_mixture = scale_mixture::laplace(dimensions<T>);
    }
    require(d_custom || (custom.mean.size() == 0 && !custom.tau), "slope",
            "a mixture prior needs one");
    d_options.check();
}

template <class T>
std::optional<double> m_step<T>::tau() const
{
    return d_mixture ? std::optional(d_tau) : std::nullopt;
}

template <class T>
double m_step<T>::fitted_noise_var(const regression<T>& problem, double misfit) const
{
    return d_options.noise_var.value_or(
        std::max(misfit / problem.observations(), problem.noise_floor()));
}

template <class T>
void m_step<T>::set_tau(const regression<T>& problem, double tau)
{
    d_tau = scale_mixture::bounded_scale(tau, problem.diagonal().maxCoeff());
}

template <class T>
void m_step<T>::start(regression<T>& problem)
{
    estimate = { vector<T>::Zero(problem.taps()), fitted_noise_var(problem, problem.energy()) };
    d_cold = true;
    d_relevant = {};
    d_tau = d_options.tau.value_or(0);
    if (!d_mixture || d_options.tau)
        return;
    const auto ml = sound_ml_taps(problem, d_options.noise_var.has_value());
    const vector<T> h = ml ? *ml : adaptive_taps(problem, d_options.noise_var);
    estimate.noise_var = fitted_noise_var(problem, problem.misfit(h));
    if (ml || d_options.prior == prior::ridge || 2 * problem.taps() <= problem.observations())
        set_tau(problem, d_mixture->likeliest_scale((powers(h) / estimate.noise_var).sqrt()));
    else
        set_tau(problem, tau_from_noise(problem, { h, estimate.noise_var },
                                        d_options.noise_var.has_value()));
    d_spread.setConstant(problem.taps(), d_tau);
}

template <class T>
void m_step<T>::start(regression<T>& problem, const tap_estimate<T>& guess)
{
    start(problem);
    estimate = { guess.h, d_options.noise_var.value_or(guess.noise_var) };
    d_cold = false;
}

template <class T>
bool m_step<T>::learns_prior() const
{
    if (!d_mixture)
        return d_options.prior == prior::adaptive;
    return !d_options.tau && d_options.tau_rule == tau_rule::empirical_bayes;
}

template <class T>
double m_step<T>::learn_prior(regression<T>& problem)
{
    if (!learns_prior())
        return 0;
    if (!d_mixture) {
        learn_relevance(problem, d_options.noise_var, d_relevant);
        return 0;
    }

    // The expectation in (42) is over the Gaussian that best stands in for the posterior of phi.
    const ArrayXd weights = d_mixture->expected_precision(d_spread / d_tau) / (d_tau * d_tau);
    const gaussian_posterior<T> posterior = problem.posterior(weights, true);
    const double penalty = (weights * powers(posterior.mean)).sum();
    const double noise_var = fitted_noise_var(problem, problem.misfit(posterior.mean) + penalty);
    d_spread = (powers(posterior.mean) / noise_var + posterior.variances).sqrt();

    const double before = d_tau;
    set_tau(problem, scale_mixture::next_scale(d_tau, weights, powers(posterior.mean) / noise_var,
                                               posterior.variances));
    return std::abs(d_tau / before - 1);
}

template <class T>
ArrayXd m_step<T>::standardized(const tap_estimate<T>& at) const
{
    return (powers(at.h) / at.noise_var).sqrt() / d_tau;
}

template <class T>
void m_step<T>::fit_taps_under(regression<T>& problem, const scale_mixture::bound& bound)
{
    const ArrayXd weights = bound.square / (dimensions<T> * d_tau * d_tau);
    const ArrayXd kinks = bound.linear * (std::sqrt(estimate.noise_var) / (dimensions<T> * d_tau));
    if ((kinks == 0).all() && (weights > 0).all())
        estimate.h = problem.posterior(weights, false).mean;
    else
        solve_lasso(problem, kinks, weights, estimate.h);
}

template <class T>
void m_step<T>::fit_taps(regression<T>& problem)
{
    if (d_options.prior == prior::adaptive) {
        estimate.h = posterior_mean(problem, d_relevant);
    } else if (d_options.prior == prior::none) {
        auto ml = problem.maximum_likelihood();
        require(ml.has_value(), "prior", "maximum likelihood is singular: ",
                problem.taps() > problem.observations() ? "there are more taps than observations"
                                                        : "the columns are linearly dependent",
                "; choose another prior than none");
        estimate.h = std::move(ml->mean);
    } else if (d_cold) {
        // At zero some priors would hold every tap, so the first step takes them as of size tau.
        fit_taps_under(problem, d_mixture->cornered_bound(ArrayXd::Ones(problem.taps())));
    } else {
        const tap_estimate<T> before = estimate;
        fit_taps_under(problem, d_mixture->cornered_bound(standardized(before)));
        const auto cost = [&](const tap_estimate<T>& at) {
            return dimensions<T> * problem.misfit(at.h) / (2 * at.noise_var);
        };
        if (d_custom &&
            penalty_rise(before, estimate) > cost(before) * (1 + 1e-12) - cost(estimate))
            fit_taps_under(problem, d_mixture->quadratic_bound(standardized(before)));
    }
    d_cold = false;
}

template <class T>
void m_step<T>::fit_noise(const regression<T>& problem, double misfit)
{
    if (!d_mixture) {
        estimate.noise_var =
            fitted_noise_var(problem, misfit + (weights() * powers(estimate.h)).sum());
        return;
    }
    const ArrayXd t = standardized(estimate);
    const double n = problem.observations();
    const scale_mixture::bound bound =
        d_custom ? d_mixture->quadratic_bound(t) : d_mixture->cornered_bound(t);
    estimate.noise_var = fitted_noise_var(
        problem,
        n * d_mixture->noise_var_under(bound, powers(estimate.h).sqrt() / d_tau, misfit, n));
}

template <class T>
bool m_step<T>::is_final() const
{
    return !learns_prior() && !d_custom &&
           (d_options.noise_var || d_options.prior != prior::laplace);
}

template <class T>
ArrayXd m_step<T>::weights() const
{
    if (d_mixture)
        return d_mixture->cornered_bound(standardized(estimate)).square /
               (dimensions<T> * d_tau * d_tau);
    ArrayXd weights = ArrayXd::Zero(estimate.h.size());
    for (std::size_t i = 0; i < d_relevant.taps.size(); ++i)
        weights[d_relevant.taps[i]] = d_relevant.weights[i];
    return weights;
}

template <class T>
double m_step<T>::penalty_rise(const tap_estimate<T>& from, const tap_estimate<T>& to) const
{
    if (d_mixture)
        return d_mixture->rise(standardized(from), standardized(to));
    return dimensions<T> *
           (weights() * (powers(to.h) / to.noise_var - powers(from.h) / from.noise_var)).sum() / 2;
}

template class m_step<double>;
template class m_step<complex>;

} // namespace gr::sparsechan::em
