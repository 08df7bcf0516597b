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

//! A row of the factor, by which later rows are reduced.
struct pivot_row {
    HWY_INLINE pivot_row(complex_matrix& system, int k, float least) : values(system, k)
    {
        float& pivot = system.real(k, k);
        if (!(pivot > least))
            pivot = least;
        inverse = 1 / pivot;
    }

    HWY_INLINE cvec lead(int i) const { return scaled(values(i), all(inverse)); }

    //! \p own is a vector of row \p below, and \p lead this row's over its pivot.
    HWY_INLINE cvec reduce(cvec own, int below, cvec lead) const
    {
        const vec re = all(values.values[below]), im = all(values.values[values.width + below]);
        return { hn::NegMulAdd(im, lead.im, hn::NegMulAdd(re, lead.re, own.re)),
                 hn::MulAdd(im, lead.re, hn::NegMulAdd(re, lead.im, own.im)) };
    }

    reader values;
    float inverse;
};

//! Applies reducer_at(i) to the vector at i of the rows from \p first to before \p end.
template <class Reducer>
HWY_INLINE void reduce_rows(complex_matrix& system, int first, int end, const Reducer& reducer_at)
{
    const int width = system.width();
    float* const first_row = system.row(first);
    for (int i = vector_of(first); i < width; i += lanes) {
        const auto reduce = reducer_at(i);
        float* row = first_row + i;
        for (int below = first; below < std::min(end, i + lanes); ++below, row += 2L * width)
            store(reduce(load(row, width), below), row, width);
    }
}

void eliminate(complex_matrix& system, int count, float least)
{
    // Two pivots at a time halve the loads and stores.
    for (int k = 0; k < count; k += 2) {
        const pivot_row first(system, k, least);
        reduce_rows(system, k + 1, k + 1 < count ? k + 2 : system.n_rows(), [&](int i) HWY_ATTR {
            return [&, lead = first.lead(i)](cvec own, int below)
                       HWY_ATTR { return first.reduce(own, below, lead); };
        });
        if (k + 1 == count)
            return;
        const pivot_row second(system, k + 1, least);
        reduce_rows(system, k + 2, system.n_rows(), [&](int i) HWY_ATTR {
            return [&, one = first.lead(i), two = second.lead(i)](cvec own, int below) HWY_ATTR {
                return second.reduce(first.reduce(own, below, one), below, two);
            };
        });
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

const void* hermitian_table()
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
chosen_table chosen_hermitian_kernels([] { return HWY_DYNAMIC_DISPATCH(hermitian_table)(); });

} // namespace gr::sparsechan::kernels
#endif
