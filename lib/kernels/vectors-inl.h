// SPDX-License-Identifier: GPL-3.0-or-later
// Complex vectors for the kernels. Highway includes this once for each instruction set.
#if defined(SPARSECHAN_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPARSECHAN_VECTORS_INL_H
#undef SPARSECHAN_VECTORS_INL_H
#else
#define SPARSECHAN_VECTORS_INL_H
#endif

#include "kernels/rows.h"

#include <hwy/highway.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using tag = hn::CappedTag<float, row_block>;
using vec = hn::Vec<tag>;
constexpr int lanes = static_cast<int>(hn::MaxLanes(tag()));

HWY_INLINE vec all(float value) { return hn::Set(tag(), value); }
HWY_INLINE vec zero() { return hn::Zero(tag()); }
HWY_INLINE vec load(const float* at) { return hn::LoadU(tag(), at); }
HWY_INLINE void store(vec value, float* at) { hn::StoreU(value, tag(), at); }
HWY_INLINE void add_to(float* at, vec value) { store(load(at) + value, at); }
HWY_INLINE float sum(vec value) { return hn::GetLane(hn::SumOfLanes(tag(), value)); }
HWY_INLINE float largest(vec value) { return hn::GetLane(hn::MaxOfLanes(tag(), value)); }

//! The sums of four vectors at once, for little more than the price of one.
HWY_INLINE std::array<float, 4> sum_each(vec a, vec b, vec c, vec d)
{
#if HWY_TARGET == HWY_SCALAR
    return { sum(a), sum(b), sum(c), sum(d) };
#else
    const auto fold = [](vec x, vec y) HWY_ATTR {
        return hn::InterleaveLower(tag(), x, y) + hn::InterleaveUpper(tag(), x, y);
    };
    alignas(64) float blocks[row_block];
    hn::Store(fold(fold(a, c), fold(b, d)), tag(), blocks);
    const hn::FixedTag<float, 4> four;
    auto total = hn::Load(four, blocks);
    for (int block = 4; block < lanes; block += 4)
        total = total + hn::Load(four, blocks + block);
    std::array<float, 4> out;
    hn::StoreU(total, four, out.data());
    return out;
#endif
}

HWY_INLINE vec inverse_or_zero(vec value)
{
    return hn::IfThenElseZero(value > all(1e-30f), all(1) / value);
}

//! first, first + 1, first + 2...
HWY_INLINE vec ramp(float first)
{
    alignas(64) static constexpr float steps[row_block] = { 0, 1, 2,  3,  4,  5,  6,  7,
                                                            8, 9, 10, 11, 12, 13, 14, 15 };
    return load(steps) + all(first);
}

struct cvec {
    vec re, im;
};

HWY_INLINE cvec all(std::complex<float> value) { return { all(value.real()), all(value.imag()) }; }
HWY_INLINE cvec czero() { return { zero(), zero() }; }
HWY_INLINE cvec load(const float* at, int width) { return { load(at), load(at + width) }; }
HWY_INLINE void store(cvec value, float* at, int width)
{
    store(value.re, at);
    store(value.im, at + width);
}
HWY_INLINE cvec load(const std::complex<float>* at)
{
    cvec value;
    hn::LoadInterleaved2(tag(), reinterpret_cast<const float*>(at), value.re, value.im);
    return value;
}
HWY_INLINE void store(cvec value, std::complex<float>* at)
{
    hn::StoreInterleaved2(value.re, value.im, tag(), reinterpret_cast<float*>(at));
}

//! Loads from a complex row. A copy of its address stays in a register across stores.
struct reader {
    explicit reader(const complex_row& row) : values(row.data()), width(row.width()) {}
    reader(const complex_matrix& rows, int row) : values(rows.row(row)), width(rows.width()) {}
    HWY_INLINE cvec operator()(int index) const { return load(values + index, width); }

    const float* values;
    int width;
};

struct writer {
    explicit writer(complex_row& row) : values(row.data()), width(row.width()) {}
    writer(complex_matrix& rows, int row) : values(rows.row(row)), width(rows.width()) {}
    HWY_INLINE cvec operator()(int index) const { return load(values + index, width); }
    HWY_INLINE void operator()(int index, cvec value) const { store(value, values + index, width); }

    float* values;
    int width;
};

HWY_INLINE std::complex<float> sum(cvec value) { return { sum(value.re), sum(value.im) }; }

HWY_INLINE cvec operator+(cvec a, cvec b) { return { a.re + b.re, a.im + b.im }; }
HWY_INLINE cvec operator-(cvec a, cvec b) { return { a.re - b.re, a.im - b.im }; }
HWY_INLINE cvec scaled(cvec a, vec by) { return { a.re * by, a.im * by }; }
HWY_INLINE vec norm(cvec a) { return hn::MulAdd(a.re, a.re, a.im * a.im); }
HWY_INLINE cvec times(cvec a, cvec b)
{
    return { hn::NegMulAdd(a.im, b.im, a.re * b.re), hn::MulAdd(a.im, b.re, a.re * b.im) };
}
//! conj(a) b
HWY_INLINE cvec conj_times(cvec a, cvec b)
{
    return { hn::MulAdd(a.im, b.im, a.re * b.re), hn::NegMulAdd(a.im, b.re, a.re * b.im) };
}
//! total + a b
HWY_INLINE cvec plus_times(cvec total, cvec a, cvec b)
{
    return { hn::NegMulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, total.re)),
             hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, total.im)) };
}
//! total - a b
HWY_INLINE cvec minus_times(cvec total, cvec a, cvec b)
{
    return { hn::MulAdd(a.im, b.im, hn::NegMulAdd(a.re, b.re, total.re)),
             hn::NegMulAdd(a.im, b.re, hn::NegMulAdd(a.re, b.im, total.im)) };
}
HWY_INLINE cvec choose(hn::Mask<tag> takes_first, cvec first, cvec second)
{
    return { hn::IfThenElse(takes_first, first.re, second.re),
             hn::IfThenElse(takes_first, first.im, second.im) };
}
//! total + a b
HWY_INLINE cvec plus_scaled(cvec total, cvec a, vec b)
{
    return { hn::MulAdd(a.re, b, total.re), hn::MulAdd(a.im, b, total.im) };
}

//! exp(2j pi turns), to about 2e-7: Taylor series at half the angle, then squared.
HWY_INLINE cvec unit(vec turns)
{
    const vec x = (turns - hn::Round(turns)) * all(3.14159265359f);
    const vec xx = x * x;
    vec sine = all(-1.0f / 39916800), cosine = all(1.0f / 479001600);
    for (const float term : { 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1.0f })
        sine = hn::MulAdd(sine, xx, all(term));
    for (const float term : { -1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1.0f })
        cosine = hn::MulAdd(cosine, xx, all(term));
    sine = sine * x;
    return { hn::NegMulAdd(sine, sine, cosine * cosine), (sine + sine) * cosine };
}

//! 2^x for x up to about 100, to about 1e-4. It stops at 2^-40, far above the denormals.
HWY_INLINE vec exp2(vec x)
{
    x = hn::Max(x, all(-40));
    const vec whole = hn::Round(x), part = x - whole;
    vec value = all(0.05517f);
    for (const float term : { 0.24261f, 0.69326f, 0.99993f })
        value = hn::MulAdd(value, part, all(term));
    const hn::RebindToSigned<tag> integers;
    const auto exponent = hn::ShiftLeft<23>(hn::ConvertTo(integers, whole));
    return hn::BitCast(tag(), hn::BitCast(integers, value) + exponent);
}

//! Gives exp(2j pi (start + step i)) for i = 0, 1, 2..., a vector at a time.
class oscillator
{
public:
    HWY_INLINE oscillator(double start, double step)
        : oscillator(start, step, step == 0 ? cvec{ all(1), zero() } : unit(all(advance_of(step))))
    {
    }
    //! \p advance is the turn from one vector to the next.
    HWY_INLINE oscillator(double start, double step, cvec advance)
        : d_start(start), d_step(step), d_offsets(ramp(0) * all(fraction(step))),
          d_advance(advance), d_two_advances(times(advance, advance)), d_value(czero()),
          d_next(czero())
    {
    }

    static HWY_INLINE float advance_of(double step) { return fraction(step * lanes); }

    //! Call with \p index = 0, lanes, 2 lanes...
    HWY_INLINE cvec at(int index)
    {
        // Repeated products drift, so the phase is taken afresh now and then.
        if (index % (16 * lanes) == 0) {
            d_value = unit(d_offsets + all(fraction(d_start + d_step * index)));
            d_next = times(d_value, d_advance);
        } else {
            // Each product has two steps' time to finish.
            const cvec after_next = times(d_value, d_two_advances);
            d_value = d_next;
            d_next = after_next;
        }
        return d_value;
    }

private:
    static HWY_INLINE float fraction(double turns)
    {
        constexpr double rounder = 6755399441055744.0; // Adding 1.5 * 2^52 drops the fraction.
        return static_cast<float>(turns - ((turns + rounder) - rounder));
    }

    double d_start, d_step;
    vec d_offsets;
    cvec d_advance, d_two_advances, d_value, d_next;
};

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
