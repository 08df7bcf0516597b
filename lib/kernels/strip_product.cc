// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/strip_product.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/strip_product.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void strip_times_columns(const double* strip,
                         std::size_t depth,
                         const double* b,
                         std::size_t stride,
                         std::size_t columns,
                         double* out)
{
    const hn::CappedTag<double, strip_rows / 2> d;
    const std::size_t lanes = hn::Lanes(d);
    // Two vectors by four columns stay in registers. Past the end, the last column is done again.
    for (std::size_t first = 0; first < columns; first += 4) {
        const std::size_t j0 = first, j1 = std::min(first + 1, columns - 1),
                          j2 = std::min(first + 2, columns - 1),
                          j3 = std::min(first + 3, columns - 1);
        for (std::size_t row = 0; row < strip_rows; row += 2 * lanes) {
            auto top0 = hn::Zero(d), top1 = top0, top2 = top0, top3 = top0;
            auto low0 = top0, low1 = top0, low2 = top0, low3 = top0;
            for (std::size_t k = 0; k < depth; ++k) {
                const auto top = hn::LoadU(d, strip + k * strip_rows + row);
                const auto low = hn::LoadU(d, strip + k * strip_rows + row + lanes);
                const auto b0 = hn::Set(d, b[j0 * stride + k]), b1 = hn::Set(d, b[j1 * stride + k]);
                const auto b2 = hn::Set(d, b[j2 * stride + k]), b3 = hn::Set(d, b[j3 * stride + k]);
                top0 = hn::MulAdd(top, b0, top0);
                low0 = hn::MulAdd(low, b0, low0);
                top1 = hn::MulAdd(top, b1, top1);
                low1 = hn::MulAdd(low, b1, low1);
                top2 = hn::MulAdd(top, b2, top2);
                low2 = hn::MulAdd(low, b2, low2);
                top3 = hn::MulAdd(top, b3, top3);
                low3 = hn::MulAdd(low, b3, low3);
            }
            hn::StoreU(top0, d, out + j0 * strip_rows + row);
            hn::StoreU(low0, d, out + j0 * strip_rows + row + lanes);
            hn::StoreU(top1, d, out + j1 * strip_rows + row);
            hn::StoreU(low1, d, out + j1 * strip_rows + row + lanes);
            hn::StoreU(top2, d, out + j2 * strip_rows + row);
            hn::StoreU(low2, d, out + j2 * strip_rows + row + lanes);
            hn::StoreU(top3, d, out + j3 * strip_rows + row);
            hn::StoreU(low3, d, out + j3 * strip_rows + row + lanes);
        }
    }
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(strip_times_columns);

void strip_product(const double* strip,
                   std::size_t depth,
                   const double* b,
                   std::size_t stride,
                   std::size_t columns,
                   double* out)
{
    HWY_DYNAMIC_DISPATCH(strip_times_columns)(strip, depth, b, stride, columns, out);
}

} // namespace gr::sparsechan::kernels
#endif
