// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/api.h>
#include <gnuradio/sparsechan/options.h>

#include <Eigen/Core>

#include <complex>
#include <functional>
#include <optional>
#include <vector>

/*!
 * \file
 * \brief Sparse regression with hidden variables, by EM-MAP. docs/method.md has the equations.
 *
 * T is double or std::complex<double>. Of `options`, these functions read `prior`, `tau`,
 * `tau_rule`, `noise_var`, `max_iterations` and `tolerance`. They throw std::invalid_argument with
 * the name of the wrong argument and the reason.
 */
namespace gr::sparsechan {

//! A matrix in any storage order. One that is stored by rows or by columns is not copied.
template <class T>
using matrix_ref = Eigen::Ref<const Eigen::MatrixX<T>, 0, Eigen::Stride<-1, -1>>;

//! The derivative g'(t) of a prior's penalty, at many t > 0 at once.
using penalty_slope = std::function<Eigen::ArrayXd(const Eigen::ArrayXd&)>;

/*!
 * \brief A prior of your own: -log p(h) = sum of g(|h - mean| / (tau sigma)).
 *
 * It must be a Gaussian mixture, for which g'(t) / t never rises. Laplace has g'(t) = 1, and
 * Student's t with n degrees of freedom (n + 1) t / (n + t^2). It replaces `options::prior`.
 */
template <class T>
struct mixture_prior {
    penalty_slope slope;
    //! One value for each tap, one for all, or none for zero.
    Eigen::VectorX<T> mean;
    //! Unset: `options::tau`, or else found by `options::tau_rule`.
    std::optional<double> tau;
};

/*!
 * \brief y = f(epsilon) ((A1(x) + A2(u)) h + c) + noise: the paper's equations (2) and (3).
 *
 * A1(x) is the sum of x[i] a1[i]. The samples of x are independent and Gaussian, of variance beta.
 */
template <class T>
struct bilinear_model {
    //! One matrix for each sample of x, all of one shape, with a column for each tap.
    std::vector<Eigen::MatrixX<T>> a1;
    //! A2(u), of that same shape, or empty.
    Eigen::MatrixX<T> a2;
    //! A value for each of their rows, or empty.
    Eigen::VectorX<T> c;
    //! The samples of x, unset where they are hidden. Empty: all are hidden.
    std::vector<std::optional<T>> x;
    //! Unset: estimated, by equation (39).
    std::optional<double> beta;
    //! Returns a matrix, or one column that is the diagonal of a square one. Unset: the identity.
    std::function<Eigen::MatrixX<T>(const Eigen::VectorXd&)> f;
    //! Guesses of epsilon. EM starts from the one that fits best.
    std::vector<Eigen::VectorXd> epsilon;
};

//! What EM found.
template <class T>
struct model_fit {
    Eigen::VectorX<T> h;
    double noise_var = 0;
    std::optional<double> tau; //!< Of a prior that has a scale.
    Eigen::VectorXd epsilon;
    Eigen::VectorX<T> x;        //!< The known samples, and the posterior mean of the hidden ones.
    std::optional<double> beta; //!< Of a model that has an x.
    double log_likelihood = 0;  //!< Of y and the known samples of x.
    int iterations = 0;
    bool converged = false;
};

//! Fits y = matrix h + noise, the paper's equation (1).
template <class T>
SPARSECHAN_API model_fit<T> fit_linear(const matrix_ref<T>& matrix,
                                       const Eigen::VectorX<T>& y,
                                       const options& opt = {},
                                       const mixture_prior<T>& mixture = {});

//! Fits h, epsilon, the noise variance and beta together.
template <class T>
SPARSECHAN_API model_fit<T> fit_model(const bilinear_model<T>& model,
                                      const Eigen::VectorX<T>& y,
                                      const options& opt = {},
                                      const mixture_prior<T>& mixture = {});

} // namespace gr::sparsechan
