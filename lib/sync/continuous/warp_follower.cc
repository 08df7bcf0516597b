// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/warp_follower.h"

#include "kernels/rows.h"

namespace gr::sparsechan {
namespace {

//! In carriers: beats whose offsets scatter by less leak under -25 dB, and are cut as one.
constexpr double harmless_scatter = 0.03;

double beat_period(const frame_pattern& frame) { return frame.period / size_of(frame.beats); }

//! The clocks of a frame's beats, each of which holds from its own middle to that of the next.
struct warp {
    std::vector<signal_place> beats;
    signal_place mean;

    explicit warp(std::vector<signal_place> followed)
        : beats(std::move(followed)), mean{ beats[0].start }
    {
        // The last beat's reach into the next frame.
        beats.back() = beats[beats.size() - 2];
        for (const signal_place& beat : beats) {
            mean.cfo += beat.cfo / size_of(beats);
            mean.sfo += beat.sfo / size_of(beats);
        }
    }

    double cfo_scatter() const
    {
        double sum = 0;
        for (const signal_place& beat : beats)
            sum += square(beat.cfo - mean.cfo);
        return std::sqrt(sum / size_of(beats));
    }

    //! A carrier's phase tells a change of scale far better than the paths' delays do.
    double sfo_at(double cfo, double carrier) const
    {
        return mean.sfo + (carrier != 0 ? (cfo - mean.cfo) / carrier : 0);
    }

    //! Replaces the \p cells that were cut at the mean clocks.
    void cut(const stream_span& stream,
             const frame_pattern& frame,
             const symbol_shape& shape,
             double carrier,
             symbol_cutter& cutter,
             std::vector<gr_complex>& cells) const
    {
        const std::vector<double> windows(
            frame.windows.begin(), frame.windows.begin() + size_of(frame.windows) / size_of(beats));
        const double middle = (windows.front() + windows.back() + shape.fft_len) / 2;
        const std::size_t n_values = windows.size() * shape.n_bins;
        std::vector<gr_complex> own;
        double position = mean.position(middle), turns = 0;
        for (std::size_t index = 0; index < beats.size(); ++index) {
            const double after = beats[index].cfo,
                         cfo = (beats[index - (index > 0)].cfo + after) / 2;
            const double sfo = sfo_at(cfo, carrier);
            const signal_place place{ position - middle / (1 + sfo), cfo, sfo };
            cutter.cut(stream, place, shape, windows, own);
            const double since_window = cfo * (position - place.position(windows.front()));
            turns = index == 0 ? since_window : turns;
            const gr_complex back(std::polar(1.0, two_pi * (since_window - turns)));
            for (std::size_t at = 0; at < own.size(); ++at)
                cells[(at / n_values * beats.size() + index) * n_values + at % n_values] =
                    own[at] * back;

            const double gap = beat_period(frame) / (1 + sfo_at(after, carrier));
            position += gap;
            turns += after * gap;
        }
    }
};

flywheel::settings settings_for(const frame_pattern& frame, clock_limits limits)
{
    limits.sfo_walk /= size_of(frame.beats);
    flywheel::settings settings = pattern_search(frame, limits).flywheel_settings();
    settings.period = beat_period(frame);
    settings.delay_span = frame.followed_span();
    return settings;
}

} // namespace

warp_follower::warp_follower(const frame_pattern& frame,
                             const clock_limits& limits,
                             const signal_place& first,
                             reader read)
    : d_frame(frame), d_carrier(limits.carrier), d_wheel(settings_for(frame, limits), first),
      d_read(std::move(read))
{
}

sample_range warp_follower::next_frame() const
{
    return d_wheel.range(d_frame.length + beat_period(d_frame));
}

std::optional<frame_task> warp_follower::take_frame(const stream_span& stream, frame_tools& tools)
{
    std::vector<signal_place> beats;
    while (beats.size() < d_frame.beats.size()) {
        // A later beat that is missing is coasted over, and left to the estimator's verdict.
        if (!d_wheel.follow(stream, d_frame.beats[beats.size()].soundings, tools.cutter) &&
            beats.empty())
            return std::nullopt;
        beats.push_back(d_wheel.place());
        d_wheel.advance();
    }
    const warp seen(std::move(beats));
    if (!holds_frame(stream, d_frame, seen.mean))
        return frame_task{};
    return frame_task{
        seen.mean.start,
        [seen, &frame = d_frame, carrier = d_carrier,
         read = d_read](const stream_span& samples, frame_tools& worker, frame_reading& reading) {
            const auto cut = [&](const symbol_shape& shape) {
                frame_view view = worker.cut(samples, seen.mean, shape, frame.windows);
                if (seen.cfo_scatter() * shape.fft_len > harmless_scatter)
                    seen.cut(samples, frame, shape, carrier, worker.cutter, worker.cells);
                return view;
            };
            read(cut, seen.mean, worker, reading);
            return true;
        }
    };
}

} // namespace gr::sparsechan
