// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/cellular/cellular_standard.h"

#include "em/require.h"

#include <cmath>

namespace gr::sparsechan::cellular {
namespace {

//! In Hz, of all antennas together. A search holds 80 ms of the input, which is then 320 MB.
constexpr double highest_rate = 500e6;
//! In Hz: above every band of these standards.
constexpr double highest_freq = 100e9;
//! One may be dead or in a fade. More would make noise dear.
constexpr int antennas_per_search = 2;

} // namespace

cellular_standard::cellular_standard(double input_rate,
                                     std::optional<double> center_freq,
                                     double least_rate,
                                     double least_width)
    : d_given_freq(center_freq), d_tuning{ std::max(input_rate, least_rate), input_rate, 0,
                                           center_freq },
      d_band{ -least_width / 2 / d_tuning.samp_rate, least_width / 2 / d_tuning.samp_rate }
{
    require(input_rate >= least_width && input_rate <= highest_rate, "samp_rate", "must be from ",
            least_width, ", which a cell's broadcast channel spans, to ", highest_rate, ", not ",
            input_rate);
    const double given = center_freq.value_or(highest_freq);
    require(given > 0 && given <= highest_freq, "center_freq", "must be above 0 and at most ",
            highest_freq, " Hz, not ", given);
}

void cellular_standard::set_input(double freq_offset, std::optional<double> center_freq)
{
    d_tuning.freq_offset = freq_offset;
    d_tuning.center_freq = d_given_freq;
    if (!d_given_freq && center_freq > 0 && center_freq <= highest_freq)
        d_tuning.center_freq = center_freq;
    d_next_antenna = 0;
}

std::int64_t cellular_standard::samples_in(double seconds) const
{
    return std::llround(seconds * d_tuning.samp_rate);
}

std::vector<stream_span> cellular_standard::antennas_to_search(const stream_span& stream)
{
    std::vector<stream_span> spans;
    for (int count = 0; count < std::min(antennas_per_search, stream.n_antennas()); ++count) {
        spans.push_back({ stream.begin, stream.end, { stream.antennas[d_next_antenna] } });
        d_next_antenna = (d_next_antenna + 1) % stream.n_antennas();
    }
    return spans;
}

void cellular_standard::check_options(const frame_format& longest, options opt) const
{
    require(opt.antennas.size() * stream_rate() <= highest_rate, "samp_rate", "times the ",
            opt.antennas.size(), " antennas must be at most ", highest_rate, ": decimate first");
    // The shape of a calibration is the cell's, which is not known yet.
    opt.calibration.clear();
    frame_estimator(longest, opt);
}

} // namespace gr::sparsechan::cellular
