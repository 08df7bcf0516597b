// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/pattern_follower.h"

#include "em/significance.h"
#include "grid/data_cells.h"

namespace gr::sparsechan {
namespace {

//! The estimator looks for the offset so far from the flywheel's.
constexpr double offset_deviations = 8;

} // namespace

pattern_follower::pattern_follower(const frame_pattern& pattern,
                                   const clock_limits& limits,
                                   const signal_place& first)
    : d_pattern(pattern), d_wheel(pattern_search(pattern, limits).flywheel_settings(), first)
{
}

sample_range pattern_follower::next_frame() const
{
    const double last_window = d_pattern.tracked.soundings.back().back().window;
    return d_wheel.range(std::max(d_pattern.length, last_window + d_pattern.symbol_len));
}

bool pattern_follower::follow_prefixes(const stream_span& stream)
{
    const signal_place place = d_wheel.place();
    const symbol_shape& shape = d_pattern.shape;
    const guard_match guards = fold_guards(
        stream, { std::llround(place.start), std::llround(place.position(d_pattern.length)) },
        shape, d_pattern.symbol_len, place.sfo);
    if (guards.evidence < em::one_in::million)
        return true;
    const double spacing = (1 + place.sfo) / shape.fft_len;
    if (!shape.zero_padded)
        d_wheel.observe_cfo(place.cfo + std::remainder(guards.place.cfo - place.cfo, spacing),
                            guards.cfo_deviation);
    const double from_middle = std::remainder(
        guards.place.start - place.start - shape.guard_len / 2.0, d_pattern.symbol_len);
    return std::abs(from_middle) < shape.guard_len;
}

std::optional<frame_task> pattern_follower::take_frame(const stream_span& stream,
                                                       frame_tools& tools)
{
    const sounding_set& tracked = d_pattern.tracked;
    const bool has_few_cells = tracked.delay_span < d_pattern.shape.guard_len ||
                               tracked.soundings[1].front().window >= d_pattern.length;
    const bool is_there = d_wheel.follow(stream, tracked.soundings, tools.cutter) &&
                          (!has_few_cells || follow_prefixes(stream));
    const signal_place place = d_wheel.place();
    d_wheel.advance();
    if (!is_there)
        return std::nullopt;

    if (!holds_frame(stream, d_pattern, place))
        return frame_task{};
    frame_task task{ place.start, read_frame(stream, place, tools) };
    return task.read ? std::optional(std::move(task)) : std::nullopt;
}

bool holds_frame(const stream_span& stream, const frame_pattern& pattern, const signal_place& place)
{
    // Silence that is missing is no loss.
    const double slack = 1 + (pattern.shape.zero_padded ? pattern.shape.guard_len : 0);
    return place.position(pattern.windows[0]) + slack >= static_cast<double>(stream.begin) &&
           place.position(pattern.length) - slack <= static_cast<double>(stream.end);
}

void estimate_frame(const frame_pattern& pattern,
                    const shared_format& format,
                    const signal_place& place,
                    frame_view view,
                    frame_tools& tools,
                    frame_reading& reading)
{
    equalized_view equalized;
    if (reading.wants_cells) {
        tools.equalized.resize(static_cast<std::size_t>(view.n_symbols - format->n_sync_words()) *
                               format->ports() * format->fft_len());
        equalized.cells = tools.equalized.data();
    }
    const double reach = offset_deviations * place.deviation.cfo * pattern.shape.fft_len;
    view.cfo_reach = std::min(view.cfo_reach.value_or(reach), reach);
    tools.estimator(format).compute(view, reading.estimate, equalized);
    add_clocks(place, pattern.shape, reading.estimate);
    reading.decimation = static_cast<double>(pattern.shape.fft_len) / pattern.shape.n_bins;
    reading.lowest_carrier = pattern.lowest_carrier;
    reading.highest_carrier = pattern.highest_carrier;
    for (int row = 0; reading.wants_cells && row < view.n_symbols - format->n_sync_words(); ++row) {
        const std::size_t first = reading.cells.size();
        reading.cells.resize(first + format->occupied_carriers_at(row).size());
        data_carriers(*format, row)
            .gather(&tools.equalized[static_cast<std::size_t>(row) * format->fft_len()],
                    reading.cells.data() + first);
    }
}

} // namespace gr::sparsechan
