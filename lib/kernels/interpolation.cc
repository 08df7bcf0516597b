// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/interpolation.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/interpolation.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

//! Runs of \p MostFloats / 2 outputs take the filter of their middle.
template <std::size_t MostFloats>
void filter_runs(const float* filters,
                 int n_fractions,
                 const float* in,
                 double first,
                 double step,
                 int count,
                 float* out)
{
    constexpr std::ptrdiff_t n_taps = std::ptrdiff_t{ 2 } * interpolation_reach;
    const hn::CappedTag<float, MostFloats> d;
    const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(d));
    const std::ptrdiff_t run = std::max<std::ptrdiff_t>(lanes / 2, 1);
    const double middle = first + (step - 1) * static_cast<double>(run - 1) / 2;
    for (std::ptrdiff_t at = 0; at < std::ptrdiff_t{ 2 } * count; at += lanes) {
        const std::ptrdiff_t output = at / 2;
        const auto steps = static_cast<std::size_t>(
            (middle + step * static_cast<double>(output) + interpolation_reach) * n_fractions);
        const float* taps = filters + steps % n_fractions * n_taps;
        const float* samples =
            in + 2 * (static_cast<std::ptrdiff_t>(steps / n_fractions) + 1 - n_taps) + at % 2;
        auto even = hn::Zero(d), odd = even;
        for (std::ptrdiff_t tap = 0; tap < n_taps; tap += 2) {
            even = hn::MulAdd(hn::LoadU(d, samples + 2 * tap), hn::Set(d, taps[tap]), even);
            odd = hn::MulAdd(hn::LoadU(d, samples + 2 * tap + 2), hn::Set(d, taps[tap + 1]), odd);
        }
        if (const std::ptrdiff_t left = std::ptrdiff_t{ 2 } * count - at; left < lanes) {
            float last[MostFloats];
            hn::StoreU(hn::Add(even, odd), d, last);
            std::copy_n(last, left, out + at);
        } else {
            hn::StoreU(hn::Add(even, odd), d, out + at);
        }
    }
}

void filter_at_fractions(const float* filters,
                         int n_fractions,
                         const float* in,
                         double first,
                         double step,
                         int count,
                         float* out)
{
    // Up to these stretches, runs of eight, four and two are in time to about -60 dB.
    const double stretch = std::abs(step - 1);
    const auto filter = stretch < 250e-6    ? filter_runs<16>
                        : stretch < 620e-6  ? filter_runs<8>
                        : stretch < 1250e-6 ? filter_runs<4>
                                            : filter_runs<2>;
    filter(filters, n_fractions, in, first, step, count, out);
}

void filter_by_phase(const filter_bank& bank,
                     const float* in,
                     double first,
                     double step,
                     int count,
                     std::complex<float>* out)
{
    const hn::CappedTag<float, filter_bank::taps_multiple> d;
    const auto n_taps = static_cast<std::size_t>(bank.n_taps);
    const auto n_phases = static_cast<std::uint32_t>(bank.n_phases);
    for (int output = 0; output < count; ++output) {
        const auto steps = static_cast<std::uint32_t>(first + step * output);
        const float* samples = in + std::size_t{ 2 } * (steps / n_phases);
        const float* taps = bank.taps + steps % n_phases * n_taps;
        auto real = hn::Zero(d), imag = real;
        for (std::size_t tap = 0; tap < n_taps; tap += hn::Lanes(d)) {
            auto reals = hn::Zero(d), imags = reals;
            hn::LoadInterleaved2(d, samples + 2 * tap, reals, imags);
            const auto weights = hn::LoadU(d, taps + tap);
            real = hn::MulAdd(reals, weights, real);
            imag = hn::MulAdd(imags, weights, imag);
        }
        out[output] = { hn::GetLane(hn::SumOfLanes(d, real)),
                        hn::GetLane(hn::SumOfLanes(d, imag)) };
    }
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {
namespace {

//! Rounding to these is an error of -67 dB.
constexpr int n_fractions = 1024;
constexpr double kaiser_beta = 6;

//! A windowed sinc for the middle of each fraction.
std::vector<float> make_filters()
{
    const double peak = std::cyl_bessel_i(0, kaiser_beta);
    std::vector<float> taps;
    for (int fraction = 0; fraction < n_fractions; ++fraction) {
        for (int tap = 1 - interpolation_reach; tap <= interpolation_reach; ++tap) {
            const double time = tap - (fraction + 0.5) / n_fractions,
                         share = time / interpolation_reach;
            const double window =
                std::cyl_bessel_i(0, kaiser_beta * std::sqrt(1 - share * share)) / peak;
            taps.push_back(static_cast<float>(window * std::sin(M_PI * time) / (M_PI * time)));
        }
    }
    return taps;
}

} // namespace

HWY_EXPORT(filter_at_fractions);
HWY_EXPORT(filter_by_phase);

void apply_filters(const filter_bank& bank,
                   const std::complex<float>* in,
                   double first,
                   double step,
                   int count,
                   std::complex<float>* out)
{
    HWY_DYNAMIC_DISPATCH(filter_by_phase)
    (bank, reinterpret_cast<const float*>(in), first, step, count, out);
}

void interpolate(
    const std::complex<float>* in, double first, double step, int count, std::complex<float>* out)
{
    static const std::vector<float> filters = make_filters();
    HWY_DYNAMIC_DISPATCH(filter_at_fractions)
    (filters.data(), n_fractions, reinterpret_cast<const float*>(in), first, step, count,
     reinterpret_cast<float*>(out));
}

} // namespace gr::sparsechan::kernels
#endif
