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

complex_matrix steer(const list<phase_ramp>& phases, int count)
{
    complex_matrix steering(size_of(phases), count);
    // One vector of sines serves many paths for their turns from vector to vector.
    for (int first = 0; first < size_of(phases); first += lanes) {
        const int n_paths = std::min(lanes, size_of(phases) - first);
        vec turns = zero();
        for (int p = 0; p < n_paths; ++p)
            turns = hn::IfThenElse(ramp(0) == all(static_cast<float>(p)),
                                   all(oscillator::advance_of(phases[first + p].step)), turns);
        alignas(64) float advances[2 * row_block];
        store(unit(turns), advances, row_block);
        for (int p = 0; p < n_paths; ++p) {
            oscillator tone(phases[first + p].start, phases[first + p].step,
                            { all(advances[p]), all(advances[row_block + p]) });
            const writer out(steering, first + p);
            for (int i = 0; i < out.width; i += lanes)
                out(i, tone.at(i));
        }
    }
    return steering;
}

complex_row combine(const complex_matrix& steering, const list<complex>& gains)
{
    complex_row response(steering.width());
    const writer out(response);
    const int n_paths = size_of(gains);
    for (int i = 0; i < out.width; i += lanes) {
        cvec total = czero();
        for (int p = 0; p < n_paths; ++p)
            total = total + times(all(gains[p]), reader(steering, p)(i));
        out(i, total);
    }
    return response;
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

complex_matrix normal_equations(const complex_matrix& steering,
                                const real_row& weight,
                                const complex_row& residual,
                                float origin)
{
    const int n_paths = steering.n_rows(), width = steering.width();
    const auto sum_over_carriers = [&](const auto& term_at) HWY_ATTR {
        moments total{ czero(), czero(), czero() };
        vec u = ramp(origin);
        for (int i = 0; i < width; i += lanes, u = u + all(lanes))
            total.add(term_at(i), u);
        return total;
    };
    complex_matrix out = complex_matrix::zeros(2 * n_paths, 3 * n_paths + 1);
    const std::ptrdiff_t columns = out.width(), below = 2 * columns * n_paths;
    float* const corner = out.row(0);
    const auto set = [&](int p, int q, std::ptrdiff_t block, float re, float im) {
        corner[2 * columns * p + q + block] = re;
        corner[2 * columns * p + q + block + columns] = im;
    };

    const float* weights = weight.data();
    const moments own = sum_over_carriers([&](int i) HWY_ATTR {
        return cvec{ load(weights + i), zero() };
    });
    const auto diagonal = sum_each(own.order0.re, own.order1.re, own.order2.re, zero());
    const reader rest(residual);
    for (int p = 0; p < n_paths; ++p) {
        const reader first(steering, p);
        set(p, p, 0, diagonal[0], 0);
        set(p, p, n_paths, diagonal[1], 0);
        set(p, p, below + n_paths, diagonal[2], 0);
        set(p, 2 * n_paths + 1 + p, 0, 1, 0);
        const moments match =
            sum_over_carriers([&](int i) HWY_ATTR { return conj_times(first(i), rest(i)); });
        const auto pull =
            sum_each(match.order0.re, match.order0.im, match.order1.re, match.order1.im);
        set(p, 2 * n_paths, 0, pull[0], pull[1]);
        set(p, 2 * n_paths, below, pull[2], pull[3]);
        for (int q = p + 1; q < n_paths; ++q) {
            const reader second(steering, q);
            const moments pair = sum_over_carriers([&](int i) HWY_ATTR {
                return scaled(conj_times(first(i), second(i)), load(weights + i));
            });
            const auto low =
                sum_each(pair.order0.re, pair.order0.im, pair.order1.re, pair.order1.im);
            const auto high = sum_each(pair.order2.re, pair.order2.im, zero(), zero());
            set(p, q, 0, low[0], low[1]);
            set(p, q, n_paths, low[2], low[3]);
            set(q, p, n_paths, low[2], -low[3]);
            set(p, q, below + n_paths, high[0], high[1]);
        }
    }
    return out;
}

const path_kernels* path_table()
{
    static constexpr path_kernels table = { steer, combine, normal_equations };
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
