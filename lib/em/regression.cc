// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/regression.h"

#include <algorithm>
#include <limits>

namespace gr::sparsechan::em {
namespace {

//! Rows or columns of M that are copied at a time.
constexpr Index panel = 512;
//! Share of |y|^2 that is lost in the rounding of |y|^2 - 2 Re(h^H M^H y) + h^H G h.
constexpr double energy_rounding = 1e-14;
//! A tap whose variance the other columns inflate by more than this has no digit left.
constexpr double singular_inflation = 1e13;

} // namespace

template <class T>
regression<T>::regression(const design& m, vector<T> y, Index observations)
    : d_design(m), d_y(std::move(y)), d_observations(observations), d_energy(d_y.squaredNorm()),
      d_match(correlate(d_y)), d_diagonal(ArrayXd::Zero(d_match.size()))
{
    for (Index j = 0; j < m.stored.cols(); ++j) {
        if (m.by_rows)
            d_diagonal += m.stored.col(j).array().abs2();
        else
            d_diagonal[j] = m.stored.col(j).squaredNorm();
    }
}

template <class T>
regression<T>::regression(matrix<T> gram, vector<T> match, double energy, Index observations)
    : d_observations(observations), d_energy(energy), d_match(std::move(match)),
      d_diagonal(gram.diagonal().real()), d_whole_gram(std::move(gram))
{
}

template <class T>
double regression<T>::noise_floor() const
{
    return std::max(energy_rounding * d_energy / d_observations,
                    std::numeric_limits<double>::min());
}

template <class T>
matrix<T> regression<T>::block(Index row, Index column, Index n_rows, Index n_columns) const
{
    if (d_design->by_rows)
        return d_design->stored.block(column, row, n_columns, n_rows).transpose();
    return d_design->stored.block(row, column, n_rows, n_columns);
}

template <class T>
vector<T> regression<T>::correlate(const vector<T>& values) const
{
    if (d_design->by_rows)
        return product<T>(d_design->stored, vector<T>(values.conjugate())).conjugate();
    return adjoint_product<T>(d_design->stored, values);
}

template <class T>
vector<T> regression<T>::residual(const vector<T>& h) const
{
    const index_list used = support(h);
    vector<T> left = d_y;
    if (std::all_of(used.begin(), used.end(), [&](Index j) { return d_kept_at.count(j); })) {
        for (const Index j : used)
            left -= h[j] * d_kept.col(d_kept_at.at(j));
    } else if (d_design->by_rows) {
        left -= adjoint_product<T>(d_design->stored, vector<T>(h.conjugate())).conjugate();
    } else {
        left -= product<T>(d_design->stored, h);
    }
    return left;
}

template <class T>
double regression<T>::misfit(const vector<T>& h) const
{
    if (d_design)
        return residual(h).squaredNorm();
    return std::max(0.0, d_energy - std::real(h.dot(d_match) + h.dot(correlation(h))));
}

template <class T>
vector<T> regression<T>::correlation(const vector<T>& h) const
{
    const index_list used = support(h);
    if (used.empty())
        return d_match;
    if (d_design)
        return correlate(residual(h));
    vector<T> left = d_match;
    for (const Index j : used)
        left -= h[j] * d_whole_gram.col(j);
    return left;
}

template <class T>
const matrix<T>& regression<T>::whole_gram()
{
    if (d_whole_gram.size() == 0) {
        d_whole_gram.setZero(taps(), taps());
        for (Index row = 0; row < rows(); row += panel)
            d_whole_gram += gram_of<T>(block(row, 0, std::min(panel, rows() - row), taps()));
    }
    return d_whole_gram;
}

template <class T>
void regression<T>::keep_columns(const index_list& chosen)
{
    const Index before = d_kept.cols();
    index_list fresh;
    for (const Index j : chosen)
        if (d_kept_at.emplace(j, before + fresh.size()).second)
            fresh.push_back(j);
    const Index added = fresh.size();
    if (added == 0)
        return;

    d_kept.conservativeResize(rows(), before + added);
    if (d_design->by_rows) {
        for (Index row = 0; row < rows(); ++row)
            for (Index i = 0; i < added; ++i)
                d_kept(row, before + i) = d_design->stored(fresh[i], row);
    } else {
        for (Index i = 0; i < added; ++i)
            d_kept.col(before + i) = d_design->stored.col(fresh[i]);
    }
    const matrix<T> cross = adjoint_product<T>(d_kept.leftCols(before), d_kept.rightCols(added));
    d_kept_gram.conservativeResize(before + added, before + added);
    d_kept_gram.topRightCorner(before, added) = cross;
    d_kept_gram.bottomLeftCorner(added, before) = cross.adjoint();
    d_kept_gram.bottomRightCorner(added, added) = gram_of<T>(d_kept.rightCols(added));
}

template <class T>
matrix<T> regression<T>::gram(const index_list& chosen)
{
    if (d_whole_gram.size() > 0)
        return gather_square(d_whole_gram, chosen);
    keep_columns(chosen);
    index_list places;
    for (const Index j : chosen)
        places.push_back(d_kept_at.at(j));
    return gather_square(d_kept_gram, places);
}

template <class T>
const vector<T>& regression<T>::gram_column(Index tap)
{
    vector<T>& column = d_gram_columns[tap];
    if (column.size() == 0 && d_whole_gram.size() > 0)
        column = d_whole_gram.col(tap);
    else if (column.size() == 0)
        column = correlate(block(0, tap, rows(), 1));
    return column;
}

template <class T>
gaussian_posterior<T> regression<T>::posterior(const ArrayXd& weights, bool with_variances)
{
    // Any smaller, and rounding could leave a singular G indefinite.
    const ArrayXd safe = weights.max(10 * energy_rounding * taps() * d_diagonal);
    if (d_design && taps() > rows())
        return wide_posterior(safe, with_variances);
    matrix<T> precision = whole_gram();
    precision.diagonal() += safe.matrix();
    const cholesky<T> factor(std::move(precision));
    gaussian_posterior<T> found{ factor.solve(d_match), {} };
    if (with_variances)
        found.variances = factor.whitener().colwise().squaredNorm();
    return found;
}

//! By Woodbury's identity, through the covariance I + M W^-1 M^H of y.
template <class T>
gaussian_posterior<T> regression<T>::wide_posterior(const ArrayXd& weights,
                                                    bool with_variances) const
{
    const auto scaled_panel = [&](Index first) {
        matrix<T> columns = block(0, first, rows(), std::min(panel, taps() - first));
        for (Index j = 0; j < columns.cols(); ++j)
            columns.col(j) *= 1 / std::sqrt(weights[first + j]);
        return columns;
    };
    matrix<T> covariance = matrix<T>::Identity(rows(), rows());
    for (Index first = 0; first < taps(); first += panel)
        covariance += gram_of<T>(matrix<T>(scaled_panel(first).adjoint()));
    const cholesky<T> factor(std::move(covariance));

    gaussian_posterior<T> found{ correlate(factor.solve(d_y)).array() / weights, {} };
    if (with_variances) {
        found.variances = weights.inverse();
        for (Index first = 0; first < taps(); first += panel) {
            const matrix<T> white = factor.whiten(scaled_panel(first));
            for (Index j = 0; j < white.cols(); ++j)
                found.variances[first + j] *= std::max(0.0, 1 - white.col(j).squaredNorm());
        }
    }
    return found;
}

template <class T>
std::optional<gaussian_posterior<T>> regression<T>::maximum_likelihood()
{
    if (taps() > d_observations)
        return std::nullopt;
    const cholesky<T> factor(whole_gram());
    if (!factor.ok())
        return std::nullopt;
    gaussian_posterior<T> found{ factor.solve(d_match), factor.whitener().colwise().squaredNorm() };
    if (!(found.variances * d_diagonal < singular_inflation).all())
        return std::nullopt;
    // Forming G squares the condition number; a step on the true residual wins the digits back.
    found.mean += factor.solve(correlation(found.mean));
    return found;
}

template class regression<double>;
template class regression<complex>;

} // namespace gr::sparsechan::em
