// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/demodulator.h"

#include <volk/volk.h>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! The phase that takes \p cfo out of a symbol's samples, about its middle, and moves them up by
//! \p lift carriers.
phase_ramp untuning(double cfo, int lift, int fft_len)
{
    return { cfo * (fft_len - 1) / (2.0 * fft_len), (lift - cfo) / fft_len };
}

//! What cells up to \p reach carriers away give back to a cell, at a \p fraction of a carrier.
list<float> near_taps(double fraction, int reach, int fft_len)
{
    // The exact taps are these plus one small imaginary part, which all of them share.
    const double sine = std::sin(two_pi / 2 * fraction) / fft_len;
    list<float> taps(2 * reach + 1);
    for (int apart = -reach; apart <= reach; ++apart) {
        const double angle = two_pi / 2 * (fraction - apart) / fft_len;
        taps[apart + reach] = static_cast<float>(sine * (1 / angle - angle / 3));
    }
    return taps;
}

} // namespace

demodulator::demodulator(const frame_view& view,
                         const list<antenna_input>& antennas,
                         const band& carriers,
                         fft_plans& plans)
    : d_view(view), d_antennas(antennas), d_band(carriers), d_plans(&plans),
      d_forward(&plans.forward(carriers.fft_len)), d_inverse(&plans.inverse(carriers.fft_len)),
      d_cells(view.n_symbols)
{
}

void demodulator::tune(const tuning& tuned) const
{
    if (tuned.sfo != d_tuning.sfo) {
        d_clock.reset();
        if (tuned.sfo != 0)
            d_clock.emplace(d_band, tuned.sfo, *d_plans);
    }
    d_tuning = tuned;
    d_rotation.clear();
    d_near_taps.clear();
    for (complex_row& row : d_cells)
        if (!row.empty())
            row = {};
}

complex_row
demodulator::shifted_cells(int antenna, int symbol, int shift, int first, int count) const
{
    const float scale = d_antennas[antenna].scale;
    const double turns = untuning(shift, 0, d_band.fft_len).start;
    return row_math().read(input(antenna, symbol), { d_band.fft_len, first + shift, count },
                           shift == 0 ? scale
                                      : gr_complex(std::polar<double>(scale, two_pi * turns)));
}

complex_row demodulator::make_cells(int antenna, int symbol) const
{
    if (!d_view.time_domain && !d_clock) {
        const auto shift = static_cast<int>(std::lround(d_tuning.cfo));
        if (d_tuning.cfo == shift)
            return shifted_cells(antenna, symbol, shift, d_band.first, d_band.count);
        if (const int reach = d_tuning.reach; reach > 0) {
            if (d_near_taps.empty())
                d_near_taps = near_taps(d_tuning.cfo - shift, reach, d_band.fft_len);
            return row_math().filtered(shifted_cells(antenna, symbol, shift, d_band.first - reach,
                                                     d_band.width() + 2 * reach),
                                       d_near_taps, d_band.count);
        }
    }
    tune_samples(antenna, symbol);
    complex_row cells = transform_samples();
    return d_clock && d_tuning.separates ? d_clock->separate(std::move(cells)) : std::move(cells);
}

void demodulator::tune_samples(int antenna, int symbol) const
{
    const int size = d_band.fft_len;
    if (d_rotation.empty()) {
        d_rotation.resize(d_antennas.size() * size);
        for (std::size_t own = 0; own < d_antennas.size(); ++own) {
            // The inverse FFT of cells has DC in the middle already, but is too large by its
            // length.
            complex_row tone = complex_row::zeros(size);
            row_math().add_tone(
                d_view.time_domain ? d_antennas[own].scale : 1 / static_cast<float>(size),
                untuning(d_tuning.cfo, d_view.time_domain ? size / 2 : 0, size), tone);
            row_math().write(tone, whole_symbol(), &d_rotation[own * size]);
        }
    }
    const gr_complex* samples = input(antenna, symbol);
    if (!d_view.time_domain) {
        row_math().scale(samples, d_antennas[antenna].scale, size, d_inverse->get_inbuf());
        d_inverse->execute();
        samples = d_inverse->get_outbuf();
    }
    volk_32fc_x2_multiply_32fc(d_forward->get_inbuf(), samples,
                               &d_rotation[static_cast<std::size_t>(antenna) * size], size);
}

complex_row demodulator::transform_samples() const
{
    if (d_clock)
        return d_clock->cells(row_math().read(d_forward->get_inbuf(), whole_symbol(), 1));
    d_forward->execute();
    return row_math().read(d_forward->get_outbuf(), { d_band.fft_len, d_band.first, d_band.count },
                           1);
}

complex_row demodulator::leakage(int symbol, const tuning& tuned) const
{
    cells(symbol, tuned);
    return stacked(n_antennas(), [&](int antenna) {
        tune_samples(antenna, symbol);
        gr_complex* samples = d_forward->get_inbuf();
        const auto size = static_cast<float>(d_band.fft_len);
        for (int n = 0; n < d_band.fft_len; ++n)
            samples[n] *= (static_cast<float>(n) - (size - 1) / 2) * (1 / size);
        return transform_samples();
    });
}

complex_row demodulator::bins(int symbol, int first, int count, double cfo) const
{
    const int size = d_band.fft_len;
    if (cfo != 0 && !(d_tuning == tuning{ cfo }))
        tune({ cfo });
    return stacked(n_antennas(), [&](int antenna) {
        if (cfo != 0) {
            tune_samples(antenna, symbol);
            d_forward->execute();
            return row_math().read(d_forward->get_outbuf(), { size, first, count }, 1);
        }
        if (!d_view.time_domain)
            return row_math().read(input(antenna, symbol), { size, first, count },
                                   d_antennas[antenna].scale);
        row_math().scale(input(antenna, symbol), d_antennas[antenna].scale, size,
                         d_forward->get_inbuf());
        d_forward->execute();
        return row_math().read(d_forward->get_outbuf(), { size, first - size / 2, count }, 1);
    });
}

complex_row demodulator::samples(int antenna, int symbol) const
{
    const int size = d_band.fft_len;
    complex_row values =
        row_math().read(input(antenna, symbol), whole_symbol(), d_antennas[antenna].scale);
    if (d_view.time_domain)
        return values;
    return transform(*d_inverse, values, { size, -(size / 2), size }, whole_symbol(),
                     1 / static_cast<float>(size));
}

complex_row demodulator::modulate(const complex_row& cells, double cfo) const
{
    const int size = d_band.fft_len;
    const phase_ramp undone = untuning(cfo, 0, size);
    return row_math().turned(transform(*d_inverse, cells,
                                       { size, d_band.first - size / 2, d_band.count },
                                       whole_symbol()),
                             1 / static_cast<float>(size), { -undone.start, -undone.step });
}

} // namespace gr::sparsechan
