// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/pattern_standard.h"

#include "kernels/pool.h"
#include "sync/continuous/warp_follower.h"

namespace gr::sparsechan {

class pattern_standard::follower : public pattern_follower
{
public:
    follower(const pattern_standard& standard, const signal_place& first)
        : pattern_follower(standard.d_pattern, standard.d_limits, first), d_standard(standard)
    {
    }

private:
    reader read_frame(const stream_span&, const signal_place& place, frame_tools&) override
    {
        return [&own = d_standard, place](const stream_span& stream, frame_tools& tools,
                                          frame_reading& reading) {
            const auto cut = [&](const symbol_shape& shape) {
                return tools.cut(stream, place, shape, own.d_pattern.windows);
            };
            own.read(cut, place, tools, reading);
            return true;
        };
    }

    const pattern_standard& d_standard;
};

pattern_standard::pattern_standard(const frame_format& format,
                                   const frame_pattern::settings& settings,
                                   const clock_limits& limits)
    : d_limits(limits), d_format(std::make_shared<frame_format>(format)),
      d_pattern(format, settings)
{
}

void pattern_standard::read(const frame_cutter& cut,
                            const signal_place& place,
                            frame_tools& tools,
                            frame_reading& reading) const
{
    const auto read_as = [&](const symbol_shape& shape, frame_reading& own) {
        const frame_view view = cut(shape);
        prepare(tools.cells, own);
        estimate_frame(d_pattern, d_format, place, view, tools, own);
        shorten(view, place, tools, own);
    };
    const std::uint64_t n_blanked = tools.cutter.n_blanked();
    read_as(d_pattern.shape, reading);
    if (tools.cutter.n_blanked() == n_blanked)
        return;

    // Data that are not scrambled have peaks of their own.
    symbol_shape untouched = d_pattern.shape;
    untouched.blanks_clicks = false;
    frame_reading other;
    other.wants_cells = reading.wants_cells;
    read_as(untouched, other);
    if (other.estimate.valid() &&
        (!reading.estimate.valid() || other.estimate.snr_db > reading.estimate.snr_db))
        reading = std::move(other);
}

void pattern_standard::shorten(frame_view view,
                               const signal_place& place,
                               frame_tools& tools,
                               frame_reading& reading) const
{
    // In dB. A fit that has lost the paths takes them for noise, so a low SNR is suspect; but a
    // shorter one must gain more than fading would give.
    constexpr double suspect_snr = 3, least_gain = 6;
    channel_estimate& whole = reading.estimate;
    if (d_pattern.segments.empty() || whole.status == frame_status::no_signal ||
        (whole.valid() && whole.snr_db > suspect_snr))
        return;
    const int segment_len = view.n_symbols / size_of(d_pattern.segments);
    view.antenna_stride = static_cast<std::size_t>(view.n_symbols) * d_pattern.shape.n_bins;
    for (int n_segments = size_of(d_pattern.segments) / 2; n_segments > 0; n_segments /= 2) {
        view.n_symbols = n_segments * segment_len;
        frame_reading part;
        estimate_frame(d_pattern, d_format, place, view, tools, part);
        const double least_snr = whole.valid() ? whole.snr_db + least_gain : suspect_snr;
        if (part.estimate.valid() && part.estimate.snr_db > least_snr) {
            whole = std::move(part.estimate);
            if (whole.snr_db > suspect_snr)
                return;
        }
    }
}

std::unique_ptr<followed_signal> pattern_standard::follower_from(const signal_place& first) const
{
    if (d_pattern.segments.empty())
        return std::make_unique<follower>(*this, first);
    return std::make_unique<warp_follower>(d_pattern, d_limits, first,
                                           [this](auto&... arguments) { read(arguments...); });
}

signal_list
pattern_standard::search(const stream_span& stream, const signal_list&, frame_tools& tools)
{
    signal_list found;
    const std::optional<guard_match> guards = searcher().find_guards(stream);
    if (guards)
        if (const auto place =
                searcher().find_frame(stream, *guards, tools.opt.max_cfo, tools.cutter))
            found.push_back(follower_from(*place));
    // A burst would be missed in a pause between searches.
    d_backoff.note(guards && found.empty() && !d_limits.may_pause);
    return found;
}

} // namespace gr::sparsechan
