// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <Eigen/Core>

#include <cmath>
#include <complex>
#include <vector>

//! Eigen's products and factorisations are slow to compile, so dense.cc alone holds them.
namespace gr::sparsechan::em {

using Eigen::ArrayXd;
using Eigen::Index;
using complex = std::complex<double>;
using index_list = std::vector<Index>;

template <class T>
using matrix = Eigen::MatrixX<T>;
template <class T>
using vector = Eigen::VectorX<T>;
template <class T>
using view = Eigen::Ref<const matrix<T>>;

//! Real numbers in a T: the d of every density, exp(-d |z|^2 / (2 variance)).
template <class T>
constexpr int dimensions = Eigen::NumTraits<T>::IsComplex ? 2 : 1;

//! The log-density of \p count independent Gaussians whose squares add up to \p energy.
template <class T>
double log_density(double energy, Index count, double variance)
{
    constexpr double d = dimensions<T>;
    return -d * (energy / variance + count * std::log(2 * M_PI * variance / d)) / 2;
}

//! a b
template <class T>
matrix<T> product(const view<T>& a, const view<T>& b);

//! a^H b
template <class T>
matrix<T> adjoint_product(const view<T>& a, const view<T>& b);

//! a^H a
template <class T>
matrix<T> gram_of(const view<T>& a);

//! The indices at which \p values is not zero.
template <class T>
index_list support(const vector<T>& values);

//! The \p rows of \p values.
template <class T>
vector<T> gather(const vector<T>& values, const index_list& rows);

//! The \p chosen rows and columns of \p square.
template <class T>
matrix<T> gather_square(const matrix<T>& square, const index_list& chosen);

//! A Hermitian matrix as L L^H. Nothing but `ok` means anything unless it is positive definite.
template <class T>
class cholesky
{
public:
    explicit cholesky(matrix<T> hermitian);

    bool ok() const { return d_ok; }
    double log_determinant() const;
    //! L^-1 b
    matrix<T> whiten(matrix<T> b) const;
    //! L^-1
    matrix<T> whitener() const;
    vector<T> solve(vector<T> b) const;
    //! Takes one unknown out of the system: `solve` then leaves it at zero.
    void remove(Index unknown);

private:
    matrix<T> d_lower;
    index_list d_removed;
    bool d_ok;
};

} // namespace gr::sparsechan::em
