// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/layout_standard.h"

#include "sync/continuous/pattern_standard.h"

#include <gnuradio/sparsechan/layout_rx.h>

namespace gr::sparsechan {
namespace {

//! 3 m/s under water, with the clocks' own error on top.
constexpr double most_time_scale = 2100e-6;
//! In a second: a boat in a swell gains 0.3 m/s.
constexpr double time_scale_change = 200e-6;
//! A frame's length in seconds, where the rate is not known.
constexpr double usual_duration = 0.5;

class layout_standard : public pattern_standard
{
public:
    //! \p stream_rate is 0 unless the input is real, and its carrier moves with the time scale.
    layout_standard(const frame_format& format,
                    const frame_pattern::settings& settings,
                    const clock_limits& limits,
                    double stream_rate)
        : pattern_standard(format, settings, limits), d_stream_rate(stream_rate)
    {
    }

private:
    void set_input(double freq_offset, std::optional<double>) override
    {
        d_limits.carrier = d_stream_rate > 0 ? freq_offset / d_stream_rate : 0;
    }

    const double d_stream_rate;
};

} // namespace

layout_reception::layout_reception(const frame_format& format,
                                   int frame_len,
                                   bool zero_padded,
                                   std::optional<double> samp_rate,
                                   const tuning& wanted)
    : stream(wanted)
{
    tuner::check(wanted);
    const std::optional<double> own_rate = wanted.bandwidth ? wanted.bandwidth : samp_rate;
    const bool is_sound = own_rate ? *own_rate <= layout_rx::most_sound_rate : zero_padded;
    clock_limits limits = clock_limits::of_radios();
    if (is_sound) {
        const auto length = static_cast<double>(format.symbol_start(std::max(frame_len, 1)));
        const double duration = own_rate ? length / *own_rate : usual_duration;
        limits = { most_time_scale, time_scale_change * duration };
    }
    limits.may_pause = true;
    // Sound often fills its whole FFT, and would lose its outer carriers to the filters.
    const double oversampling =
        is_sound && wanted.bandwidth && samp_rate > wanted.bandwidth ? 2 : 1;
    if (stream.bandwidth)
        *stream.bandwidth *= oversampling;
    standard = std::make_unique<layout_standard>(
        format, frame_pattern::settings{ frame_len, 0, zero_padded, oversampling, is_sound },
        limits, wanted.real_valued ? own_rate.value_or(0) * oversampling : 0);
}

} // namespace gr::sparsechan
