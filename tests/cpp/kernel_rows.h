// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"
#include "kernels/rows.h"
#include "reference.h"
#include "simd_targets.h"

namespace gr::sparsechan::test {

//! A complex row as the kernels take it. Where they take a real row, they see its real parts.
class row
{
public:
    //! NaN throughout, so that what a kernel fails to write shows.
    explicit row(int width) : d_values(2 * static_cast<std::size_t>(width), NAN) {}
    explicit row(const series& values) : row(static_cast<int>(values.size()))
    {
        for (int i = 0; i < width(); ++i)
            kernels::set_complex(d_values.data(), width(), i, std::complex<float>(values[i]));
    }

    operator float*() { return d_values.data(); }
    int width() const { return static_cast<int>(d_values.size() / 2); }
    complex at(int index) const { return kernels::complex_at(d_values.data(), width(), index); }
    double real(int index) const { return d_values[index]; }

    series values() const
    {
        series all(width());
        for (int i = 0; i < width(); ++i)
            all[i] = at(i);
        return all;
    }
    series reals() const { return { d_values.begin(), d_values.begin() + width() }; }

private:
    std::vector<float> d_values;
};

template <class Value>
series tabulate(int count, const Value& value_at)
{
    series values(count);
    for (int i = 0; i < count; ++i)
        values[i] = value_at(i);
    return values;
}

inline complex total(const series& terms) { return inner(series(terms.size(), 1), terms); }

inline series tone(kernels::phase_ramp phase, int count)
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
