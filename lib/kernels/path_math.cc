// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/path_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/path_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

using complex = std::complex<float>;

void steer(const phase_ramp* phases, int n_paths, int width, float* out)
{
    // One vector of sines serves many paths for their turns from vector to vector.
    for (int first = 0; first < n_paths; first += lanes) {
        const int count = std::min(lanes, n_paths - first);
        vec turns = zero();
        for (int p = 0; p < count; ++p)
            turns = hn::IfThenElse(ramp(0) == all(static_cast<float>(p)),
                                   all(oscillator::advance_of(phases[first + p].step)), turns);
        alignas(64) float advances[2 * row_block];
        store(unit(turns), advances, row_block);
        for (int p = 0; p < count; ++p) {
            oscillator tone(phases[first + p].start, phases[first + p].step,
                            all(complex_at(advances, row_block, p)));
            for (int i = 0; i < width; i += lanes)
                store(tone.at(i), out + i, width);
            out += 2 * static_cast<std::ptrdiff_t>(width);
        }
    }
}

void combine(const rows& steering, const complex* gains, int n_paths, int width, float* response)
{
    for (int i = 0; i < width; i += lanes) {
        cvec total = czero();
        for (int p = 0; p < n_paths; ++p)
            total = total + times(all(gains[p]), load(steering[p] + i, width));
        store(total, response + i, width);
    }
}

void project(const rows& shapes, int count, const float* row, float factor, int width, complex* out)
{
    for (int p = 0; p < count; ++p) {
        cvec total = czero();
        for (int i = 0; i < width; i += lanes)
            total = total + conj_times(load(shapes[p] + i, width), load(row + i, width));
        out[p] = factor * sum(total);
    }
}

void gram(const rows& shapes, int count, const float* weight, int width, matrix& out)
{
    out.reset(count, count + 1);
    for (int p = 0; p < count; ++p) {
        for (int q = 0; q <= p; ++q) {
            cvec total = czero();
            for (int i = 0; i < width; i += lanes)
                total = plus_scaled(
                    total, conj_times(load(shapes[p] + i, width), load(shapes[q] + i, width)),
                    load(weight + i));
            out.set(q, p, std::conj(sum(total)));
            out.set(p, q, sum(total));
        }
    }
}

//! The sums of term, u term and u^2 term.
struct moments {
    cvec order0, order1, order2;

    HWY_INLINE void add(cvec term, vec u)
    {
        order0 = order0 + term;
        order1 = plus_scaled(order1, term, u);
        order2 = plus_scaled(order2, term, u * u);
    }
};

void normal_equations(const rows& steering,
                      int n_paths,
                      const float* weight,
                      const float* residual,
                      float origin,
                      int width,
                      matrix& out)
{
    const auto sum_over_carriers = [&](const auto& term_at) HWY_ATTR {
        moments total{ czero(), czero(), czero() };
        vec u = ramp(origin);
        for (int i = 0; i < width; i += lanes, u = u + all(lanes))
            total.add(term_at(i), u);
        return total;
    };
    out.reset(2 * n_paths, 2 * n_paths + 1);
    const std::ptrdiff_t columns = out.width(), below = 2 * columns * n_paths;
    float* const corner = out.row(0);
    const auto set_block = [&](int p, int q, complex order0, complex order1, complex order2) {
        float* at = corner + 2 * columns * p + q;
        at[0] = order0.real();
        at[columns] = order0.imag();
        at[n_paths] = at[below] = order1.real();
        at[n_paths + columns] = at[below + columns] = order1.imag();
        at[below + n_paths] = order2.real();
        at[below + n_paths + columns] = order2.imag();
    };

    const moments own = sum_over_carriers([&](int i) HWY_ATTR {
        return cvec{ load(weight + i), zero() };
    });
    const auto diagonal = sum_each(own.order0.re, own.order1.re, own.order2.re, zero());
    for (int p = 0; p < n_paths; ++p) {
        const float* first = steering[p];
        set_block(p, p, diagonal[0], diagonal[1], diagonal[2]);
        const moments match = sum_over_carriers([&](int i) HWY_ATTR {
            return conj_times(load(first + i, width), load(residual + i, width));
        });
        const auto pull =
            sum_each(match.order0.re, match.order0.im, match.order1.re, match.order1.im);
        out.set(p, 2 * n_paths, { pull[0], pull[1] });
        out.set(n_paths + p, 2 * n_paths, { pull[2], pull[3] });
        for (int q = 0; q < p; ++q) {
            const float* second = steering[q];
            const moments pair = sum_over_carriers([&](int i) HWY_ATTR {
                return scaled(conj_times(load(first + i, width), load(second + i, width)),
                              load(weight + i));
            });
            const auto low =
                sum_each(pair.order0.re, pair.order0.im, pair.order1.re, pair.order1.im);
            const auto high = sum_each(pair.order2.re, pair.order2.im, zero(), zero());
            const complex order0(low[0], low[1]), order1(low[2], low[3]), order2(high[0], high[1]);
            set_block(p, q, order0, order1, order2);
            set_block(q, p, std::conj(order0), std::conj(order1), std::conj(order2));
        }
    }
}

void sweep(matrix& system, int count, float least, float* pivots)
{
    const int width = system.width();
    float* const first_row = system.row(0);
    float* const end = system.row(system.n_rows());
    for (int k = 0; k < count; ++k) {
        float* pivot_row = first_row + static_cast<std::ptrdiff_t>(2 * width) * k;
        pivots[k] = std::max(least, pivot_row[k]);
        // Rounding leaves a pivot slightly complex. To drop that part would be unstable.
        const complex pivot(pivots[k], pivot_row[width + k]);
        const cvec inverse = all(std::conj(pivot) * (1 / std::norm(pivot)));
        // The vector that holds column k goes last, as each row's factor is read from it.
        const int own = k / lanes * lanes;
        for (int step = lanes; step <= width; step += lanes) {
            const int i = own + step < width ? own + step : own + step - width;
            const auto at_pivot = ramp(static_cast<float>(i)) == all(static_cast<float>(k));
            const auto cleared = [&](const float* row) HWY_ATTR {
                const cvec value = load(row + i, width);
                return cvec{ hn::IfThenZeroElse(at_pivot, value.re),
                             hn::IfThenZeroElse(at_pivot, value.im) };
            };
            cvec lead = times(load(pivot_row + i, width), inverse);
            lead = { hn::IfThenElse(at_pivot, inverse.re, lead.re),
                     hn::IfThenElse(at_pivot, inverse.im, lead.im) };
            for (float* row = first_row; row != end;
                 row += 2 * static_cast<std::ptrdiff_t>(width)) {
                store(minus_times(cleared(row), all(complex_at(row, width, k)), lead), row + i,
                      width);
            }
            store(lead, pivot_row + i, width);
        }
    }
}

const path_kernels* path_table()
{
    static constexpr path_kernels table = {
        steer, combine, project, gram, normal_equations, sweep
    };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(path_table);
const path_kernels& path_math() { return *HWY_DYNAMIC_DISPATCH(path_table)(); }

} // namespace gr::sparsechan::kernels
#endif
