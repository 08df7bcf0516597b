// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/m_step.h"

namespace gr::sparsechan::em {

//! What the E-step knows of the hidden samples of x: they are Gaussian, given y.
template <class T>
struct hidden_posterior {
    vector<T> mean;
    matrix<T> spread; //!< Their covariance is spread spread^H.
    double log_likelihood = 0;
};

/*!
 * \brief The algebra of equations (2) and (3), for one y.
 *
 * The expected misfit E|y - f A(x) h|^2 of (36) is the plain misfit of a taller system: A at the
 * mean of x, and under it A1 at each column of the spread of x, with zeros for y.
 */
template <class T>
class bilinear_system
{
public:
    //! That taller system. It cannot move, for `problem` points into `stack`.
    struct completion {
        completion(matrix<T> tall, const vector<T>& y);
        completion(const completion&) = delete;

        matrix<T> stack; //!< A column for each tap, then one for the constant.
        vector<T> target;
        regression<T> problem;
    };

    //! Checks the shapes and values. Taps are counted from \p mean.
    bilinear_system(const bilinear_model<T>& model, const vector<T>& y, const vector<T>& mean);

    const vector<T>& y() const { return d_y; }
    const vector<T>& mean() const { return d_mean; }
    Index taps() const { return d_parts.cols() - 1; }
    Index n_hidden() const { return d_parts.rows() / d_inner - 1; }
    //! The mean power of all of x.
    double input_power(const hidden_posterior<T>& hidden) const;
    //! The same of its known samples, or 1 if they say nothing.
    double known_power() const;
    vector<T> input(const hidden_posterior<T>& hidden) const;

    hidden_posterior<T>
    expect(const tap_estimate<T>& at, const Eigen::VectorXd& epsilon, double beta) const;
    //! The taller system before f: equations (37) and (38) need nothing else.
    matrix<T> moments(const hidden_posterior<T>& hidden) const;
    completion complete(const matrix<T>& moments, const Eigen::VectorXd& epsilon) const;
    //! The same cost near \p at, but with only the curvature that y gives it while x is hidden.
    regression<T> observed(completion& data,
                           const tap_estimate<T>& at,
                           double beta,
                           const hidden_posterior<T>& hidden) const;
    //! The derivative of the taller system's output by each entry of epsilon.
    matrix<T>
    jacobian(const matrix<T>& moments, const vector<T>& h, const Eigen::VectorXd& epsilon) const;

    //! A first h, with the hidden part taken for noise. Returns the log-evidence of \p epsilon.
    double rough_fit(const Eigen::VectorXd& epsilon, double beta, vector<T>& h) const;
    //! Taps that give the hidden part the power of y, for when nothing known shows any.
    vector<T> blind_start(const Eigen::VectorXd& epsilon, double beta) const;

private:
    matrix<T> f(const Eigen::VectorXd& epsilon) const;
    matrix<T> apply(const matrix<T>& f, const matrix<T>& stacked) const;
    static matrix<T> output(const matrix<T>& stacked, const vector<T>& h);

    const bilinear_model<T>& d_model;
    const vector<T>& d_y;
    vector<T> d_mean;
    Index d_inner = 0; //!< Rows of A.
    //! The known part of A, and under it a1 of each hidden sample. The last column holds c.
    matrix<T> d_parts;
    Index d_n_known = 0;
    double d_known_energy = 0;
};

} // namespace gr::sparsechan::em
