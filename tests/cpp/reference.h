// SPDX-License-Identifier: GPL-3.0-or-later
// Plain double-precision arithmetic, against which the estimator is checked.
#pragma once

#include <cmath>
#include <complex>
#include <random>
#include <vector>

namespace gr::sparsechan::test {

using complex = std::complex<double>;
using series = std::vector<complex>;
//! A list of rows.
using table = std::vector<series>;

//! exp(2j pi turns)
inline complex turned(double turns) { return std::polar(1.0, 2 * M_PI * std::remainder(turns, 1)); }

//! Complex Gaussian values of unit power.
inline series random_series(std::size_t count, std::mt19937& generator)
{
    std::normal_distribution<double> normal(0, std::sqrt(0.5));
    series values(count);
    for (complex& value : values)
        value = { normal(generator), normal(generator) };
    return values;
}

inline std::vector<std::complex<float>> rounded(const series& values)
{
    return { values.begin(), values.end() };
}

//! The largest distance between two series; NaN when either holds one.
inline double distance(const series& first, const series& second)
{
    double largest = first.size() == second.size() ? 0 : NAN;
    for (std::size_t i = 0; i < first.size() && !std::isnan(largest); ++i)
        if (const double squared = std::norm(first[i] - second[i]); !(squared <= largest))
            largest = squared;
    return std::sqrt(largest);
}

//! out[k] = sum of values[n] exp(sign 2j pi k n / size). Long even lengths are halved first.
inline series dft(const series& values, int sign)
{
    const std::size_t size = values.size(), half = size / 2;
    series roots(size), out(size);
    const complex step = turned(sign / static_cast<double>(size));
    roots[0] = 1;
    for (std::size_t n = 1; n < size; ++n)
        roots[n] = roots[n - 1] * step;
    if (size <= 8 || size % 2 == 1) {
        for (std::size_t k = 0; k < size; ++k)
            for (std::size_t n = 0; n < size; ++n)
                out[k] += values[n] * roots[k * n % size];
        return out;
    }
    table parts(2, series(half));
    for (std::size_t n = 0; n < size; ++n)
        parts[n % 2][n / 2] = values[n];
    const series even = dft(parts[0], sign), odd = dft(parts[1], sign);
    for (std::size_t k = 0; k < size; ++k)
        out[k] = even[k % half] + roots[k] * odd[k % half];
    return out;
}

//! A symbol's cells, with DC in the middle.
inline series cells_of(const series& samples)
{
    const series bins = dft(samples, -1);
    series cells(bins.size());
    for (std::size_t bin = 0; bin < bins.size(); ++bin)
        cells[(bin + bins.size() / 2) % bins.size()] = bins[bin];
    return cells;
}

inline series samples_of(const series& cells)
{
    series bins(cells.size());
    for (std::size_t bin = 0; bin < bins.size(); ++bin)
        bins[bin] = cells[(bin + bins.size() / 2) % bins.size()] / static_cast<double>(bins.size());
    return dft(bins, 1);
}

//! The samples moved up by \p cfo carriers, with no turn at sample number \p pivot.
inline series shifted(series samples, double cfo, double pivot)
{
    const auto size = static_cast<double>(samples.size());
    for (std::size_t n = 0; n < samples.size(); ++n)
        samples[n] *= turned(cfo * (static_cast<double>(n) - pivot) / size);
    return samples;
}

struct solution {
    series values;
    complex determinant;
};

//! Gaussian elimination, for a positive definite matrix.
inline solution solve(table matrix, series right)
{
    complex determinant = 1;
    for (std::size_t pivot = 0; pivot < right.size(); ++pivot) {
        determinant *= matrix[pivot][pivot];
        for (std::size_t row = pivot + 1; row < right.size(); ++row) {
            const complex factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (std::size_t column = pivot; column < right.size(); ++column)
                matrix[row][column] -= factor * matrix[pivot][column];
            right[row] -= factor * right[pivot];
        }
    }
    for (std::size_t row = right.size(); row-- > 0;) {
        for (std::size_t column = row + 1; column < right.size(); ++column)
            right[row] -= matrix[row][column] * right[column];
        right[row] /= matrix[row][row];
    }
    return { right, determinant };
}

//! The sum of conj(first) second.
inline complex inner(const series& first, const series& second)
{
    complex total;
    for (std::size_t i = 0; i < first.size(); ++i)
        total += std::conj(first[i]) * second[i];
    return total;
}

inline series product(series first, const series& second)
{
    for (std::size_t i = 0; i < first.size(); ++i)
        first[i] *= second[i];
    return first;
}

//! A grid of points about zero, at unit power.
inline series qam(int columns, int rows)
{
    const double spacing = std::sqrt(12.0 / (columns * columns + rows * rows - 2));
    series points;
    for (int column = 0; column < columns; ++column)
        for (int row = 0; row < rows; ++row)
            points.push_back(spacing *
                             complex(column - (columns - 1) / 2.0, row - (rows - 1) / 2.0));
    return points;
}

} // namespace gr::sparsechan::test
