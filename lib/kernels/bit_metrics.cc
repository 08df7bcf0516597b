// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/bit_metrics.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/bit_metrics.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using floats = hn::CappedTag<float, max_bit_lanes>;

//! One vector of cells; rows of \p out are \p stride apart.
HWY_INLINE void vector_llrs(const bit_group& group,
                            const gr_complex* cells,
                            const float* precisions,
                            float* HWY_RESTRICT distances,
                            float* HWY_RESTRICT out,
                            std::size_t stride)
{
    const floats d;
    const std::size_t lanes = hn::Lanes(d);
    hn::Vec<floats> real, imag;
    hn::LoadInterleaved2(d, reinterpret_cast<const float*>(cells), real, imag);
    const auto precision = hn::LoadU(d, precisions);

    // |cell - point|^2, less the |cell|^2 that all points share.
    real = hn::Add(real, real);
    imag = hn::Add(imag, imag);
    for (std::size_t index = 0; index < group.points.size(); ++index) {
        const auto x = hn::Set(d, group.points[index].real());
        const auto y = hn::Set(d, group.points[index].imag());
        hn::StoreU(hn::MulAdd(x, hn::Sub(x, real), hn::Mul(y, hn::Sub(y, imag))), d,
                   distances + index * lanes);
    }

    // The two halves give the top bit, and their elementwise minimum all the lower bits.
    for (std::size_t bit = group.planes.size(); bit-- > 0;) {
        const std::size_t half = lanes << bit;
        auto nearest_zero = hn::LoadU(d, distances);
        auto nearest_one = hn::LoadU(d, distances + half);
        hn::StoreU(hn::Min(nearest_zero, nearest_one), d, distances);
        for (std::size_t at = lanes; at < half; at += lanes) {
            const auto zero = hn::LoadU(d, distances + at);
            const auto one = hn::LoadU(d, distances + half + at);
            nearest_zero = hn::Min(nearest_zero, zero);
            nearest_one = hn::Min(nearest_one, one);
            hn::StoreU(hn::Min(zero, one), d, distances + at);
        }
        const auto llr = hn::Mul(precision, hn::Sub(nearest_zero, nearest_one));
        hn::StoreU(hn::IfThenElseZero(hn::IsFinite(llr), llr), d, out + group.planes[bit] * stride);
    }
}

void group_llrs(const bit_group& group,
                const gr_complex* cells,
                const float* precisions,
                std::size_t n_cells,
                float* scratch,
                float* out)
{
    const std::size_t lanes = hn::Lanes(floats());
    if (n_cells >= lanes) {
        // The last vector overlaps the one before it.
        for (std::size_t next = 0; next < n_cells; next += lanes) {
            const std::size_t first = std::min(next, n_cells - lanes);
            vector_llrs(group, cells + first, precisions + first, scratch, out + first, n_cells);
        }
        return;
    }
    gr_complex padded_cells[max_bit_lanes] = {};
    float padded_precisions[max_bit_lanes] = {};
    float rows[max_label_bits * max_bit_lanes];
    std::copy_n(cells, n_cells, padded_cells);
    std::copy_n(precisions, n_cells, padded_precisions);
    vector_llrs(group, padded_cells, padded_precisions, scratch, rows, lanes);
    for (int plane : group.planes)
        std::copy_n(rows + plane * lanes, n_cells, out + plane * n_cells);
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(group_llrs);

void max_log_llrs(const bit_group& group,
                  const gr_complex* cells,
                  const float* precisions,
                  std::size_t n_cells,
                  float* scratch,
                  float* out)
{
    HWY_DYNAMIC_DISPATCH(group_llrs)(group, cells, precisions, n_cells, scratch, out);
}

} // namespace gr::sparsechan::kernels
#endif
