// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/sample_framer.h"

#include <cmath>

namespace gr::sparsechan {
namespace {

//! Samples fed at a time: few enough to be searched while they are still in the cache.
constexpr std::uint64_t max_feed = 2048;

} // namespace

sample_framer::sample_framer(const waveform::sptr& kind,
                             const options& opt,
                             double samp_rate,
                             const tuning& wanted,
                             gr::logger_ptr logger)
    : d_finder(kind, opt), d_band(occupied_band::of(kind->format())),
      d_tag_margin(kind->format().fft_len() / 2), d_log(std::move(logger)),
      d_n_antennas(opt.antennas.size())
{
    tuner::check(wanted);
    set_input(samp_rate, wanted, 0);
    if (samp_rate > 0) {
        d_tuners.assign(d_n_antennas, tuner(wanted, samp_rate, d_band));
        d_tuner_settings = settings_for(d_tags.clock());
    }
}

void sample_framer::set_input(double samp_rate, const tuning& wanted, std::uint64_t position)
{
    d_tags.give_rate(samp_rate, static_cast<std::int64_t>(position));
    d_wanted = wanted;
}

void sample_framer::restart()
{
    d_finder.restart(0);
    d_tags.restart();
    d_in_stretch = false;
}

bool sample_framer::next(input_window& window, tagged_frame& frame)
{
    while (!d_finder.next(frame)) {
        if (!window.empty())
            feed(window);
        else if (window.is_last && d_in_stretch)
            end_stretch();
        else
            return false;
    }
    locate(frame);
    return true;
}

sample_framer::tuner_settings sample_framer::settings_for(const radio_clock& clock) const
{
    const bool needs_rate = d_wanted.freq_offset != 0 || d_wanted.bandwidth;
    return { d_wanted.freq_offset, d_wanted.bandwidth, needs_rate ? clock.rate() : 0 };
}

void sample_framer::feed(input_window& window)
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
        d_tags.release_before(input_position(d_finder.oldest_needed() - d_tag_margin));
        for (int antenna = 0; antenna < d_n_antennas; ++antenna) {
            const tuner::samples tuned = d_tuners[antenna].process(window.items_of(antenna), count);
            d_finder.append(tuned.first, tuned.count, antenna);
        }
    } else {
        d_tags.release_before(position);
    }
    window.take(count);
}

bool sample_framer::breaks_at(tag_range tags, std::int64_t position) const
{
    radio_clock clock = d_tags.clock();
    if (clock.marks_gap(tags, position))
        return true;
    clock.read(tags, position);
    return settings_for(clock) != d_tuner_settings;
}

void sample_framer::begin_stretch(std::int64_t position)
{
    d_in_stretch = true;
    d_stretch_begin = position;
    d_tuning = d_wanted;
    d_finder.restart(0);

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

void sample_framer::end_stretch()
{
    d_in_stretch = false;
    if (d_tuners.empty())
        return;
    for (int antenna = 0; antenna < d_n_antennas; ++antenna) {
        const tuner::samples rest = d_tuners[antenna].finish();
        d_finder.append(rest.first, rest.count, antenna);
    }
    d_finder.finish();
}

std::int64_t sample_framer::input_position(std::int64_t position) const
{
    return d_stretch_begin + std::llround(static_cast<double>(position) * d_tuners.front().ratio());
}

void sample_framer::locate(tagged_frame& found)
{
    const std::int64_t offset = input_position(static_cast<std::int64_t>(found.frame.offset));
    const double input_rate =
        d_tags.take(offset, input_position(found.start - d_tag_margin),
                    input_position(found.end - d_tag_margin), d_tuning.freq_offset, found.tags);
    found.frame.offset = offset;
    found.is_resampled = d_tuners.front().ratio() != 1;
    found.samp_rate = d_tuning.bandwidth.value_or(input_rate);
}

} // namespace gr::sparsechan
