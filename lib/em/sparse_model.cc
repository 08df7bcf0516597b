// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/general_model.h"
#include "em/linear_model.h"
#include "em/require.h"

#include <gnuradio/sparsechan/sparse_model.h>

namespace gr::sparsechan {
namespace em {
namespace {

constexpr stop_rule default_rule{ 1000, 1e-6 };
//! For the fit that the one asked for starts from.
constexpr stop_rule warm_up_rule{ 50, 1e-2 };

stop_rule rule_of(const options& opt)
{
    return { opt.max_iterations.value_or(default_rule.max_iterations),
             opt.tolerance.value_or(default_rule.tolerance) };
}

template <class T>
void check_observations(const vector<T>& y)
{
    require(y.size() > 0, "y", "is empty");
    require(y.allFinite(), "y", "holds a NaN or an infinity");
    require(y.squaredNorm() < 1e200, "y", "is too large: its norm must be below 1e100");
}

template <class T>
model_fit<T> report(const m_step<T>& step, const vector<T>& mean, const summary& done)
{
    model_fit<T> fit;
    fit.h = step.estimate.h + mean;
    fit.noise_var = step.estimate.noise_var;
    fit.tau = step.tau();
    fit.iterations = done.iterations;
    fit.converged = done.converged;
    return fit;
}

/*!
 * Hidden variables give the posterior many peaks. The adaptive prior with the noise left free
 * finds a good one, unless it prunes too soon; so a second try goes by way of the Laplace prior.
 */
template <class T>
parameters<T>
warm_start(const bilinear_model<T>& model, const bilinear_system<T>& system, bool beta_known)
{
    const auto refined = [&](const parameters<T>& from, prior kind) {
        options opt;
        opt.prior = kind;
        opt.tau_rule = tau_rule::empirical_bayes;
        general_model<T> fit(system, m_step<T>(opt), from, beta_known);
        run(fit, warm_up_rule);
        return fit.now();
    };
    const auto merit = [&](const parameters<T>& at) {
        const double penalty =
            std::log(system.taps()) + dimensions<T> * std::log(system.y().size()) / 2;
        return system.expect(at.taps, at.epsilon, at.beta).log_likelihood -
               penalty * support(at.taps.h).size();
    };
    const parameters<T> guess = first_guess(model, system);
    parameters<T> direct = refined(guess, prior::adaptive);
    if (system.n_hidden() == 0)
        return direct;
    parameters<T> gentle = refined(refined(guess, prior::laplace), prior::adaptive);
    return merit(gentle) > merit(direct) ? gentle : direct;
}

} // namespace
} // namespace em

template <class T>
model_fit<T> fit_linear(const matrix_ref<T>& matrix,
                        const Eigen::VectorX<T>& y,
                        const options& opt,
                        const mixture_prior<T>& mixture)
{
    em::m_step<T> step(opt, mixture);
    em::check_observations(y);
    require(matrix.rows() == y.size(), "y", "has ", y.size(), " values, but the matrix has ",
            matrix.rows(), " rows");
    require(matrix.cols() > 0, "matrix", "has no columns");
    if (matrix.innerStride() != 1 && matrix.outerStride() != 1)
        return fit_linear<T>(em::matrix<T>(matrix), y, opt, mixture);

    const bool by_rows = matrix.innerStride() != 1;
    const typename em::regression<T>::design design{
        { matrix.data(), by_rows ? matrix.cols() : matrix.rows(),
          by_rows ? matrix.rows() : matrix.cols(),
          Eigen::OuterStride<>(by_rows ? matrix.innerStride() : matrix.outerStride()) },
        by_rows
    };
    const em::vector<T> mean = em::prior_mean(mixture.mean, matrix.cols());
    em::vector<T> target = y;
    for (const em::Index j : em::support(mean))
        target -= mean[j] * matrix.col(j);
    em::regression<T> problem(design, std::move(target), y.size());
    require(problem.diagonal().allFinite(), "matrix", "holds a NaN or an infinity");

    em::linear_model<T> model{ problem, step };
    model_fit<T> fit = em::report(step, mean, em::run(model, em::rule_of(opt)));
    fit.log_likelihood =
        em::log_density<T>(problem.misfit(step.estimate.h), y.size(), fit.noise_var);
    return fit;
}

template <class T>
model_fit<T> fit_model(const bilinear_model<T>& model,
                       const Eigen::VectorX<T>& y,
                       const options& opt,
                       const mixture_prior<T>& mixture)
{
    em::m_step<T> step(opt, mixture);
    em::check_observations(y);
    const em::bilinear_system<T> system(model, y, mixture.mean);
    const bool beta_known = model.beta || model.a1.empty();

    em::general_model<T> asked(system, std::move(step), em::warm_start(model, system, beta_known),
                               beta_known);
    const em::summary done = em::run(asked, em::rule_of(opt));

    model_fit<T> fit = em::report(asked.step(), system.mean(), done);
    const em::hidden_posterior<T> hidden = asked.posterior(asked.now());
    fit.epsilon = asked.now().epsilon;
    fit.x = system.input(hidden);
    fit.log_likelihood = hidden.log_likelihood;
    if (!model.a1.empty())
        fit.beta = asked.now().beta;
    return fit;
}

#define SPARSECHAN_INSTANTIATE(T)                                                                  \
    template model_fit<T> fit_linear<T>(const matrix_ref<T>&, const Eigen::VectorX<T>&,            \
                                        const options&, const mixture_prior<T>&);                  \
    template model_fit<T> fit_model<T>(const bilinear_model<T>&, const Eigen::VectorX<T>&,         \
                                       const options&, const mixture_prior<T>&);

SPARSECHAN_INSTANTIATE(double)
SPARSECHAN_INSTANTIATE(em::complex)
#undef SPARSECHAN_INSTANTIATE

} // namespace gr::sparsechan
