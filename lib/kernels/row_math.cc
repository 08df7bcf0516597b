// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/row_math.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/row_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

using complex = std::complex<float>;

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

void split(const complex* in, complex factor, int count, int width, float* out)
{
    const cvec by = all(factor);
    const int whole = count / lanes * lanes;
    for (int i = whole; i < width; i += lanes)
        store(czero(), out + i, width);
    for (int i = 0; i < whole; i += lanes)
        store(times(load(in + i), by), out + i, width);
    if (whole > 0)
        store(times(load(in + count - lanes), by), out + count - lanes, width);
    else
        for (int i = 0; i < count; ++i)
            set_complex(out, width, i, in[i] * factor);
}

void join(const float* row, int count, int width, complex* out)
{
    for (int i = 0; i + lanes <= count; i += lanes)
        store(load(row + i, width), out + i);
    if (count >= lanes)
        store(load(row + count - lanes, width), out + count - lanes);
    else
        for (int i = 0; i < count; ++i)
            out[i] = complex_at(row, width, i);
}

void add_tone(complex gain, phase_ramp phase, int width, float* row)
{
    oscillator tone(phase.start, phase.step);
    for (int i = 0; i < width; i += lanes)
        store(plus_times(load(row + i, width), all(gain), tone.at(i)), row + i, width);
}

void turn(phase_ramp phase, int width, float* row)
{
    oscillator tone(phase.start, phase.step);
    for (int i = 0; i < width; i += lanes)
        store(times(load(row + i, width), tone.at(i)), row + i, width);
}

float powers(const complex* in, int count, float* out)
{
    vec most = zero();
    for (int i = 0; i < count && count >= lanes; i += lanes) {
        const int at = std::min(i, count - lanes);
        const vec power = norm(load(in + at));
        store(power, out + at);
        most = hn::Max(most, power);
    }
    for (int i = 0; i < count && count < lanes; ++i) {
        out[i] = std::norm(in[i]);
        most = hn::Max(most, all(out[i]));
    }
    return largest(most);
}

int find_peaks(const float* values, int count, float least, int* places)
{
    int found = 0;
    for (int i = 1; i <= count; i += lanes) {
        const vec own = load(values + i);
        const auto is_peak =
            hn::And(own > hn::Max(load(values + i - 1), all(least)), own >= load(values + i + 1));
        std::uint8_t bytes[8] = {};
        hn::StoreMaskBits(tag(), is_peak, bytes);
        for (std::uint32_t bits = bytes[0] | bytes[1] << 8; bits != 0; bits &= bits - 1) {
            places[found] = i + static_cast<int>(hwy::Num0BitsBelowLS1Bit_Nonzero32(bits));
            found += places[found] <= count;
        }
    }
    return found;
}

float total(const float* row, int width)
{
    vec all_so_far = zero();
    for (int i = 0; i < width; i += lanes)
        all_so_far = all_so_far + load(row + i);
    return sum(all_so_far);
}

float dot(const float* row, const float* other, int width)
{
    vec all_so_far = zero();
    for (int i = 0; i < width; i += lanes)
        all_so_far = hn::MulAdd(load(row + i), load(other + i), all_so_far);
    return sum(all_so_far);
}

int count_positive(const float* row, int width)
{
    std::size_t count = 0;
    for (int i = 0; i < width; i += lanes)
        count += hn::CountTrue(tag(), load(row + i) > zero());
    return static_cast<int>(count);
}

void add_scaled(const float* row, const float* other, float factor, int length, float* out)
{
    for (int i = 0; i < length; i += lanes)
        store(hn::MulAdd(load(other + i), all(factor), load(row + i)), out + i);
}

void add_weighted(const float* row, const float* other, const float* weight, int width, float* out)
{
    for (int i = 0; i < width; i += lanes)
        store(plus_scaled(load(row + i, width), load(other + i, width), load(weight + i)), out + i,
              width);
}

void weigh(const float* weight, int width, float* row)
{
    for (int i = 0; i < width; i += lanes)
        store(scaled(load(row + i, width), load(weight + i)), row + i, width);
}

float energy(const float* row, const float* weight, int width)
{
    vec total = zero();
    for (int i = 0; i < width; i += lanes)
        total = hn::MulAdd(norm(load(row + i, width)), load(weight + i), total);
    return sum(total);
}

float misfit(
    const float* match, const float* weight, const float* response, int width, float* residual)
{
    vec total = zero();
    for (int i = 0; i < width; i += lanes) {
        const vec w = load(weight + i);
        const cvec rest =
            plus_scaled(load(match + i, width), load(response + i, width), hn::Neg(w));
        store(rest, residual + i, width);
        total = hn::MulAdd(norm(rest), inverse_or_zero(w), total);
    }
    return sum(total);
}

const row_kernels* row_table()
{
    static constexpr row_kernels table = { peak,         scale, split,          join,
                                           add_tone,     turn,  powers,         find_peaks,
                                           total,        dot,   count_positive, add_scaled,
                                           add_weighted, weigh, energy,         misfit };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(row_table);
const row_kernels& row_math() { return *HWY_DYNAMIC_DISPATCH(row_table)(); }

} // namespace gr::sparsechan::kernels
#endif
