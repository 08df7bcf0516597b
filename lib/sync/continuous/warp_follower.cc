// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/warp_follower.h"

#include "kernels/rows.h"

namespace gr::sparsechan {
namespace {

//! In carriers: segments whose offsets scatter by less leak under -25 dB, and are cut as one.
constexpr double harmless_scatter = 0.03;

double segment_period(const frame_pattern& frame) { return frame.period / size_of(frame.segments); }

//! The clocks of a frame's segments, each of which holds from its own middle to that of the next.
struct warp {
    std::vector<signal_place> segments;
    signal_place mean;

    explicit warp(std::vector<signal_place> followed)
        : segments(std::move(followed)), mean{ segments[0].start }
    {
        // The last segment's reach into the next frame.
        segments.back() = segments[segments.size() - 2];
        for (const signal_place& segment : segments) {
            mean.cfo += segment.cfo / size_of(segments);
            mean.sfo += segment.sfo / size_of(segments);
        }
    }

    double cfo_scatter() const
    {
        double sum = 0;
        for (const signal_place& segment : segments)
            sum += square(segment.cfo - mean.cfo);
        return std::sqrt(sum / size_of(segments));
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
        const std::vector<double> windows(frame.windows.begin(),
                                          frame.windows.begin() +
                                              size_of(frame.windows) / size_of(segments));
        const double middle = (windows.front() + windows.back() + shape.fft_len) / 2;
        const std::size_t n_values = windows.size() * shape.n_bins;
        std::vector<gr_complex> own;
        double position = mean.position(middle), turns = 0;
        for (std::size_t index = 0; index < segments.size(); ++index) {
            const double after = segments[index].cfo,
                         cfo = (segments[index - (index > 0)].cfo + after) / 2;
            const double sfo = sfo_at(cfo, carrier);
            const signal_place place{ position - middle / (1 + sfo), cfo, sfo };
            cutter.cut(stream, place, shape, windows, own);
            const double since_window = cfo * (position - place.position(windows.front()));
            turns = index == 0 ? since_window : turns;
            const gr_complex back(std::polar(1.0, two_pi * (since_window - turns)));
            for (std::size_t at = 0; at < own.size(); ++at)
                cells[(at / n_values * segments.size() + index) * n_values + at % n_values] =
                    own[at] * back;

            const double gap = segment_period(frame) / (1 + sfo_at(after, carrier));
            position += gap;
            turns += after * gap;
        }
    }
};

flywheel::settings settings_for(const frame_pattern& frame, clock_limits limits)
{
    limits.sfo_walk /= size_of(frame.segments);
    flywheel::settings settings = pattern_search(frame, limits).flywheel_settings();
    settings.period = segment_period(frame);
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
    return d_wheel.range(d_frame.length + segment_period(d_frame));
}

std::optional<frame_task> warp_follower::take_frame(const stream_span& stream, frame_tools& tools)
{
    std::vector<signal_place> segments;
    while (segments.size() < d_frame.segments.size()) {
        // A later segment that is missing is coasted over, and left to the estimator's verdict.
        if (!d_wheel.follow(stream, d_frame.segments[segments.size()].soundings, tools.cutter) &&
            segments.empty())
            return std::nullopt;
        segments.push_back(d_wheel.place());
        d_wheel.advance();
    }
    const warp seen(std::move(segments));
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
