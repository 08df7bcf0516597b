// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/dense.h"
#include "simd_targets.h"

#include <gnuradio/sparsechan/sparse_model.h>

#include <random>

namespace gr::sparsechan::em {
namespace {

using scalars = std::tuple<double, complex>;

template <class T>
matrix<T> gaussian(Index rows, Index columns)
{
    std::mt19937 rng(1000 * rows + columns);
    matrix<T> values(rows, columns);
    std::generate_n(reinterpret_cast<double*>(values.data()), dimensions<T> * values.size(),
                    [&] { return std::normal_distribution()(rng); });
    return values;
}

} // namespace

BOOST_AUTO_TEST_SUITE(dense)

BOOST_AUTO_TEST_CASE_TEMPLATE(products_match_plain_loops, T, scalars)
{
    test::for_each_simd_target([] {
        for (const Index depth : { 0, 1, 7, 200 }) {
            for (const auto& [rows, columns] : { std::pair(0, 3), { 5, 0 }, { 1, 1 }, { 19, 6 } }) {
                const matrix<T> a = gaussian<T>(depth, rows),
                                wide = gaussian<T>(depth + 2, columns);
                const matrix<T> adjoint = a.adjoint();
                const view<T> b = wide.bottomRows(depth);
                BOOST_TEST((product<T>(adjoint, b) - adjoint.lazyProduct(b)).norm() < 1e-11);
                BOOST_TEST((adjoint_product<T>(a, b) - adjoint.lazyProduct(b)).norm() < 1e-11);
                BOOST_TEST((gram_of<T>(a) - adjoint.lazyProduct(a)).norm() < 1e-11);
            }
        }
    });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(cholesky_solves_without_the_removed_unknowns, T, scalars)
{
    const matrix<T> gram = gram_of<T>(gaussian<T>(12, 6));
    const vector<T> b = gaussian<T>(6, 1);
    cholesky<T> factor(gram);
    factor.remove(3);
    factor.remove(1);
    const vector<T> x = factor.solve(b);
    const index_list kept = { 0, 2, 4, 5 };
    BOOST_TEST(support(x) == kept);
    BOOST_TEST(gather<T>(product<T>(gram, x) - b, kept).norm() < 1e-12);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(fit_linear_takes_any_storage_and_a_prior_of_ones_own, T, scalars)
{
    const matrix<T> m = gaussian<T>(30, 8), transposed = m.transpose();
    const vector<T> y = 2 * m.col(3) + 0.01 * gaussian<T>(30, 1);
    options laplace;
    laplace.prior = prior::laplace;
    laplace.tau = 0.01;
    laplace.noise_var = 1e-4;
    const vector<T> h = fit_linear<T>(m, y, laplace).h;
    BOOST_TEST(support(h) == index_list{ 3 });

    mixture_prior<T> own;
    own.slope = [](const ArrayXd& t) -> ArrayXd { return ArrayXd::Ones(t.size()); };
    const Eigen::Map<const matrix<T>, 0, Eigen::Stride<-1, -1>> by_rows(transposed.data(), 30, 8,
                                                                        { 1, 8 });
    BOOST_TEST((fit_linear<T>(by_rows, y, laplace, own).h - h).norm() < 1e-8);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace gr::sparsechan::em
