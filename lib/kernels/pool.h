// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace gr::sparsechan {
namespace kernels {

//! A block that is aligned for the widest vector.
void* take_block(std::size_t n_bytes);
//! Keeps the block for this thread's next request of that size, until the thread ends.
void return_block(void* block, std::size_t n_bytes) noexcept;

template <class T>
struct pool_allocator {
    using value_type = T;

    pool_allocator() = default;
    template <class Other>
    pool_allocator(const pool_allocator<Other>&)
    {
    }

    T* allocate(std::size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
    void deallocate(T* values, std::size_t count) { return_block(values, count * sizeof(T)); }
    bool operator==(const pool_allocator&) const { return true; }
    bool operator!=(const pool_allocator&) const { return false; }
};

} // namespace kernels

//! A vector that steps can return by value: once a thread is warm, making one calls no malloc.
template <class T>
using list = std::vector<T, kernels::pool_allocator<T>>;

template <class T, class Allocator>
int size_of(const std::vector<T, Allocator>& values)
{
    return static_cast<int>(values.size());
}

} // namespace gr::sparsechan
