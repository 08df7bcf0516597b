// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>
#include <limits>
#include <new>
#include <utility>
#include <vector>

namespace gr::sparsechan {
namespace kernels {

struct free_block {
    free_block* next;
};

struct thread_pool {
    free_block* by_size[std::numeric_limits<std::size_t>::digits];
};

//! Stands in before a thread has its pool, and for objects that outlive it. It stays empty.
inline thread_pool no_pool{};

// On x86 a shared library finds a thread's variable by a call, which takes 4% of a short frame.
// glibc keeps room to spare it that, if all of its thread_local variables are a few pointers.
#if defined(__x86_64__) && defined(__GLIBC__)
[[gnu::tls_model("initial-exec")]]
#endif
inline thread_local thread_pool* pool = &no_pool;

//! Blocks come in powers of two.
inline int log_size(std::size_t n_bytes)
{
    constexpr std::size_t smallest_block = 256;
    return std::numeric_limits<std::size_t>::digits -
           __builtin_clzl((n_bytes - (n_bytes > 0)) | (smallest_block - 1));
}

void* new_block(std::size_t n_bytes);
void delete_block(void* block) noexcept;

//! A block that is aligned for the widest vector.
inline void* take_block(std::size_t n_bytes)
{
    free_block*& first = pool->by_size[log_size(n_bytes)];
    return first != nullptr ? std::exchange(first, first->next) : new_block(n_bytes);
}

//! Keeps the block for this thread's next request of that size, until the thread ends.
inline void return_block(void* block, std::size_t n_bytes) noexcept
{
    if (pool == &no_pool)
        return delete_block(block);
    free_block*& first = pool->by_size[log_size(n_bytes)];
    first = new (block) free_block{ first };
}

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
