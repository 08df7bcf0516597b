// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/spectra.h"

#include <volk/volk.h>

#include <cmath>

namespace gr::sparsechan::ofdm {

using kernels::row_math;

spectra::spectra(int fft_len)
    : d_fft_len(fft_len), d_forward(fft_len), d_inverse(fft_len), d_rotation(fft_len),
      d_time_from_middle(fft_len)
{
    for (int n = 0; n < fft_len; ++n)
        d_time_from_middle[n] = static_cast<float>((n - (fft_len - 1) / 2.0) / fft_len);
}

frame_status spectra::load(const frame_view& frame, const band& carriers, bool uses_dc)
{
    // Beyond these, the level could not be scaled away, or put back into the estimate.
    constexpr float faintest = 1e-35f, loudest = 1e35f;
    const float peak = row_math().peak(reinterpret_cast<const float*>(frame.symbols),
                                       2 * static_cast<std::size_t>(frame.n_symbols) * d_fft_len);
    if (peak > loudest)
        return frame_status::not_finite;
    if (peak < faintest)
        return frame_status::silent;

    d_input = frame.symbols;
    d_time_domain = frame.time_domain;
    d_band = carriers;
    d_scale = std::ldexp(1.0f, -std::ilogb(peak));
    remove_dc_spur(frame.n_symbols, uses_dc);
    d_cells.resize(frame.n_symbols, 2 * d_band.width());
    d_is_tuned.resize(frame.n_symbols);
    tune(0);
    return frame_status::ok;
}

/*!
 * A receiver's own DC sits in one bin only until the symbols are tuned, so it goes first. A spur no
 * stronger than the carriers could be signal, and does little harm.
 */
void spectra::remove_dc_spur(int n_symbols, bool uses_dc)
{
    const auto length = static_cast<unsigned>(d_fft_len);
    const auto dc_of = [&](int symbol) {
        gr_complex sum;
        if (!d_time_domain)
            return std::complex<double>(input(symbol)[length / 2]);
        volk_32fc_accumulator_s32fc(&sum, input(symbol), length);
        return std::complex<double>(sum);
    };
    std::complex<double> mean = 0;
    double power = 0;
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        const std::complex<double> cell = dc_of(symbol);
        mean += cell;
        power += std::norm(cell);
    }
    mean /= n_symbols;
    const double spur = std::norm(mean), variance = power / n_symbols - spur;
    if (spur * d_scale * d_scale < 0.05 || spur * (n_symbols - 1) < 9 * variance)
        return;

    double energy = 0;
    for (const gr_complex* value = input(0); value != input(1); ++value)
        energy += std::norm(std::complex<double>(*value));
    const double carrier_power = (energy * (d_time_domain ? d_fft_len : 1) - spur) / d_band.count;
    if (spur < carrier_power * (uses_dc || n_symbols < 4 ? 20 : 1))
        return;
    d_without_spur.assign(input(0), input(n_symbols));
    const gr_complex offset(d_time_domain ? mean / static_cast<double>(d_fft_len) : mean);
    for (std::size_t at = d_time_domain ? 0 : length / 2; at < d_without_spur.size();
         at += d_time_domain ? 1 : length)
        d_without_spur[at] -= offset;
    d_input = d_without_spur.data();
}

void spectra::tune(double cfo)
{
    d_tuning = cfo;
    d_has_rotation = false;
    std::fill(d_is_tuned.begin(), d_is_tuned.end(), false);
}

void spectra::make_cells(int symbol)
{
    d_is_tuned[symbol] = true;
    if (!d_time_domain && d_tuning == std::floor(d_tuning)) {
        const double turns = d_tuning * (d_fft_len - 1) / (2.0 * d_fft_len);
        const gr_complex factor =
            turns == 0 ? d_scale : gr_complex(std::polar<double>(d_scale, two_pi * turns));
        read_bins(input(symbol), d_band.first + static_cast<int>(d_tuning), d_band.count, factor,
                  d_cells[symbol]);
        return;
    }
    tune_samples(symbol);
    d_forward.execute();
    read_bins(d_forward.get_outbuf(), d_band.first, d_band.count, 1, d_cells[symbol]);
}

const float* spectra::leakage(int symbol)
{
    tune_samples(symbol);
    gr_complex* samples = d_forward.get_inbuf();
    volk_32fc_32f_multiply_32fc(samples, samples, d_time_from_middle.data(), d_fft_len);
    d_forward.execute();
    d_leakage.resize(1, 2 * d_band.width());
    read_bins(d_forward.get_outbuf(), d_band.first, d_band.count, 1, d_leakage[0]);
    return d_leakage[0];
}

void spectra::tune_samples(int symbol)
{
    if (!d_has_rotation) {
        // Samples are also moved up by half the FFT, which puts DC in the middle. The inverse
        // FFT of cells is already so, but is too large by the FFT's length.
        const int lift = d_time_domain ? d_fft_len / 2 : 0;
        const float gain = d_time_domain ? d_scale : 1 / static_cast<float>(d_fft_len);
        const int width = kernels::padded(d_fft_len);
        d_tone.assign(1, 2 * width, 0);
        row_math().add_tone(
            gain, { d_tuning * (d_fft_len - 1) / (2.0 * d_fft_len), (lift - d_tuning) / d_fft_len },
            width, d_tone[0]);
        row_math().join(d_tone[0], d_fft_len, width, d_rotation.data());
        d_has_rotation = true;
    }
    const gr_complex* samples = input(symbol);
    if (!d_time_domain) {
        row_math().scale(samples, d_scale, d_fft_len, d_inverse.get_inbuf());
        d_inverse.execute();
        samples = d_inverse.get_outbuf();
    }
    volk_32fc_x2_multiply_32fc(d_forward.get_inbuf(), samples, d_rotation.data(), d_fft_len);
}

void spectra::read_untuned(int symbol, int first, int width, float* out)
{
    if (!d_time_domain) {
        read_bins(input(symbol), first, width, d_scale, out);
        return;
    }
    row_math().scale(input(symbol), d_scale, d_fft_len, d_forward.get_inbuf());
    d_forward.execute();
    read_bins(d_forward.get_outbuf(), first - d_fft_len / 2, width, 1, out);
}

void spectra::read_bins(const gr_complex* bins, int first, int count, gr_complex factor, float* out)
{
    const gr_complex* run = nullptr;
    if (first >= 0 && first + count <= d_fft_len) {
        run = bins + first;
    } else {
        d_wrapped.resize(count);
        int from = (first % d_fft_len + d_fft_len) % d_fft_len;
        for (int done = 0; done < count; from = 0) {
            const int length = std::min(count - done, d_fft_len - from);
            std::copy_n(bins + from, length, d_wrapped.begin() + done);
            done += length;
        }
        run = d_wrapped.data();
    }
    row_math().split(run, factor, count, kernels::padded(count), out);
}

} // namespace gr::sparsechan::ofdm
