// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/tuned_input.h"

#include "blocks/tag_values.h"
#include "em/require.h"

#include <cmath>

namespace gr::sparsechan {
namespace {

//! Samples fed at a time: few enough to be searched while they are still in the cache.
constexpr std::uint64_t max_feed = 2048;

} // namespace

double checked_rate(std::optional<double> samp_rate)
{
    require(!samp_rate || (std::isfinite(*samp_rate) && *samp_rate > 0), "samp_rate",
            "must be positive and finite, not ", samp_rate.value_or(0));
    return samp_rate.value_or(0);
}

tuned_input::tuned_input(occupied_band band,
                         int tag_margin,
                         int n_antennas,
                         double samp_rate,
                         const tuning& wanted,
                         gr::logger_ptr logger)
    : d_band(band), d_tag_margin(tag_margin), d_n_antennas(n_antennas), d_log(std::move(logger))
{
    tuner::check(wanted);
    set_input(samp_rate, wanted, 0);
    if (samp_rate > 0) {
        d_tuners.assign(d_n_antennas, tuner(wanted, samp_rate, d_band));
        d_tuner_settings = settings_for(d_tags.clock());
    }
}

void tuned_input::set_input(double samp_rate, const tuning& wanted, std::uint64_t position)
{
    d_tags.give_rate(samp_rate, static_cast<std::int64_t>(position));
    d_wanted = wanted;
}

void tuned_input::restart()
{
    restart_finder(0, std::nullopt);
    d_tags.restart();
    d_in_stretch = false;
}

bool tuned_input::feed(input_window& window)
{
    if (!window.empty())
        take_run(window);
    else if (window.is_last && d_in_stretch)
        end_stretch();
    else
        return false;
    return true;
}

tuned_input::tuner_settings tuned_input::settings_for(const radio_clock& clock) const
{
    const bool needs_rate = d_wanted.freq_offset != 0 || d_wanted.bandwidth;
    return { d_wanted.freq_offset, d_wanted.bandwidth, needs_rate ? clock.rate() : 0 };
}

void tuned_input::take_run(input_window& window)
{
    const auto position = static_cast<std::int64_t>(window.offset);
    const tag_range tags = window.first_tags();
    if (d_in_stretch && breaks_at(tags, position))
        return end_stretch();
    d_tags.add(tags, position);
    if (!d_in_stretch)
        begin_stretch(position);

    const std::uint64_t count = std::min(window.run_length(), max_feed);
    if (!d_tuners.empty()) {
        d_tags.release_before(input_position(oldest_needed() - d_tag_margin));
        for (int antenna = 0; antenna < d_n_antennas; ++antenna)
            append(d_tuners[antenna].process(prepared(window.items_of(antenna), count, antenna),
                                             count),
                   antenna);
    } else {
        d_tags.release_before(position);
    }
    window.take(count);
}

bool tuned_input::breaks_at(tag_range tags, std::int64_t position) const
{
    radio_clock clock = d_tags.clock();
    if (clock.marks_gap(tags, position))
        return true;
    clock.read(tags, position);
    return settings_for(clock) != d_tuner_settings;
}

void tuned_input::begin_stretch(std::int64_t position)
{
    d_in_stretch = true;
    d_stretch_begin = position;
    d_tuning = d_wanted;
    const pmt::pmt_t& frequency = d_tags.clock().frequency();
    restart_finder(d_tuning.freq_offset, frequency ? tag_values::real(frequency) : std::nullopt);

    const tuner_settings settings = settings_for(d_tags.clock());
    if (std::exchange(d_tuner_settings, settings) == settings && !d_tuners.empty()) {
        for (tuner& each : d_tuners)
            each.restart();
        return;
    }
    d_tuners.clear();
    try {
        d_tuners.assign(d_n_antennas, tuner(d_tuning, d_tags.clock().rate(), d_band));
    } catch (const std::invalid_argument& fault) {
        d_log.warn("the samples from ", position, " on are skipped: ", fault.what());
    }
}

void tuned_input::end_stretch()
{
    d_in_stretch = false;
    if (d_tuners.empty())
        return;
    for (int antenna = 0; antenna < d_n_antennas; ++antenna)
        append(d_tuners[antenna].finish(), antenna);
    finish_finder();
}

std::int64_t tuned_input::input_position(std::int64_t position) const
{
    return d_stretch_begin + std::llround(static_cast<double>(position) * d_tuners.front().ratio());
}

std::uint64_t
tuned_input::locate(std::int64_t offset, std::int64_t begin, std::int64_t end, frame_origin& origin)
{
    // A frame's first prefix may have begun before the stretch.
    const std::int64_t position = input_position(std::max<std::int64_t>(offset, 0));
    const double input_rate =
        d_tags.take(position, input_position(begin - d_tag_margin),
                    input_position(end - d_tag_margin), d_tuning.freq_offset, origin.tags);
    origin.is_resampled = d_tuners.front().ratio() != 1;
    origin.samp_rate = d_tuning.bandwidth.value_or(input_rate);
    return position;
}

} // namespace gr::sparsechan
