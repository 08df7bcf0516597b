// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/hermitian.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/hermitian.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

//! The first index of the vector that holds \p index.
constexpr int vector_of(int index) { return index / lanes * lanes; }

void eliminate(complex_matrix& system, int count, float least)
{
    const int width = system.width(), n_rows = system.n_rows();
    const std::ptrdiff_t stride = std::ptrdiff_t{ 2 } * width;
    float* pivot_row = system.row(0);
    for (int k = 0; k < count; ++k, pivot_row += stride) {
        if (!(pivot_row[k] > least))
            pivot_row[k] = least;
        const vec inverse = all(1 / pivot_row[k]);
        for (int i = vector_of(k + 1); i < width; i += lanes) {
            const cvec lead = scaled(load(pivot_row + i, width), inverse);
            float* row = pivot_row + stride + i;
            for (int below = k + 1; below < std::min(n_rows, i + lanes); ++below, row += stride) {
                const vec re = all(pivot_row[below]), im = all(pivot_row[width + below]);
                const cvec own = load(row, width);
                store({ hn::NegMulAdd(im, lead.im, hn::NegMulAdd(re, lead.re, own.re)),
                        hn::MulAdd(im, lead.re, hn::NegMulAdd(re, lead.im, own.im)) },
                      row, width);
            }
        }
    }
}

complex_row forward(const complex_matrix& factor, int count, complex_row column)
{
    const writer out(column);
    for (int k = 0; k < count; ++k) {
        const reader row(factor, k);
        const cvec lead = all(column[k] * (1 / row.values[k]));
        for (int i = vector_of(k + 1); i < count; i += lanes) {
            const auto is_later = ramp(static_cast<float>(i)) > all(static_cast<float>(k));
            out(i, choose(is_later, out(i) - conj_times(row(i), lead), out(i)));
        }
    }
    return column;
}

complex_row
backward(const complex_matrix& factor, int count, const complex_row& column, complex_row x)
{
    const writer out(x);
    for (int k = count - 1; k >= 0; --k) {
        const reader row(factor, k);
        const int own = vector_of(k);
        const vec place = ramp(static_cast<float>(own)), pivot = all(static_cast<float>(k));
        cvec known = czero();
        for (int i = row.width - lanes; i > own; i -= lanes)
            known = plus_times(known, row(i), out(i));
        known = choose(place > pivot, plus_times(known, row(own), out(own)), known);
        const cvec total{ hn::SumOfLanes(tag(), known.re), hn::SumOfLanes(tag(), known.im) };
        out(own, choose(place == pivot, scaled(all(column[k]) - total, all(1 / row.values[k])),
                        out(own)));
    }
    return x;
}

real_row column_energies(const complex_matrix& factor, int count)
{
    real_row energies(factor.width());
    for (int i = 0; i < factor.width(); i += lanes) {
        vec total = zero();
        for (int k = 0; k < count; ++k)
            total = hn::MulAdd(norm(reader(factor, k)(i)), all(1 / factor.row(k)[k]), total);
        store(total, energies.data() + i);
    }
    return energies;
}

const hermitian_kernels* hermitian_table()
{
    static constexpr hermitian_kernels table = { eliminate, forward, backward, column_energies };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(hermitian_table);
const hermitian_kernels& hermitian() { return *HWY_DYNAMIC_DISPATCH(hermitian_table)(); }

} // namespace gr::sparsechan::kernels
#endif
