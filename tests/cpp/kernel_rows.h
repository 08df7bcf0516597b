// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"
#include "kernels/rows.h"
#include "reference.h"
#include "simd_targets.h"

namespace gr::sparsechan::test {

template <class Value>
series tabulate(int count, const Value& value_at)
{
    series values(count);
    for (int i = 0; i < count; ++i)
        values[i] = value_at(i);
    return values;
}

//! Padded with zeros.
inline complex_row as_row(const series& values)
{
    complex_row row = complex_row::zeros(size_of(values));
    for (int i = 0; i < size_of(values); ++i)
        row.set(i, std::complex<float>(values[i]));
    return row;
}

//! The real parts, padded with zeros.
inline real_row as_reals(const series& values)
{
    real_row row(size_of(values), 0);
    for (int i = 0; i < size_of(values); ++i)
        row[i] = static_cast<float>(values[i].real());
    return row;
}

inline complex_matrix as_matrix(const table& rows)
{
    complex_matrix matrix = complex_matrix::zeros(size_of(rows), size_of(rows[0]));
    for (int row = 0; row < size_of(rows); ++row)
        for (int i = 0; i < size_of(rows[row]); ++i)
            matrix.set(row, i, std::complex<float>(rows[row][i]));
    return matrix;
}

template <class Row>
series values_of(const Row& row)
{
    return tabulate(row.width(), [&](int i) { return complex(row[i]); });
}

inline series values_of(const complex_matrix& matrix, int row)
{
    return tabulate(matrix.width(), [&](int i) { return complex(matrix(row, i)); });
}

inline complex total(const series& terms) { return inner(series(terms.size(), 1), terms); }

inline series phasors(phase_ramp phase, int count)
{
    return tabulate(count, [&](int i) { return turned(phase.start + phase.step * i); });
}

//! Real weights from 0.5 to 1.5, of which one in five is zero instead.
inline series random_weights(int count, std::mt19937& generator)
{
    std::uniform_real_distribution<double> weight(0.5, 1.5);
    return tabulate(count, [&](int) { return generator() % 5 == 0 ? 0 : weight(generator); });
}

//! The error of a float sum, as a share of what rounding can explain. Below 1 passes.
inline double sum_error(complex found, const series& terms)
{
    double magnitude = 1e-30;
    for (const complex& term : terms)
        magnitude += std::abs(term.real()) + std::abs(term.imag());
    const double allowed = 3e-7 + 4e-8 * std::sqrt(static_cast<double>(terms.size()));
    return std::abs(found - total(terms)) / (allowed * magnitude);
}

//! Calls check(size, generator) for each size, on each instruction set.
template <class Check>
void for_each_size(std::initializer_list<int> sizes, const Check& check)
{
    for_each_simd_target([&] {
        for (int size : sizes) {
            std::mt19937 generator(size);
            BOOST_TEST_CONTEXT("size " << size) { check(size, generator); }
        }
    });
}

//! For the kernels that take whole vectors only.
template <class Check>
void for_each_width(const Check& check)
{
    for_each_size({ 16, 32, 48, 272, 1200, 32768 }, check);
}

//! For the kernels that take any number of values.
template <class Check>
void for_each_count(const Check& check)
{
    for_each_size({ 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 53, 257, 32768 }, check);
}

} // namespace gr::sparsechan::test
