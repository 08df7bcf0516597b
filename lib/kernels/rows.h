// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/pool.h"

#include <algorithm>
#include <complex>

/*
 * The estimator's loops run on rows that are aligned, and padded to whole vectors. A complex row
 * keeps its real parts apart from its imaginary ones, so that its arithmetic needs no shuffles.
 */
namespace gr::sparsechan {
namespace kernels {

//! Floats in the widest vector used.
constexpr int row_block = 16;

constexpr int padded(int count) { return (count + row_block - 1) / row_block * row_block; }

//! Floats from the pool. Unlike a vector's, they start unset.
class floats
{
public:
    floats() = default;
    explicit floats(std::size_t size)
        : d_size(size), d_values(size > 0 ? pool_allocator<float>().allocate(size) : nullptr)
    {
    }
    floats(const floats& other) : floats(other.d_size)
    {
        std::copy_n(other.d_values, d_size, d_values);
    }
    floats(floats&& other) noexcept
        : d_size(std::exchange(other.d_size, 0)), d_values(std::exchange(other.d_values, nullptr))
    {
    }
    floats& operator=(floats other) noexcept
    {
        std::swap(d_size, other.d_size);
        std::swap(d_values, other.d_values);
        return *this;
    }
    ~floats()
    {
        if (d_values != nullptr)
            pool_allocator<float>().deallocate(d_values, d_size);
    }

    std::size_t size() const { return d_size; }
    float* data() { return d_values; }
    const float* data() const { return d_values; }
    void fill(float value) { std::fill_n(d_values, d_size, value); }

private:
    std::size_t d_size = 0;
    float* d_values = nullptr;
};

} // namespace kernels

constexpr double two_pi = 6.283185307179586;

template <class Real>
constexpr Real square(Real value)
{
    return value * value;
}

//! The phase exp(2j pi (start + step i)) at index i of a row.
struct phase_ramp {
    double start = 0;
    double step = 0;
};

class real_row
{
public:
    real_row() = default;
    //! Room for \p count values and their padding, unset.
    explicit real_row(int count) : d_values(kernels::padded(count)) {}
    //! The padding gets \p value too.
    real_row(int count, float value) : real_row(count) { d_values.fill(value); }

    int width() const { return static_cast<int>(d_values.size()); }
    bool empty() const { return width() == 0; }
    float* data() { return d_values.data(); }
    const float* data() const { return d_values.data(); }
    float& operator[](int index) { return data()[index]; }
    float operator[](int index) const { return data()[index]; }

private:
    kernels::floats d_values;
};

class complex_row
{
public:
    complex_row() = default;
    //! Room for \p count values and their padding, unset.
    explicit complex_row(int count) : d_values(2 * static_cast<std::size_t>(kernels::padded(count)))
    {
    }
    static complex_row zeros(int count)
    {
        complex_row made(count);
        made.d_values.fill(0);
        return made;
    }

    int width() const { return static_cast<int>(d_values.size() / 2); }
    bool empty() const { return width() == 0; }
    //! The real parts, and then at once the imaginary ones.
    float* data() { return d_values.data(); }
    const float* data() const { return d_values.data(); }
    std::complex<float> operator[](int index) const
    {
        return { data()[index], data()[width() + index] };
    }
    void set(int index, std::complex<float> value)
    {
        data()[index] = value.real();
        data()[width() + index] = value.imag();
    }

private:
    kernels::floats d_values;
};

//! Complex rows of one width, in one block.
class complex_matrix
{
public:
    complex_matrix() = default;
    //! Unset.
    complex_matrix(int n_rows, int n_columns)
        : d_n_rows(n_rows), d_width(kernels::padded(n_columns)),
          d_values(2 * static_cast<std::size_t>(n_rows) * d_width)
    {
    }
    static complex_matrix zeros(int n_rows, int n_columns)
    {
        complex_matrix made(n_rows, n_columns);
        made.d_values.fill(0);
        return made;
    }

    int n_rows() const { return d_n_rows; }
    int width() const { return d_width; }
    //! Laid out as a complex_row is.
    float* row(int index) { return d_values.data() + std::ptrdiff_t{ 2 } * d_width * index; }
    const float* row(int index) const
    {
        return d_values.data() + std::ptrdiff_t{ 2 } * d_width * index;
    }
    std::complex<float> operator()(int at, int column) const
    {
        return { row(at)[column], row(at)[d_width + column] };
    }
    float& real(int at, int column) { return row(at)[column]; }
    void set(int at, int column, std::complex<float> value)
    {
        row(at)[column] = value.real();
        row(at)[d_width + column] = value.imag();
    }

private:
    int d_n_rows = 0;
    int d_width = 0;
    kernels::floats d_values;
};

} // namespace gr::sparsechan
