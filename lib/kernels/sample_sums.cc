// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/sample_sums.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sample_sums.cc"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {

static_assert(2 * chunk_step % lanes == 0, "a chunk's parts fill whole vectors");

HWY_INLINE const float* parts(const gr_complex* values)
{
    return reinterpret_cast<const float*>(values);
}

//! Of the samples less the first, which is exact for DC: sets \p total, and returns the largest
//! real or imaginary part.
float sum_and_peak(const gr_complex* samples, int n_samples, gr_complex* total)
{
    cvec sums = czero();
    vec peaks = zero();
    int at = 0;
    for (; at + lanes <= n_samples; at += lanes) {
        const cvec value = load(samples + at) - all(samples[0]);
        sums = sums + value;
        peaks = hn::Max(peaks, hn::Max(hn::Abs(value.re), hn::Abs(value.im)));
    }
    *total = sum(sums);
    float peak = largest(peaks);
    for (; at < n_samples; ++at) {
        const gr_complex value = samples[at] - samples[0];
        *total += value;
        peak = std::max({ peak, std::abs(value.real()), std::abs(value.imag()) });
    }
    return peak;
}

//! Of (values - mean) * scale, which also goes to \p out unless that is null.
power_sums
shift_and_scale(const gr_complex* values, int count, gr_complex mean, float scale, gr_complex* out)
{
    vec sums = zero(), peaks = zero();
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        const cvec value = scaled(load(values + at) - all(mean), all(scale));
        if (out != nullptr)
            store(value, out + at);
        sums = sums + norm(value);
        peaks = hn::Max(peaks, norm(value));
    }
    power_sums found = { sum(sums), largest(peaks) };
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
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        const cvec value = load(values + at);
        store(choose(norm(value) > all(limit), czero(), value), values + at);
    }
    for (; at < count; ++at)
        values[at] = std::norm(values[at]) > limit ? 0 : values[at];
}

void energies(const gr_complex* values, int chunk_len, int n_chunks, float* out)
{
    const auto of_chunk = [&](int chunk) HWY_ATTR {
        const float* own = parts(values + std::ptrdiff_t{ chunk } * chunk_len);
        vec total = zero();
        for (int at = 0; at < 2 * chunk_len; at += lanes)
            total = hn::MulAdd(load(own + at), load(own + at), total);
        return total;
    };
    int chunk = 0;
    for (; chunk + 4 <= n_chunks; chunk += 4) {
        const auto sums = sum_each(of_chunk(chunk), of_chunk(chunk + 1), of_chunk(chunk + 2),
                                   of_chunk(chunk + 3));
        std::copy(sums.begin(), sums.end(), out + chunk);
    }
    for (; chunk < n_chunks; ++chunk)
        out[chunk] = sum(of_chunk(chunk));
}

void lag_products(const gr_complex* values, int lag, int count, float scale, gr_complex* sums)
{
    int at = 0;
    for (; at + lanes <= count; at += lanes) {
        const cvec early = scaled(load(values + at), all(scale));
        const cvec late = scaled(load(values + at + lag), all(scale));
        store(load(sums + at) + conj_times(early, late), sums + at);
    }
    for (; at < count; ++at)
        sums[at] += (scale * values[at + lag]) * std::conj(scale * values[at]);
}

void multiples(const gr_complex* values, gr_complex factor, int count, gr_complex* sums)
{
    int at = 0;
    for (; at + lanes <= count; at += lanes)
        store(plus_times(load(sums + at), load(values + at), all(factor)), sums + at);
    for (; at < count; ++at)
        sums[at] += factor * values[at];
}

//! The parts of j times the samples, from part \p at on. It needs no shuffle across a vector.
HWY_INLINE vec load_times_j(const gr_complex* samples, int at)
{
#if HWY_TARGET == HWY_SCALAR
    return all(at % 2 == 0 ? -samples[at / 2].imag() : samples[at / 2].real());
#else
    return hn::Reverse2(tag(), load(parts(samples) + at)) * hn::OddEven(all(1.0f), all(-1.0f));
#endif
}

void correlations(const gr_complex* values, int lag, int chunk_len, int n_chunks, gr_complex* out)
{
    const auto of_chunk = [&](int chunk) HWY_ATTR {
        const gr_complex* own = values + std::ptrdiff_t{ chunk } * chunk_len;
        cvec total = { zero(), zero() };
        for (int at = 0; at < 2 * chunk_len; at += lanes) {
            const vec late = load(parts(own + lag) + at);
            total.re = hn::MulAdd(late, load(parts(own) + at), total.re);
            total.im = hn::MulAdd(late, load_times_j(own, at), total.im);
        }
        return total;
    };
    for (int chunk = 0; chunk < n_chunks; chunk += 2) {
        const bool is_pair = chunk + 1 < n_chunks;
        const cvec first = of_chunk(chunk), second = is_pair ? of_chunk(chunk + 1) : first;
        const auto sums = sum_each(first.re, first.im, second.re, second.im);
        out[chunk] = { sums[0], sums[1] };
        if (is_pair)
            out[chunk + 1] = { sums[2], sums[3] };
    }
}

//! The largest value that has no more than half of all below it.
float median_by_ranks(const float* values, int count)
{
    const hn::CappedTag<float, chunk_step> d;
    const int width = static_cast<int>(hn::Lanes(d));
    auto best = hn::Set(d, -HUGE_VALF);
    for (int next = 0; next < count; next += width) {
        const auto own = hn::LoadU(d, values + std::min(next, count - width));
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
