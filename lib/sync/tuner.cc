// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/tuner.h"

#include "em/require.h"
#include "grid/used_bins.h"

#include <gnuradio/blocks/rotator.h>
#include <gnuradio/math.h>
#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! Input is taken in blocks at fixed positions, so that rounding does not depend on the caller.
constexpr std::size_t block_len = 256;
//! Rates this close are one rate, written with fewer digits: no crystal is as good.
constexpr double same_rate = 1e-7;
//! As a share of the cutoff. It bounds the filter's length for a format with no guard band.
constexpr double least_transition = 0.04;

//! GNU Radio's rotator drifts in single precision, so each call starts from the exact phase.
void shift(gr_complex* samples, std::size_t count, double cycles_per_sample, std::int64_t position)
{
    const auto phasor = [](long double cycles) {
        return gr_complex(
            std::polar(1.0, 2 * GR_M_PI * static_cast<double>(cycles - std::llrint(cycles))));
    };
    blocks::rotator rotator;
    rotator.set_phase(phasor(static_cast<long double>(position) * cycles_per_sample));
    rotator.set_phase_incr(phasor(cycles_per_sample));
    rotator.rotateN(samples, samples, static_cast<int>(count));
}

} // namespace

occupied_band occupied_band::of(const frame_format& format)
{
    const std::vector<int> bins = bins_in_use(format);
    if (bins.empty()) // Tags will tell where the pilots are.
        return { -0.5, 0.5 };
    const int dc = format.bin(0), fft_len = format.fft_len();
    return { (bins.front() - dc - 0.5) / fft_len, (bins.back() - dc + 0.5) / fft_len };
}

void tuner::check(const tuning& wanted)
{
    require(std::isfinite(wanted.freq_offset), "freq_offset", "must be finite, not ",
            wanted.freq_offset);
    const double bandwidth = wanted.bandwidth.value_or(1);
    require(std::isfinite(bandwidth) && bandwidth > 0, "bandwidth",
            "must be positive and finite, not ", bandwidth);
}

tuner::tuner(const tuning& wanted, double samp_rate, occupied_band band)
{
    check(wanted);
    if (wanted.freq_offset == 0 && !wanted.bandwidth)
        return;
    require(samp_rate > 0, "samp_rate",
            "is needed with freq_offset or bandwidth, as an argument or an rx_rate tag");
    require(std::abs(wanted.freq_offset) <= samp_rate / 2, "freq_offset", wanted.freq_offset,
            " Hz is outside an input that reaches ", samp_rate / 2, " Hz each way from its centre");
    double own_rate = wanted.bandwidth.value_or(samp_rate);
    if (std::abs(own_rate / samp_rate - 1) < same_rate)
        own_rate = samp_rate;
    const bool has_image = wanted.real_valued && wanted.freq_offset != 0;
    if (own_rate == samp_rate && !has_image) {
        d_input_shift = -wanted.freq_offset / samp_rate;
        return;
    }

    const double width = band.width() * own_rate;
    const double centre = wanted.freq_offset + band.middle() * own_rate;
    require(width <= samp_rate, "samp_rate", samp_rate,
            " is too low for a signal whose carriers span ", width, " Hz");
    require(samp_rate <= width * limits::max_decimation, "bandwidth", "the carriers span ", width,
            " Hz, which is less than 1/", limits::max_decimation, " of samp_rate: decimate first");

    // The cutoff is the nearest frequency about which something folds onto the signal.
    double cutoff = std::min(own_rate, samp_rate) / 2;
    if (has_image) {
        cutoff = std::min({ cutoff, std::abs(centre), samp_rate / 2 - std::abs(centre) });
        require(cutoff >= width / 2, "freq_offset", "puts the carriers from ", centre - width / 2,
                " to ", centre + width / 2, " Hz, but a real-valued input reaches from 0 to ",
                samp_rate / 2);
    }
    const double transition = std::max(cutoff - width / 2, least_transition * cutoff);
    // The image takes half of a real signal's amplitude with it.
    d_resampler.emplace(samp_rate, own_rate, cutoff, transition, has_image ? 2 : 1);
    d_input_shift = -centre / samp_rate;
    d_output_shift = band.middle();
}

void tuner::restart()
{
    d_n_inputs = d_n_outputs = 0;
    d_block.clear();
    if (d_resampler)
        d_resampler->restart();
}

tuner::samples tuner::process(const gr_complex* input, std::size_t count)
{
    if (d_input_shift == 0 && !d_resampler)
        return { input, count };
    d_output.clear();
    for (const gr_complex* end = input + count; input != end;) {
        const auto taken = std::min<std::size_t>(end - input, block_len - d_block.size());
        d_block.insert(d_block.end(), input, input + taken);
        input += taken;
        if (d_block.size() == block_len)
            process_block(/*is_last=*/false);
    }
    return { d_output.data(), d_output.size() };
}

tuner::samples tuner::finish()
{
    d_output.clear();
    process_block(/*is_last=*/true);
    return { d_output.data(), d_output.size() };
}

void tuner::process_block(bool is_last)
{
    if (d_input_shift != 0)
        shift(d_block.data(), d_block.size(), d_input_shift, d_n_inputs);
    d_n_inputs += static_cast<std::int64_t>(d_block.size());

    const std::size_t first = d_output.size();
    if (d_resampler)
        d_resampler->process(d_block.data(), d_block.size(), is_last, d_output);
    else
        d_output.insert(d_output.end(), d_block.begin(), d_block.end());
    d_block.clear();

    const std::size_t count = d_output.size() - first;
    if (d_output_shift != 0)
        shift(d_output.data() + first, count, d_output_shift, d_n_outputs);
    d_n_outputs += static_cast<std::int64_t>(count);
}

} // namespace gr::sparsechan
