// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/bilinear.h"

#include <algorithm>
#include <utility>

namespace gr::sparsechan::em {

template <class T>
struct parameters {
    tap_estimate<T> taps;
    Eigen::VectorXd epsilon;
    double beta;
};

//! Equation (2) for `em::run`: steps (i) to (v) of section IV-G.
template <class T>
class general_model
{
public:
    using completion = typename bilinear_system<T>::completion;

    general_model(const bilinear_system<T>& system,
                  m_step<T> step,
                  parameters<T> start,
                  bool beta_known)
        : d_system(system), d_step(std::move(step)), d_now(std::move(start)),
          d_beta_known(beta_known)
    {
    }

    const m_step<T>& step() const { return d_step; }
    const parameters<T>& now() const { return d_now; }

    bool acquire()
    {
        // With all taps at zero y says nothing of x, and EM would never leave.
        if (support(d_now.taps.h).empty())
            d_now.taps.h = d_system.blind_start(d_now.epsilon, d_now.beta);
        completion data = d_system.complete(d_system.moments(posterior(d_now)), d_now.epsilon);
        d_step.start(data.problem, d_now.taps);
        d_now.taps = d_step.estimate;
        return true;
    }

    //! When much is hidden EM creeps, so look further along its path, and go there if it is better.
    void expect()
    {
        d_hidden = posterior(d_now);
        d_from = d_now;
        if (d_run++ < 2 || d_system.n_hidden() == 0)
            return;
        parameters<T> ahead = extrapolated((d_run - 1.0) / (d_run + 2.0));
        hidden_posterior<T> hidden = posterior(ahead);
        if (hidden.log_likelihood - d_hidden.log_likelihood >=
            d_step.penalty_rise(d_now.taps, ahead.taps)) {
            d_from = std::move(ahead);
            d_hidden = std::move(hidden);
        } else {
            d_run = 1;
        }
    }

    double maximize()
    {
        d_before = std::exchange(d_now, d_from);
        d_step.estimate = d_from.taps;
        if (!d_beta_known) // (39)
            d_now.beta = d_system.input_power(d_hidden);

        const matrix<T> moments = d_system.moments(d_hidden);
        completion data = d_system.complete(moments, d_now.epsilon);
        const double prior_change = learn_prior(data);
        d_step.fit_taps(data.problem);
        double misfit = data.problem.misfit(d_step.estimate.h);
        const double epsilon_change = fit_epsilon(moments, data, misfit);
        d_step.fit_noise(data.problem, misfit);

        d_now.taps = d_step.estimate;
        return std::max({ relative_step(data.problem, d_before.taps, d_now.taps), epsilon_change,
                          prior_change, std::abs(d_now.beta / d_before.beta - 1) });
    }

    hidden_posterior<T> posterior(const parameters<T>& at) const
    {
        return d_system.expect(at.taps, at.epsilon, at.beta);
    }

private:
    //! A step of epsilon is halved so often at most, and ends below this share of the misfit.
    static constexpr int most_halvings = 8;
    static constexpr double least_gain = 1e-13;
    //! The factor on a diagonal that keeps rounding from making its matrix indefinite.
    static constexpr double loading = 1 + 1e-9;

    //! Judged on the completed data, a tap would seem far better known than it is.
    double learn_prior(completion& data)
    {
        if (d_system.n_hidden() == 0 || !d_step.learns_prior())
            return d_step.learn_prior(data.problem);
        regression<T> observed = d_system.observed(data, d_from.taps, d_from.beta, d_hidden);
        return d_step.learn_prior(observed);
    }

    parameters<T> extrapolated(double share) const
    {
        parameters<T> ahead = d_now;
        for (const Index j : support(d_now.taps.h))
            ahead.taps.h[j] += share * (d_now.taps.h[j] - d_before.taps.h[j]);
        ahead.epsilon += share * (d_now.epsilon - d_before.epsilon);
        ahead.beta *= std::pow(d_now.beta / d_before.beta, share);
        return ahead;
    }

    /*!
     * Steps (iii) and (iv): a Gauss-Newton step on the cost in which the taps follow epsilon by
     * (40). Updates \p misfit, and returns the change of the model's output as a share of y.
     */
    double fit_epsilon(const matrix<T>& moments, completion& data, double& misfit)
    {
        if (d_now.epsilon.size() == 0)
            return 0;
        const tap_estimate<T> start = d_step.estimate;
        const matrix<T> jacobian = d_system.jacobian(moments, start.h, d_now.epsilon);
        const view<T> m = data.stack.leftCols(start.h.size());
        const vector<T> residual = data.target - product<T>(m, start.h);
        const vector<double> gradient = adjoint_product<T>(jacobian, residual).real();
        const cholesky<double> curvature(concentrated_curvature(jacobian, data));
        if (!curvature.ok())
            return 0;
        vector<double> move = curvature.solve(gradient);

        for (int attempt = 0; attempt < most_halvings && move.dot(gradient) > least_gain * misfit;
             ++attempt, move /= 2) {
            completion moved = d_system.complete(moments, d_now.epsilon + move);
            d_step.fit_taps(moved.problem);
            const double left = moved.problem.misfit(d_step.estimate.h);
            if (dimensions<T> * (misfit - left) / (2 * start.noise_var) >=
                d_step.penalty_rise(start, d_step.estimate)) {
                misfit = left;
                d_now.epsilon += move;
                return std::sqrt(move.dot(gradient) / data.problem.energy());
            }
            d_step.estimate = start;
        }
        return 0;
    }

    //! J^H J, less the part of each column that a change of the taps can mimic.
    matrix<double> concentrated_curvature(const matrix<T>& jacobian, completion& data) const
    {
        const index_list used = support(d_step.estimate.h);
        const ArrayXd weights = d_step.weights();
        const matrix<T> all_overlaps = adjoint_product<T>(data.stack, jacobian);
        matrix<T> precision = data.problem.gram(used), overlaps(used.size(), jacobian.cols());
        for (Index i = 0; i < precision.cols(); ++i) {
            precision(i, i) = loading * precision(i, i) + weights[used[i]];
            overlaps.row(i) = all_overlaps.row(used[i]);
        }
        matrix<double> curvature = gram_of<T>(jacobian).real();
        for (Index i = 0; i < curvature.cols(); ++i) // An entry of no effect stays where it is.
            curvature(i, i) = curvature(i, i) > 0 ? loading * curvature(i, i) : 1;
        return curvature - gram_of<T>(cholesky<T>(precision).whiten(overlaps)).real();
    }

    const bilinear_system<T>& d_system;
    m_step<T> d_step;
    parameters<T> d_now, d_before;
    parameters<T> d_from; //!< Where the E-step was taken.
    hidden_posterior<T> d_hidden;
    int d_run = 0; //!< Iterations since looking ahead last failed.
    bool d_beta_known;
};

//! The guess of epsilon that suits the known part of the model best, and the taps that go with it.
template <class T>
parameters<T> first_guess(const bilinear_model<T>& model, const bilinear_system<T>& system)
{
    const double power = system.y().squaredNorm() / system.y().size();
    parameters<T> best{ { {}, power > 0 ? power / 10 : 1 },
                        {},
                        model.beta.value_or(system.known_power()) };
    double best_evidence = 0;
    for (const Eigen::VectorXd& epsilon : model.f ? model.epsilon : std::vector{ best.epsilon }) {
        vector<T> h;
        const double evidence = system.rough_fit(epsilon, best.beta, h);
        if (best.taps.h.size() == 0 || evidence > best_evidence) {
            best.taps.h = std::move(h);
            best.epsilon = epsilon;
            best_evidence = evidence;
        }
    }
    return best;
}

} // namespace gr::sparsechan::em
