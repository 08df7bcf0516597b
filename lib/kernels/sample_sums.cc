// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/sample_sums.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sample_sums.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using chunk_floats = hn::CappedTag<float, chunk_step>;

HWY_INLINE const float* parts(const gr_complex* values)
{
    return reinterpret_cast<const float*>(values);
}

//! Of the samples less the first, which is exact for DC: sets \p sum, and returns the largest real
//! or imaginary part.
float sum_and_peak(const gr_complex* samples, int n_samples, gr_complex* sum)
{
    const hn::ScalableTag<float> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    auto real_sum = hn::Zero(d), imag_sum = hn::Zero(d), peaks = hn::Zero(d);
    int at = 0;
    for (; at + lanes <= n_samples; at += lanes) {
        hn::Vec<decltype(d)> real, imag;
        hn::LoadInterleaved2(d, parts(samples + at), real, imag);
        real = hn::Sub(real, hn::Set(d, samples[0].real()));
        imag = hn::Sub(imag, hn::Set(d, samples[0].imag()));
        real_sum = hn::Add(real_sum, real);
        imag_sum = hn::Add(imag_sum, imag);
        peaks = hn::Max(peaks, hn::Max(hn::Abs(real), hn::Abs(imag)));
    }
    *sum = { hn::GetLane(hn::SumOfLanes(d, real_sum)), hn::GetLane(hn::SumOfLanes(d, imag_sum)) };
    float peak = hn::GetLane(hn::MaxOfLanes(d, peaks));
    for (; at < n_samples; ++at) {
        const gr_complex value = samples[at] - samples[0];
        *sum += value;
        peak = std::max({ peak, std::abs(value.real()), std::abs(value.imag()) });
    }
    return peak;
}

//! Of (values - mean) * scale, which also goes to \p out unless that is null.
power_sums
shift_and_scale(const gr_complex* values, int count, gr_complex mean, float scale, gr_complex* out)
{
    const hn::ScalableTag<float> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    const auto factor = hn::Set(d, scale);
    auto sums = hn::Zero(d), peaks = hn::Zero(d);
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        hn::Vec<decltype(d)> real, imag;
        hn::LoadInterleaved2(d, parts(values + at), real, imag);
        real = hn::Mul(hn::Sub(real, hn::Set(d, mean.real())), factor);
        imag = hn::Mul(hn::Sub(imag, hn::Set(d, mean.imag())), factor);
        if (out != nullptr)
            hn::StoreInterleaved2(real, imag, d, reinterpret_cast<float*>(out + at));
        const auto power = hn::MulAdd(real, real, hn::Mul(imag, imag));
        sums = hn::Add(sums, power);
        peaks = hn::Max(peaks, power);
    }
    power_sums found = { hn::GetLane(hn::SumOfLanes(d, sums)),
                         hn::GetLane(hn::MaxOfLanes(d, peaks)) };
    for (; at < count; ++at) {
        const gr_complex value = (values[at] - mean) * scale;
        if (out != nullptr)
            out[at] = value;
        found = { found.energy + std::norm(value), std::max(found.peak, std::norm(value)) };
    }
    return found;
}

void blank(float limit, int count, gr_complex* values)
{
    const hn::ScalableTag<float> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        hn::Vec<decltype(d)> real, imag;
        hn::LoadInterleaved2(d, parts(values + at), real, imag);
        const auto exceeds = hn::Gt(hn::MulAdd(real, real, hn::Mul(imag, imag)), hn::Set(d, limit));
        hn::StoreInterleaved2(hn::IfThenZeroElse(exceeds, real), hn::IfThenZeroElse(exceeds, imag),
                              d, reinterpret_cast<float*>(values + at));
    }
    for (; at < count; ++at)
        values[at] = std::norm(values[at]) > limit ? 0 : values[at];
}

void energies(const gr_complex* values, int chunk_len, int n_chunks, float* out)
{
    const hn::CappedTag<float, 2 * chunk_step> d;
    const float* next = parts(values);
    for (int chunk = 0; chunk < n_chunks; ++chunk) {
        auto sum = hn::Zero(d);
        for (const float* end = next + 2 * chunk_len; next < end; next += hn::Lanes(d))
            sum = hn::MulAdd(hn::LoadU(d, next), hn::LoadU(d, next), sum);
        out[chunk] = hn::GetLane(hn::SumOfLanes(d, sum));
    }
}

void lag_products(const gr_complex* values, int lag, int count, float scale, gr_complex* sums)
{
    const hn::ScalableTag<float> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    const auto load_scaled = [&](const gr_complex* from, auto& real, auto& imag) HWY_ATTR {
        hn::LoadInterleaved2(d, parts(from), real, imag);
        real = hn::Mul(real, hn::Set(d, scale));
        imag = hn::Mul(imag, hn::Set(d, scale));
    };
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        hn::Vec<decltype(d)> early_real, early_imag, late_real, late_imag, real, imag;
        load_scaled(values + at, early_real, early_imag);
        load_scaled(values + at + lag, late_real, late_imag);
        hn::LoadInterleaved2(d, parts(sums + at), real, imag);
        hn::StoreInterleaved2(
            hn::MulAdd(late_real, early_real, hn::MulAdd(late_imag, early_imag, real)),
            hn::MulAdd(late_imag, early_real, hn::NegMulAdd(late_real, early_imag, imag)), d,
            reinterpret_cast<float*>(sums + at));
    }
    for (; at < count; ++at)
        sums[at] += (scale * values[at + lag]) * std::conj(scale * values[at]);
}

void multiples(const gr_complex* values, gr_complex factor, int count, gr_complex* sums)
{
    const hn::ScalableTag<float> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    const auto cosine = hn::Set(d, factor.real()), sine = hn::Set(d, factor.imag());
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        hn::Vec<decltype(d)> real, imag, real_sum, imag_sum;
        hn::LoadInterleaved2(d, parts(values + at), real, imag);
        hn::LoadInterleaved2(d, parts(sums + at), real_sum, imag_sum);
        hn::StoreInterleaved2(hn::MulAdd(real, cosine, hn::NegMulAdd(imag, sine, real_sum)),
                              hn::MulAdd(imag, cosine, hn::MulAdd(real, sine, imag_sum)), d,
                              reinterpret_cast<float*>(sums + at));
    }
    for (; at < count; ++at)
        sums[at] += factor * values[at];
}

void correlations(const gr_complex* values, int lag, int chunk_len, int n_chunks, gr_complex* out)
{
    const chunk_floats d;
    for (int chunk = 0; chunk < n_chunks; ++chunk) {
        auto real = hn::Zero(d), imag = hn::Zero(d);
        for (const gr_complex* end = values + chunk_len; values < end; values += hn::Lanes(d)) {
            hn::Vec<chunk_floats> early_real, early_imag, late_real, late_imag;
            hn::LoadInterleaved2(d, parts(values), early_real, early_imag);
            hn::LoadInterleaved2(d, parts(values + lag), late_real, late_imag);
            real = hn::MulAdd(late_real, early_real, hn::MulAdd(late_imag, early_imag, real));
            imag = hn::MulAdd(late_imag, early_real, hn::NegMulAdd(late_real, early_imag, imag));
        }
        out[chunk] = { hn::GetLane(hn::SumOfLanes(d, real)), hn::GetLane(hn::SumOfLanes(d, imag)) };
    }
}

//! The largest value that has no more than half of all below it.
float median_by_ranks(const float* values, int count)
{
    const hn::CappedTag<float, chunk_step> d;
    const int lanes = static_cast<int>(hn::Lanes(d));
    auto best = hn::Set(d, -HUGE_VALF);
    for (int next = 0; next < count; next += lanes) {
        const auto own = hn::LoadU(d, values + std::min(next, count - lanes));
        auto ranks = hn::Zero(d);
        for (int at = 0; at < count; ++at)
            ranks = hn::Add(ranks,
                            hn::IfThenElseZero(hn::Lt(hn::Set(d, values[at]), own), hn::Set(d, 2)));
        const auto is_low = hn::Le(ranks, hn::Set(d, static_cast<float>(count)));
        best = hn::IfThenElse(hn::And(is_low, hn::Gt(own, best)), own, best);
    }
    return hn::GetLane(hn::MaxOfLanes(d, best));
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(sum_and_peak);
HWY_EXPORT(shift_and_scale);
HWY_EXPORT(blank);
HWY_EXPORT(energies);
HWY_EXPORT(lag_products);
HWY_EXPORT(multiples);
HWY_EXPORT(correlations);
HWY_EXPORT(median_by_ranks);

std::optional<centring> centre(const gr_complex* samples, int n_samples, gr_complex* out)
{
    // Below this no sum of a block's samples overflows.
    constexpr float largest = 1e30f;
    const auto is_usable = [](gr_complex value, float limit) {
        return std::abs(value.real()) <= limit && std::abs(value.imag()) <= limit;
    };

    gr_complex sum;
    float peak = HWY_DYNAMIC_DISPATCH(sum_and_peak)(samples, n_samples, &sum);
    if (!(peak <= largest) || !is_usable(sum, std::numeric_limits<float>::max())) {
        std::replace_copy_if(
            samples, samples + n_samples, out,
            [&](gr_complex sample) { return !is_usable(sample, largest); }, gr_complex{});
        samples = out;
        peak = HWY_DYNAMIC_DISPATCH(sum_and_peak)(samples, n_samples, &sum);
    }
    if (peak < std::numeric_limits<float>::min())
        return std::nullopt;
    const gr_complex mean = samples[0] + sum / static_cast<float>(n_samples);
    return centring{
        mean, peak, HWY_DYNAMIC_DISPATCH(shift_and_scale)(samples, n_samples, mean, 1 / peak, out)
    };
}

float median(float* values, int count)
{
    // Up to here, comparing all pairs takes less than a selection's mispredicted branches.
    constexpr int most_ranked = 64;
    if (count >= chunk_step && count <= most_ranked)
        return HWY_DYNAMIC_DISPATCH(median_by_ranks)(values, count);
    std::nth_element(values, values + count / 2, values + count);
    return values[count / 2];
}

void blank_above(float limit, int count, gr_complex* values)
{
    HWY_DYNAMIC_DISPATCH(blank)(limit, count, values);
}

void fill_turns(double frequency, int count, gr_complex* out)
{
    // Doubling the run keeps the rounding to one product for each binary digit of n.
    out[0] = 1;
    std::complex<double> leap = std::polar(1.0, 2 * M_PI * frequency);
    for (int done = 1; done < count; done *= 2, leap *= leap)
        for (int at = 0; at < std::min(done, count - done); ++at)
            out[done + at] = out[at] * gr_complex(leap);
}

power_sums sum_powers(const gr_complex* values, int count, float scale)
{
    return HWY_DYNAMIC_DISPATCH(shift_and_scale)(values, count, 0, scale, nullptr);
}

void chunk_energies(const gr_complex* values, int chunk_len, int n_chunks, float* out)
{
    HWY_DYNAMIC_DISPATCH(energies)(values, chunk_len, n_chunks, out);
}

void add_lag_products(const gr_complex* values, int lag, int count, float scale, gr_complex* sums)
{
    HWY_DYNAMIC_DISPATCH(lag_products)(values, lag, count, scale, sums);
}

void add_multiple(const gr_complex* values, gr_complex factor, int count, gr_complex* sums)
{
    HWY_DYNAMIC_DISPATCH(multiples)(values, factor, count, sums);
}

void chunk_correlations(
    const gr_complex* values, int lag, int chunk_len, int n_chunks, gr_complex* out)
{
    HWY_DYNAMIC_DISPATCH(correlations)(values, lag, chunk_len, n_chunks, out);
}

} // namespace gr::sparsechan::kernels
#endif
