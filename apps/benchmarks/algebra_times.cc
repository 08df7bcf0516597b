// SPDX-License-Identifier: GPL-3.0-or-later
// Prints, for each kernel that stands in for Eigen: its job, the size, its seconds and Eigen's.
#include "em/dense.h"
#include "kernels/hermitian.h"

#include <Eigen/Cholesky>

#include <chrono>
#include <iostream>

using namespace gr::sparsechan;

namespace {

//! Keeps the compiler from dropping the work.
volatile double last_result = 0;

template <class Action>
double least_seconds(const Action& action)
{
    constexpr int n_passes = 20, n_calls = 20;
    double least = HUGE_VAL;
    for (int pass = 0; pass < n_passes; ++pass) {
        const auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < n_calls; ++call)
            last_result = action();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        least = std::min(least, taken.count() / n_calls);
    }
    return least;
}

void time_solve(int count)
{
    const Eigen::MatrixXcf columns = Eigen::MatrixXcf::Random(Eigen::Index{ 2 } * count, count);
    const Eigen::MatrixXcf gram = columns.adjoint().lazyProduct(columns);
    const Eigen::VectorXcf pull = Eigen::VectorXcf::Random(count);
    complex_matrix system = complex_matrix::zeros(count, count);
    complex_row column = complex_row::zeros(count);
    for (int row = 0; row < count; ++row) {
        column.set(row, pull[row]);
        for (int other = row; other < count; ++other)
            system.set(row, other, gram(row, other));
    }
    const auto& math = kernels::hermitian();
    const double ours = least_seconds([&] {
        complex_matrix factor = system;
        math.eliminate(factor, count, 0);
        return math
            .backward(factor, count, math.forward(factor, count, column),
                      complex_row::zeros(count))[0]
            .real();
    });
    Eigen::LLT<Eigen::MatrixXcf> factor(count);
    Eigen::VectorXcf solution(count);
    const double theirs =
        least_seconds([&] { return (solution = factor.compute(gram).solve(pull))[0].real(); });
    std::cout << "solve " << count << ' ' << ours << ' ' << theirs << '\n';
}

void time_product(int count)
{
    const Eigen::MatrixXd square = Eigen::MatrixXd::Random(count, count);
    std::cout << "product " << count << ' '
              << least_seconds([&] { return em::product<double>(square, square)(0); }) << ' '
              << least_seconds([&] { return Eigen::MatrixXd(square * square)(0); }) << '\n';
}

} // namespace

int main()
{
    for (const int count : { 8, 32, 128 })
        time_solve(count);
    for (const int count : { 64, 256 })
        time_product(count);
}
