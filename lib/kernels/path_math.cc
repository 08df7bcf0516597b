// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/path_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/path_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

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
            total = plus_times(total, all(gains[p]), reader(steering, p)(i));
        out(i, total);
    }
    return response;
}

//! The sums of term, u term and u^2 term.
struct moments {
    cvec order0, order1, order2;

    HWY_INLINE path_overlap sums() const
    {
        const auto low = sum_each(order0.re, order0.im, order1.re, order1.im);
        const auto high = sum_each(order2.re, order2.im, zero(), zero());
        return { { { low[0], low[1] }, { low[2], low[3] }, { high[0], high[1] } } };
    }
};

complex_matrix fold(const real_row& weight, int origin)
{
    const int count = 1 - origin, n_above = std::min(-origin, weight.width() - count);
    real_row above(count, 0);
    std::reverse_copy(weight.data() + count, weight.data() + count + n_above,
                      above.data() - origin - n_above);
    complex_matrix folded(3, count);
    const writer order0(folded, 0), order1(folded, 1), order2(folded, 2);
    for (int i = 0; i < folded.width(); i += lanes) {
        const vec u = ramp(static_cast<float>(origin + i));
        const vec own = hn::IfThenZeroElse(u > zero(), load(weight.data() + i)),
                  other = load(above.data() + i);
        order0(i, { own + other, own - other });
        order1(i, scaled({ own - other, own + other }, u));
        order2(i, scaled({ own + other, own - other }, u * u));
    }
    return folded;
}

complex_matrix normal_equations(const complex_matrix& steering,
                                const complex_matrix& folded,
                                const complex_row& residual,
                                int origin,
                                const path_overlap* overlaps)
{
    const int n_paths = steering.n_rows();
    const reader weights0(folded, 0), weights1(folded, 1), weights2(folded, 2);
    const auto weighted_sums = [&](const auto& term_at) HWY_ATTR {
        const auto add = [](cvec total, cvec term, cvec weights) HWY_ATTR {
            return cvec{ hn::MulAdd(term.re, weights.re, total.re),
                         hn::MulAdd(term.im, weights.im, total.im) };
        };
        moments total{ czero(), czero(), czero() };
        for (int i = 0; i < folded.width(); i += lanes) {
            const cvec term = term_at(i);
            total = { add(total.order0, term, weights0(i)), add(total.order1, term, weights1(i)),
                      add(total.order2, term, weights2(i)) };
        }
        return total;
    };
    const auto overlap_of = [&](const reader& first, const reader& second) HWY_ATTR {
        return weighted_sums([&](int i) HWY_ATTR { return conj_times(first(i), second(i)); })
            .sums();
    };
    complex_matrix out = complex_matrix::zeros(2 * n_paths + 1, 3 * n_paths + 1);
    const std::ptrdiff_t columns = out.width(), below = 2 * columns * n_paths;
    float* const corner = out.row(0);
    const auto set = [&](int p, int q, std::ptrdiff_t block, float re, float im) {
        corner[2 * columns * p + q + block] = re;
        corner[2 * columns * p + q + block + columns] = im;
    };

    const moments own = weighted_sums([](int) HWY_ATTR { return cvec{ all(1), zero() }; });
    const auto diagonal = sum_each(own.order0.re, own.order1.re, own.order2.re, zero());
    const reader rest(residual);
    for (int p = 0; p < n_paths; ++p) {
        const reader first(steering, p);
        set(p, p, 0, diagonal[0], 0);
        set(p, p, n_paths, diagonal[1], 0);
        set(p, p, below + n_paths, diagonal[2], 0);
        set(p, 2 * n_paths + 1 + p, 0, 1, 0);
        moments match{ czero(), czero(), czero() };
        vec u = ramp(static_cast<float>(origin));
        for (int i = 0; i < rest.width; i += lanes, u = u + all(lanes)) {
            const cvec term = conj_times(first(i), rest(i));
            match.order0 = match.order0 + term;
            match.order1 = plus_scaled(match.order1, term, u);
        }
        const auto pull =
            sum_each(match.order0.re, match.order0.im, match.order1.re, match.order1.im);
        set(p, 2 * n_paths, 0, pull[0], pull[1]);
        set(p, 2 * n_paths, below, pull[2], pull[3]);
        for (int q = p + 1; q < n_paths; ++q) {
            const path_overlap pair =
                overlaps != nullptr ? *overlaps++ : overlap_of(first, reader(steering, q));
            set(p, q, 0, pair[0].real(), pair[0].imag());
            set(p, q, n_paths, pair[1].real(), pair[1].imag());
            set(q, p, n_paths, pair[1].real(), -pair[1].imag());
            set(p, q, below + n_paths, pair[2].real(), pair[2].imag());
        }
    }
    return out;
}

complex_row sharpened(const real_row& weight, int origin, int size)
{
    const auto steepness = static_cast<float>(gaussian_variance / 2 * square(two_pi / size));
    complex_row made(weight.width());
    for (int i = 0; i < weight.width(); i += lanes) {
        const vec u = ramp(static_cast<float>(origin + i));
        writer{ made }(
            i, { load(weight.data() + i) * hn::Exp(tag(), all(steepness) * u * u), zero() });
    }
    return made;
}

list<path_overlap> interpolate(const complex_row& points, const list<double>& places, int size)
{
    // A factor u in the sum is a derivative of the transform.
    const auto scale = static_cast<float>(size / (two_pi * gaussian_variance));
    const vec height = all(static_cast<float>(1 / std::sqrt(two_pi * gaussian_variance)));
    const reader grid(points);
    list<path_overlap> overlaps;
    overlaps.reserve(places.size());
    for (const double place : places) {
        const auto whole = static_cast<int>(place);
        moments total{ czero(), czero(), czero() };
        for (int i = 1 - gaussian_reach; i <= gaussian_reach; i += lanes) {
            const vec apart = ramp(static_cast<float>(i)) - all(static_cast<float>(place - whole));
            const cvec term =
                scaled(grid(whole + i),
                       height * hn::Exp(tag(), apart * apart * all(-0.5f / gaussian_variance)));
            total = { total.order0 + term, plus_scaled(total.order1, term, apart),
                      plus_scaled(total.order2, term, all(gaussian_variance) - apart * apart) };
        }
        const path_overlap sums = total.sums();
        overlaps.push_back(
            { sums[0], complex(-sums[1].imag(), sums[1].real()) * scale, sums[2] * square(scale) });
    }
    return overlaps;
}

const void* path_table()
{
    static constexpr path_kernels table = { steer,     combine,    fold, normal_equations,
                                            sharpened, interpolate };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(path_table);
chosen_table chosen_path_kernels([] { return HWY_DYNAMIC_DISPATCH(path_table)(); });

} // namespace gr::sparsechan::kernels
#endif
