// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/search_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/search_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

float energy_of(const float* cells, int width)
{
    vec total = zero();
    for (int i = 0; i < width; i += lanes)
        total = total + norm(load(cells + i, width));
    return sum(total);
}

float clip(float* cells, int width, float share)
{
    // A strong interferer sets the energy at first, so the limit is found again.
    float energy = energy_of(cells, width);
    for (int round = 0; round < 3; ++round) {
        const vec most = all(share * energy + 1e-30f);
        for (int i = 0; i < width; i += lanes) {
            const cvec cell = load(cells + i, width);
            store(scaled(cell, hn::Sqrt(most / hn::Max(norm(cell), most))), cells + i, width);
        }
        const float before = energy;
        energy = energy_of(cells, width);
        if (energy > 0.8f * before)
            break;
    }
    return energy;
}

void limit(const float* cells, int width, float* whole, float* half, float* power)
{
    const vec knee = all(0.25f * energy_of(cells, width) / static_cast<float>(width) + 1e-30f);
    const auto limited = [&](cvec cell) HWY_ATTR {
        return scaled(cell, all(1) / hn::Sqrt(norm(cell) + knee));
    };
    for (int i = 0; i < width; i += lanes) {
        const cvec cell = load(cells + i, width);
        const cvec on_carrier = limited(cell);
        store(on_carrier, whole + i, width);
        add_to(power + i, norm(on_carrier));
        // A tone midway leaks into both neighbours with opposite signs; they hold 81% of it.
        store(limited(scaled(cell - load(cells + i + 1, width), all(0.70710678f))), half + i,
              width);
    }
}

void correlate(
    const float* cells, int width, const cell_pair* pairs, int n_pairs, int n_shifts, float* score)
{
    for (int shift = 0; shift < n_shifts; shift += lanes) {
        const float* shifted = cells + shift;
        cvec total = czero();
        for (const cell_pair* pair = pairs; pair != pairs + n_pairs; ++pair)
            total = total + conj_times(times(load(shifted + pair->first, width), all(pair->turn)),
                                       load(shifted + pair->second, width));
        add_to(score + shift, norm(total) * all(1 / static_cast<float>(n_pairs)));
    }
}

const search_kernels* search_table()
{
    static constexpr search_kernels table = { limit, clip, correlate };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(search_table);
const search_kernels& search_math() { return *HWY_DYNAMIC_DISPATCH(search_table)(); }

} // namespace gr::sparsechan::kernels
#endif
