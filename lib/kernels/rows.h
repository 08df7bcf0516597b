// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <complex>
#include <cstddef>
#include <new>

namespace gr::sparsechan::kernels {

/*
 * The estimator's loops run on rows of `width` floats, aligned and padded to whole vectors. A
 * complex row is a row of real parts followed at once by a row of imaginary parts, so that
 * complex arithmetic needs no shuffles.
 */

//! Floats in the widest vector used.
constexpr int row_block = 16;

constexpr int padded(int count) { return (count + row_block - 1) / row_block * row_block; }

inline std::complex<float> complex_at(const float* row, int width, int index)
{
    return { row[index], row[width + index] };
}

inline void set_complex(float* row, int width, int index, std::complex<float> value)
{
    row[index] = value.real();
    row[width + index] = value.imag();
}

//! Aligned rows of one length, which allocate only when they outgrow their past.
class rows
{
public:
    //! What the rows held is lost.
    void resize(int count, int length)
    {
        d_length = length;
        d_size = static_cast<std::size_t>(count) * d_length;
        if (d_size <= d_capacity)
            return;
        d_capacity = 0;
        d_values = hwy::AllocateAligned<float>(d_size);
        if (!d_values)
            throw std::bad_alloc();
        d_capacity = d_size;
    }

    void assign(int count, int length, float value)
    {
        resize(count, length);
        std::fill_n(d_values.get(), d_size, value);
    }

    void assign(const rows& other)
    {
        resize(other.count(), static_cast<int>(other.d_length));
        std::copy_n(other.d_values.get(), d_size, d_values.get());
    }

    int count() const { return d_length == 0 ? 0 : static_cast<int>(d_size / d_length); }
    float* operator[](int row) { return d_values.get() + row * d_length; }
    const float* operator[](int row) const { return d_values.get() + row * d_length; }

private:
    hwy::AlignedFreeUniquePtr<float[]> d_values;
    std::size_t d_length = 0;
    std::size_t d_size = 0;
    std::size_t d_capacity = 0;
};

} // namespace gr::sparsechan::kernels
