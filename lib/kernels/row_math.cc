// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/row_math.h"

#include <cmath>
#include <cstdint>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/row_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

using complex = std::complex<float>;

//! The row of value_at(i) for each vector's first index i.
template <class Value>
HWY_INLINE complex_row tabulate(int width, const Value& value_at)
{
    complex_row made(width);
    const writer out(made);
    for (int i = 0; i < width; i += lanes)
        out(i, value_at(i));
    return made;
}

template <class Term>
HWY_INLINE float sum_over(int width, const Term& term_at)
{
    vec all_so_far = zero();
    for (int i = 0; i < width; i += lanes)
        all_so_far = all_so_far + term_at(i);
    return sum(all_so_far);
}

//! Calls copy(index in the row, index in the array, count) for each piece between two wraps.
template <class Copy>
HWY_INLINE void for_each_piece(cyclic_run run, const Copy& copy)
{
    int from = run.first;
    while (from < 0)
        from += run.size;
    while (from >= run.size)
        from -= run.size;
    for (int done = 0; done < run.count; from = 0) {
        const int length = std::min(run.count - done, run.size - from);
        copy(done, from, length);
        done += length;
    }
}

float peak(const float* values, std::size_t count)
{
    // As integers, magnitudes keep their order, and NaN is above infinity.
    const hn::RebindToSigned<tag> integers;
    auto bits = hn::Zero(integers);
    const auto include = [&](vec value) HWY_ATTR {
        bits = hn::Max(bits, hn::BitCast(integers, hn::Abs(value)));
    };
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes)
        include(load(values + i));
    for (; i < count; ++i)
        include(all(values[i]));
    const auto infinity = hn::BitCast(integers, all(std::numeric_limits<float>::infinity()));
    return largest(hn::BitCast(tag(), hn::Min(bits, infinity)));
}

void scale(const complex* in, float factor, int count, complex* out)
{
    const auto* from = reinterpret_cast<const float*>(in);
    auto* to = reinterpret_cast<float*>(out);
    int i = 0;
    for (; i + lanes <= 2 * count; i += lanes)
        store(load(from + i) * all(factor), to + i);
    for (; i < 2 * count; ++i)
        to[i] = from[i] * factor;
}

complex_row read(const complex* in, cyclic_run run, complex factor)
{
    complex_row made(run.count);
    const writer out(made);
    for (int i = run.count / lanes * lanes; i < made.width(); i += lanes)
        out(i, czero());
    const cvec by = all(factor);
    for_each_piece(run, [&](int at, int from, int count) HWY_ATTR {
        // The last vector overlaps the one before.
        for (int i = 0; i < count && count >= lanes; i += lanes) {
            const int start = std::min(i, count - lanes);
            out(at + start, times(load(in + from + start), by));
        }
        for (int i = 0; i < count && count < lanes; ++i)
            made.set(at + i, in[from + i] * factor);
    });
    return made;
}

void write(const complex_row& row, cyclic_run run, complex* out)
{
    const reader in(row);
    for_each_piece(run, [&](int at, int to, int count) HWY_ATTR {
        for (int i = 0; i < count && count >= lanes; i += lanes) {
            const int start = std::min(i, count - lanes);
            store(in(at + start), out + to + start);
        }
        for (int i = 0; i < count && count < lanes; ++i)
            out[to + i] = row[at + i];
    });
}

void add_tone(complex gain, phase_ramp phase, complex_row& row)
{
    oscillator tone(phase.start, phase.step);
    const writer out(row);
    for (int i = 0; i < out.width; i += lanes)
        out(i, plus_times(out(i), all(gain), tone.at(i)));
}

complex_row turned(const complex_row& row, float gain, phase_ramp phase)
{
    oscillator tone(phase.start, phase.step);
    return tabulate(row.width(), [&, in = reader(row)](int i) HWY_ATTR {
        return times(in(i), scaled(tone.at(i), all(gain)));
    });
}

complex_row plus(const complex_row& row, const complex_row& other, float factor)
{
    return tabulate(row.width(), [=, a = reader(row), b = reader(other)](int i)
                                     HWY_ATTR { return plus_scaled(a(i), b(i), all(factor)); });
}

void add_scaled(const complex_row& other, complex factor, complex_row& row)
{
    const reader in(other);
    const writer out(row);
    for (int i = 0; i < out.width; i += lanes)
        out(i, plus_times(out(i), all(factor), in(i)));
}

void add(const real_row& other, real_row& row)
{
    const float* from = other.data();
    float* to = row.data();
    for (int i = 0, width = row.width(); i < width; i += lanes)
        add_to(to + i, load(from + i));
}

complex_row row_times(const complex_row& row, const complex_row& other)
{
    return tabulate(row.width(), [a = reader(row), b = reader(other)](int i)
                                     HWY_ATTR { return times(a(i), b(i)); });
}

complex_row weighted(const complex_row& row, const real_row& weight)
{
    return tabulate(row.width(), [in = reader(row), by = weight.data()](int i)
                                     HWY_ATTR { return scaled(in(i), load(by + i)); });
}

complex_row plus_weighted(const complex_row& row, const complex_row& other, const real_row& weight)
{
    return tabulate(row.width(), [a = reader(row), b = reader(other), by = weight.data()](int i)
                                     HWY_ATTR { return plus_scaled(a(i), b(i), load(by + i)); });
}

complex_row row_conj_times(const complex_row& row, const complex_row& other)
{
    return tabulate(row.width(), [a = reader(row), b = reader(other)](int i)
                                     HWY_ATTR { return conj_times(a(i), b(i)); });
}

complex_row filtered(const complex_row& row, const list<float>& taps, int count)
{
    return tabulate(padded(count), [&, in = reader(row)](int i) HWY_ATTR {
        cvec all_so_far = czero();
        for (int tap = 0; tap < size_of(taps); ++tap)
            all_so_far = plus_scaled(all_so_far, in(i + tap), all(taps[tap]));
        return choose(ramp(0) < all(static_cast<float>(count - i)), all_so_far, czero());
    });
}

real_row powers(const complex_row& row)
{
    const reader in(row);
    real_row made(in.width);
    float* out = made.data();
    for (int i = 0; i < in.width; i += lanes)
        store(norm(in(i)), out + i);
    return made;
}

real_row inverses(const real_row& row)
{
    real_row made(row.width());
    for (int i = 0; i < row.width(); i += lanes)
        store(inverse_or_zero(load(row.data() + i)), made.data() + i);
    return made;
}

float distance(const real_row& row, const real_row& other)
{
    return sum_over(row.width(), [&](int i) HWY_ATTR {
        return hn::Abs(load(row.data() + i) - load(other.data() + i));
    });
}

float total(const real_row& row)
{
    return sum_over(row.width(), [&](int i) HWY_ATTR { return load(row.data() + i); });
}

float log_total(const real_row& row)
{
    return sum_over(row.width(), [&](int i) HWY_ATTR {
        const vec value = load(row.data() + i);
        return hn::Log(tag(), hn::IfThenElse(value > zero(), value, all(1)));
    });
}

float dot(const real_row& row, const real_row& other)
{
    return sum_over(row.width(),
                    [&](int i) HWY_ATTR { return load(row.data() + i) * load(other.data() + i); });
}

int count_positive(const real_row& row)
{
    std::size_t count = 0;
    for (int i = 0; i < row.width(); i += lanes)
        count += hn::CountTrue(tag(), load(row.data() + i) > zero());
    return static_cast<int>(count);
}

complex inner(const complex_row& row, const complex_row& other)
{
    const reader a(row), b(other);
    cvec all_so_far = czero();
    for (int i = 0; i < a.width; i += lanes)
        all_so_far = all_so_far + conj_times(a(i), b(i));
    return sum(all_so_far);
}

float energy(const complex_row& row, const real_row& weight)
{
    return sum_over(row.width(), [&, in = reader(row)](int i)
                                     HWY_ATTR { return norm(in(i)) * load(weight.data() + i); });
}

float energy_over(const complex_row& row, const real_row& weight)
{
    return sum_over(row.width(), [&, in = reader(row)](int i) HWY_ATTR {
        return norm(in(i)) * inverse_or_zero(load(weight.data() + i));
    });
}

misfit misfit_of(const complex_row& match, const real_row& weight, const complex_row& response)
{
    vec energy = zero();
    const reader measured(match), fitted(response);
    complex_row residual = tabulate(match.width(), [&, weights = weight.data()](int i) HWY_ATTR {
        const vec own = load(weights + i);
        const cvec rest = plus_scaled(measured(i), fitted(i), hn::Neg(own));
        energy = hn::MulAdd(norm(rest), inverse_or_zero(own), energy);
        return rest;
    });
    return { std::move(residual), sum(energy) };
}

list<int> find_peaks(const real_row& row, int count, float least)
{
    list<int> places;
    places.reserve(row_block);
    const float* values = row.data();
    if (count <= lanes + 1) {
        for (int at = 1; at < count - 1; ++at)
            if (values[at] > std::max(least, values[at - 1]) && values[at] >= values[at + 1])
                places.push_back(at);
        return places;
    }
    // The last vector overlaps the one before, so that none reads past the end.
    for (int next = 1; next < count - 1; next += lanes) {
        const int i = std::min(next, count - 1 - lanes);
        const vec own = hn::LoadU(tag(), values + i);
        if (hn::AllFalse(tag(), own > all(least)))
            continue;
        const auto is_peak = hn::And(own > hn::Max(all(least), hn::LoadU(tag(), values + i - 1)),
                                     own >= hn::LoadU(tag(), values + i + 1));
        std::uint8_t bytes[8] = {};
        hn::StoreMaskBits(tag(), is_peak, bytes);
        for (std::uint32_t bits = (bytes[0] | bytes[1] << 8) >> (next - i); bits != 0;
             bits &= bits - 1)
            places.push_back(next + static_cast<int>(hwy::Num0BitsBelowLS1Bit_Nonzero32(bits)));
    }
    return places;
}

const void* row_table()
{
    static constexpr row_kernels table = {
        peak,           scale,         read,           write,       add_tone,
        turned,         plus,          add_scaled,     add,         row_times,
        weighted,       plus_weighted, row_conj_times, filtered,    powers,
        inverses,       total,         distance,       log_total,   dot,
        count_positive, inner,         energy,         energy_over, misfit_of,
        find_peaks
    };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(row_table);
chosen_table chosen_row_kernels([] { return HWY_DYNAMIC_DISPATCH(row_table)(); });

} // namespace gr::sparsechan::kernels
#endif
