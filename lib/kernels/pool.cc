// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/pool.h"

#include <limits>

namespace gr::sparsechan::kernels {
namespace {

constexpr std::size_t smallest_block = 256;
constexpr std::align_val_t alignment{ 64 };
constexpr int n_sizes = std::numeric_limits<std::size_t>::digits;

//! AddressSanitizer must see each block come and go.
#ifdef __SANITIZE_ADDRESS__
constexpr bool keeps_blocks = false;
#else
constexpr bool keeps_blocks = true;
#endif

struct free_block {
    free_block* next;
};

//! It has no destructor, so objects that outlive the `closer` may still return their blocks.
struct thread_pool {
    free_block* by_size[n_sizes];
    enum { unused, open, closed } state;
};
thread_local thread_pool pool;

struct closer {
    closer() { pool.state = thread_pool::open; }
    ~closer()
    {
        pool.state = thread_pool::closed;
        for (free_block*& first : pool.by_size)
            while (first != nullptr)
                ::operator delete(std::exchange(first, first->next), alignment);
    }
};

//! Blocks come in powers of two.
int log_size(std::size_t n_bytes)
{
    return n_sizes - __builtin_clzl((n_bytes - (n_bytes > 0)) | (smallest_block - 1));
}

[[gnu::noinline]] void* new_block(std::size_t n_bytes)
{
    if (!keeps_blocks)
        return ::operator new(n_bytes, alignment);
    if (pool.state == thread_pool::unused)
        thread_local const closer at_thread_exit;
    return ::operator new (std::size_t{ 1 } << log_size(n_bytes), alignment);
}

} // namespace

void* take_block(std::size_t n_bytes)
{
    free_block*& first = pool.by_size[log_size(n_bytes)];
    return first != nullptr ? std::exchange(first, first->next) : new_block(n_bytes);
}

void return_block(void* block, std::size_t n_bytes) noexcept
{
    thread_pool& own = pool;
    if (own.state != thread_pool::open)
        return ::operator delete(block, alignment);
    free_block*& first = own.by_size[log_size(n_bytes)];
    first = new (block) free_block{ first };
}

} // namespace gr::sparsechan::kernels
