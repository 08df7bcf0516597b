// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/search_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/search_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

//! Cells are limited from this share of their mean power on.
constexpr float knee_share = 0.25f;

void limit(const complex_row& cells, int row, complex_matrix& whole, complex_matrix& half)
{
    const reader in(cells);
    const writer on_carriers(whole, row), between(half, row);
    const int width = whole.width();
    vec energy = zero();
    for (int i = 0; i < width; i += lanes)
        energy = energy + norm(in(i));
    const vec knee = all(knee_share * sum(energy) / static_cast<float>(width) + 1e-30f);
    const auto limited = [&](cvec cell) HWY_ATTR {
        return scaled(cell, all(1) / hn::Sqrt(norm(cell) + knee));
    };
    for (int i = 0; i < width; i += lanes) {
        on_carriers(i, limited(in(i)));
        // A tone midway leaks into both neighbours with opposite signs; they hold 81% of it.
        between(i, limited(scaled(in(i)-in(i + 1), all(static_cast<float>(M_SQRT1_2)))));
    }
}

void correlate(const complex_matrix& cells, const cell_pair* pairs, int n_pairs, real_row& scores)
{
    for (int shift = 0; shift < scores.width(); shift += lanes) {
        cvec total = czero();
        for (const cell_pair* pair = pairs; pair != pairs + n_pairs; ++pair) {
            const cvec first = reader(cells, pair->first_row)(pair->first + shift);
            total = total + conj_times(times(first, all(pair->turn)),
                                       reader(cells, pair->second_row)(pair->second + shift));
        }
        add_to(scores.data() + shift, norm(total) * all(1 / static_cast<float>(n_pairs)));
    }
}

const void* search_table()
{
    static constexpr search_kernels table = { limit, correlate };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(search_table);
chosen_table chosen_search_kernels([] { return HWY_DYNAMIC_DISPATCH(search_table)(); });

} // namespace gr::sparsechan::kernels
#endif
