// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/dense.h"

#include "kernels/strip_product.h"

#include <Eigen/Cholesky>

namespace gr::sparsechan::em {

namespace {

/*!
 * The product of \p b with the matrix that has \p rows rows and the entries \p a(i, k), or no more
 * than its lower triangle. A complex product is a real one in which each entry a stands beside i a.
 */
template <class T, class Entry>
matrix<T> multiply(Index rows, const Entry& a, const view<T>& b, bool lower_only = false)
{
    constexpr Index d = dimensions<T>, height = kernels::strip_rows / d, most_depth = 192 / d;
    matrix<T> result = matrix<T>::Zero(rows, b.cols());
    matrix<T> strip = matrix<T>::Zero(height, d * std::min(most_depth, b.rows()));
    matrix<T> sums(height, b.cols());
    for (Index inner = 0; inner < b.rows() && b.cols() > 0; inner += most_depth) {
        const Index depth = std::min(most_depth, b.rows() - inner);
        for (Index row = 0; row < rows; row += height) {
            const Index count = std::min(height, rows - row);
            for (Index k = 0; k < depth; ++k) {
                for (Index i = 0; i < count; ++i) {
                    const T value = strip(i, d * k) = a(row + i, inner + k);
                    if constexpr (d == 2)
                        strip(i, d * k + 1) = { -value.imag(), value.real() };
                }
            }
            const Index columns = lower_only ? row + count : b.cols();
            kernels::strip_product(reinterpret_cast<const double*>(strip.data()), d * depth,
                                   reinterpret_cast<const double*>(b.data() + inner),
                                   d * b.outerStride(), columns,
                                   reinterpret_cast<double*>(sums.data()));
            result.block(row, 0, count, columns) += sums.topLeftCorner(count, columns);
        }
    }
    return result;
}

template <class T>
auto adjoint_of(const view<T>& a)
{
    return [&a](Index i, Index k) { return Eigen::numext::conj(a(k, i)); };
}

} // namespace

template <class T>
matrix<T> product(const view<T>& a, const view<T>& b)
{
    if (b.cols() == 1)
        return vector<T>(a * b.col(0));
    return multiply<T>(a.rows(), a, b);
}

template <class T>
matrix<T> adjoint_product(const view<T>& a, const view<T>& b)
{
    if (b.cols() == 1)
        return vector<T>(a.adjoint() * b.col(0));
    return multiply<T>(a.cols(), adjoint_of<T>(a), b);
}

template <class T>
matrix<T> gram_of(const view<T>& a)
{
    matrix<T> gram = multiply<T>(a.cols(), adjoint_of<T>(a), a, true);
    for (Index j = 1; j < gram.cols(); ++j)
        for (Index i = 0; i < j; ++i)
            gram(i, j) = Eigen::numext::conj(gram(j, i));
    return gram;
}

template <class T>
index_list support(const vector<T>& values)
{
    index_list found;
    for (Index j = 0; j < values.size(); ++j)
        if (values[j] != T{})
            found.push_back(j);
    return found;
}

template <class T>
vector<T> gather(const vector<T>& values, const index_list& rows)
{
    vector<T> part(rows.size());
    for (Index i = 0; i < part.size(); ++i)
        part[i] = values[rows[i]];
    return part;
}

template <class T>
matrix<T> gather_square(const matrix<T>& square, const index_list& chosen)
{
    matrix<T> part(chosen.size(), chosen.size());
    for (Index j = 0; j < part.cols(); ++j)
        for (Index i = 0; i < part.rows(); ++i)
            part(i, j) = square(chosen[i], chosen[j]);
    return part;
}

template <class T>
cholesky<T>::cholesky(matrix<T> hermitian) : d_lower(std::move(hermitian))
{
    d_ok = Eigen::LLT<Eigen::Ref<matrix<T>>>(d_lower).info() == Eigen::Success;
}

template <class T>
double cholesky<T>::log_determinant() const
{
    double sum = 0;
    for (Index j = 0; j < d_lower.cols(); ++j)
        sum += 2 * std::log(std::real(d_lower(j, j)));
    return sum;
}

template <class T>
matrix<T> cholesky<T>::whiten(matrix<T> b) const
{
    if (b.size() > 0)
        d_lower.template triangularView<Eigen::Lower>().solveInPlace(b);
    return b;
}

template <class T>
matrix<T> cholesky<T>::whitener() const
{
    return whiten(matrix<T>::Identity(d_lower.rows(), d_lower.cols()));
}

template <class T>
vector<T> cholesky<T>::solve(vector<T> b) const
{
    const Index size = b.size();
    for (const Index j : d_removed)
        b[j] = 0;
    for (Index j = 0; j < size; ++j) {
        b[j] /= std::real(d_lower(j, j));
        b.tail(size - j - 1) -= b[j] * d_lower.col(j).tail(size - j - 1);
    }
    for (Index j = size - 1; j >= 0; --j) {
        b[j] -= d_lower.col(j).tail(size - j - 1).dot(b.tail(size - j - 1));
        b[j] /= std::real(d_lower(j, j));
    }
    return b;
}

template <class T>
void cholesky<T>::remove(Index unknown)
{
    // Its row and column become the identity's; rotations fold the column into the later ones.
    const Index size = d_lower.cols();
    vector<T> spare = d_lower.col(unknown);
    d_lower.row(unknown).setZero();
    d_lower.col(unknown).setZero();
    d_lower(unknown, unknown) = 1;
    d_removed.push_back(unknown);
    for (Index j = unknown + 1; j < size; ++j) {
        const double length = std::sqrt(std::norm(d_lower(j, j)) + std::norm(spare[j]));
        const double cosine = std::real(d_lower(j, j)) / length;
        const T sine = spare[j] / length;
        for (Index i = j; i < size; ++i) {
            const T kept = d_lower(i, j);
            d_lower(i, j) = cosine * kept + Eigen::numext::conj(sine) * spare[i];
            spare[i] = cosine * spare[i] - sine * kept;
        }
    }
}

#define SPARSECHAN_INSTANTIATE(T)                                                                  \
    template matrix<T> product<T>(const view<T>&, const view<T>&);                                 \
    template matrix<T> adjoint_product<T>(const view<T>&, const view<T>&);                         \
    template matrix<T> gram_of<T>(const view<T>&);                                                 \
    template index_list support<T>(const vector<T>&);                                              \
    template vector<T> gather<T>(const vector<T>&, const index_list&);                             \
    template matrix<T> gather_square<T>(const matrix<T>&, const index_list&);                      \
    template class cholesky<T>;

SPARSECHAN_INSTANTIATE(double)
SPARSECHAN_INSTANTIATE(complex)
#undef SPARSECHAN_INSTANTIATE

} // namespace gr::sparsechan::em
