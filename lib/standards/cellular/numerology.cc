// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/cellular/numerology.h"

#include "kernels/rows.h"

namespace gr::sparsechan::cellular {

std::optional<double> stream_tuning::radio_freq() const
{
    return center_freq ? std::optional(*center_freq + freq_offset) : std::nullopt;
}

std::pair<double, double> stream_tuning::held(double share) const
{
    return { -share * input_rate / 2 - freq_offset, share * input_rate / 2 - freq_offset };
}

numerology::numerology(double samp_rate, double spacing)
    : d_samp_rate(samp_rate), d_spacing(spacing),
      d_fft_len(2 * static_cast<int>(std::lround(samp_rate / spacing / 2)))
{
}

symbol_shape numerology::shape(double prefix, int n_bins) const
{
    return { d_fft_len, static_cast<int>(prefix * d_fft_len), n_bins };
}

signal_place numerology::place(double start, double cfo_hz, double clock_error) const
{
    return { start, cfo_hz / d_samp_rate,
             (1 + clock_error) * d_fft_len / samples_per_symbol() - 1 };
}

double numerology::clock_error(const signal_place& place) const
{
    return (1 + place.sfo) * samples_per_symbol() / d_fft_len - 1;
}

void numerology::finish(signal_place place,
                        double nominal_hz,
                        int n_bins,
                        frame_reading& reading) const
{
    place.cfo = (cfo_hz(place) - nominal_hz) / d_spacing / d_fft_len;
    place.sfo = clock_error(place);
    add_clocks(place, shape(0, n_bins), reading.estimate);
    reading.decimation = samples_per_symbol() / n_bins;
}

gr_complex turn_at(const channel_estimate& estimate, double time)
{
    return gr_complex(std::polar(1.0, two_pi * estimate.cfo * (time + 0.5)));
}

} // namespace gr::sparsechan::cellular
