// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/dense.h"

#include <optional>
#include <unordered_map>

namespace gr::sparsechan::em {

//! The posterior of h under a Gaussian prior.
template <class T>
struct gaussian_posterior {
    vector<T> mean;
    ArrayXd variances; //!< In units of the noise variance.
};

/*!
 * \brief The cost |y - M h|^2 that an E-step leaves to the M-step.
 *
 * Given M itself, it works out only those parts of the Gram matrix G = M^H M that are asked for, so
 * that a sparse fit never pays for the whole.
 */
template <class T>
class regression
{
public:
    //! M in memory that outlives the regression. `stored` is M's transpose if `by_rows`.
    struct design {
        Eigen::Map<const matrix<T>, 0, Eigen::OuterStride<>> stored;
        bool by_rows;
    };

    //! Rows past the first \p observations carry the spread of hidden variables, and no noise.
    regression(const design& m, vector<T> y, Index observations);
    //! From G, M^H y and |y|^2.
    regression(matrix<T> gram, vector<T> match, double energy, Index observations);

    Index taps() const { return d_match.size(); }
    Index observations() const { return d_observations; }
    const vector<T>& match() const { return d_match; }
    const ArrayXd& diagonal() const { return d_diagonal; }
    double energy() const { return d_energy; }
    //! The least noise variance that rounding leaves visible.
    double noise_floor() const;

    //! |y - M h|^2
    double misfit(const vector<T>& h) const;
    //! M^H (y - M h)
    vector<T> correlation(const vector<T>& h) const;
    const matrix<T>& whole_gram();
    matrix<T> gram(const index_list& chosen);
    const vector<T>& gram_column(Index tap);

    //! Equation (40): the mean is (G + diag(weights))^-1 M^H y. Weights are above zero.
    gaussian_posterior<T> posterior(const ArrayXd& weights, bool with_variances);
    //! The same without a prior, or nothing when G is singular.
    std::optional<gaussian_posterior<T>> maximum_likelihood();

private:
    Index rows() const { return d_y.size(); }
    matrix<T> block(Index row, Index column, Index n_rows, Index n_columns) const;
    vector<T> residual(const vector<T>& h) const;
    vector<T> correlate(const vector<T>& values) const;
    void keep_columns(const index_list& chosen);
    gaussian_posterior<T> wide_posterior(const ArrayXd& weights, bool with_variances) const;

    std::optional<design> d_design;
    vector<T> d_y;
    Index d_observations;
    double d_energy;
    vector<T> d_match;
    ArrayXd d_diagonal;

    matrix<T> d_whole_gram;
    std::unordered_map<Index, vector<T>> d_gram_columns;
    //! The columns of M that have been asked for, side by side, and their Gram matrix.
    std::unordered_map<Index, Index> d_kept_at;
    matrix<T> d_kept;
    matrix<T> d_kept_gram;
};

} // namespace gr::sparsechan::em
