// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/clock_transform.h"

#include "estimator/phasor.h"
#include "kernels/conjugate_gradients.h"

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! The share of a symbol's energy that `separate` may leave in the wrong carriers.
constexpr double least_leakage = 1e-10;

//! exp(2j pi (linear n + quadratic n^2)), for \p count values of n from \p first on.
complex_row chirp(int first, int count, double linear, double quadratic)
{
    complex_row made = complex_row::zeros(count);
    std::complex<double> value = unit((linear + quadratic * first) * first);
    std::complex<double> turn = unit(linear + quadratic * (2.0 * first + 1));
    const std::complex<double> bend = unit(2 * quadratic);
    for (int index = 0; index < count; ++index, value *= turn, turn *= bend)
        made.set(index, gr_complex(value));
    return made;
}

//! What a carrier leaves in the one that is each of 1 - count ... count - 1 above it.
complex_row overlaps(const band& carriers, double sfo)
{
    const double size = carriers.fft_len;
    complex_row made = complex_row::zeros(2 * carriers.count - 1);
    made.set(carriers.count - 1, 1);
    for (int apart = 1; apart < carriers.count; ++apart) {
        const double half_angle = two_pi / 2 * apart;
        const auto overlap = gr_complex(unit(apart / (2 * size)) * std::sin(half_angle * sfo) /
                                        (size * std::sin(half_angle * (1 + sfo) / size)));
        made.set(carriers.count - 1 + apart, overlap);
        made.set(carriers.count - 1 - apart, std::conj(overlap));
    }
    return made;
}

} // namespace

convolver::convolver(const complex_row& kernel, int first_lag, int n_lags, fft_plans& plans)
    : d_size(fft_plans::fast_size(n_lags)), d_plans(&plans),
      d_spectrum(spectrum(kernel, first_lag, n_lags))
{
}

complex_row convolver::spectrum(const complex_row& in, int first, int count) const
{
    return transform(d_plans->forward(d_size), in, { d_size, first, count }, { d_size, 0, d_size });
}

complex_row convolver::apply(const complex_row& in, int n_in, int n_out) const
{
    return transform(d_plans->inverse(d_size), row_math().times(spectrum(in, 0, n_in), d_spectrum),
                     { d_size, 0, d_size }, { d_size, 0, n_out }, 1 / static_cast<float>(d_size));
}

// Bluestein's identity: u n = (u^2 + n^2 - (u - n)^2) / 2, for carrier u and sample n.
clock_transform::clock_transform(const band& carriers, double sfo, fft_plans& plans)
    : d_band(carriers),
      d_before(chirp(0,
                     carriers.fft_len,
                     static_cast<double>(carriers.origin() - carriers.first) / carriers.fft_len,
                     -(1 + sfo) / (2 * carriers.fft_len))),
      d_after(chirp(carriers.origin(),
                    carriers.count,
                    sfo * (carriers.fft_len - 1) / (2 * carriers.fft_len),
                    -(1 + sfo) / (2 * carriers.fft_len))),
      d_chirp(chirp(carriers.origin() + 1 - carriers.fft_len,
                    carriers.fft_len + carriers.count - 1,
                    0,
                    (1 + sfo) / (2 * carriers.fft_len)),
              1 - carriers.fft_len,
              carriers.fft_len + carriers.count - 1,
              plans),
      d_sfo(sfo), d_plans(&plans)
{
}

complex_row clock_transform::cells(const complex_row& samples) const
{
    return row_math().times(
        d_chirp.apply(row_math().times(samples, d_before), d_band.fft_len, d_band.count), d_after);
}

complex_row clock_transform::separate(complex_row cells) const
{
    if (!d_overlap)
        d_overlap.emplace(overlaps(d_band, d_sfo), 1 - d_band.count, 2 * d_band.count - 1,
                          *d_plans);
    const double enough = least_leakage * row_math().inner(cells, cells).real();
    return kernels::conjugate_gradients(
        std::move(cells),
        [&](const complex_row& x) { return d_overlap->apply(x, d_band.count, d_band.count); },
        [](const complex_row& x) { return x; }, enough);
}

} // namespace gr::sparsechan
