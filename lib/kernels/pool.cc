// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/pool.h"

#include <memory>

namespace gr::sparsechan::kernels {
namespace {

constexpr std::align_val_t alignment{ 64 };

//! AddressSanitizer must see each block come and go.
#ifdef __SANITIZE_ADDRESS__
constexpr bool keeps_blocks = false;
#else
constexpr bool keeps_blocks = true;
#endif

struct closer {
    closer() { pool = new thread_pool{}; }
    ~closer()
    {
        const std::unique_ptr<thread_pool> own(std::exchange(pool, &no_pool));
        for (free_block*& first : own->by_size)
            while (first != nullptr)
                ::operator delete(std::exchange(first, first->next), alignment);
    }
};

} // namespace

void* new_block(std::size_t n_bytes)
{
    if (!keeps_blocks)
        return ::operator new(n_bytes, alignment);
    thread_local const closer at_thread_exit;
    return ::operator new (std::size_t{ 1 } << log_size(n_bytes), alignment);
}

void delete_block(void* block) noexcept { ::operator delete(block, alignment); }

} // namespace gr::sparsechan::kernels
