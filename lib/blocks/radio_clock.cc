// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/radio_clock.h"

#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"

#include <cmath>

namespace gr::sparsechan {
namespace {

//! Not above 0 when there is no usable one.
double rate_in(tag_range tags)
{
    const tag_t* tag = tags.find(tag_keys().rx_rate);
    return tag ? tag_values::real(tag->value).value_or(0) : 0;
}

} // namespace

void radio_clock::give_rate(double samp_rate, std::int64_t position)
{
    set_rate(d_given_rate, samp_rate, position);
}

bool radio_clock::marks_gap(tag_range tags, std::int64_t position) const
{
    const tag_t* time_tag = tags.find(tag_keys().rx_time);
    if (!time_tag)
        return tags.find(tag_keys().rx_freq) ||
               (d_tagged_rate > 0 && rate_in(tags) == d_tagged_rate);
    const auto time = parse_time(time_tag->value, position);
    if (!time || !d_time || rate() == 0)
        return true;
    const double seconds_late = static_cast<double>(time->whole_seconds - d_time->whole_seconds) +
                                time->fraction - fraction_at(position);
    return !(std::abs(seconds_late) * rate() < 0.5);
}

void radio_clock::read(tag_range tags, std::int64_t position)
{
    if (const tag_t* tag = tags.find(tag_keys().rx_time))
        d_time = parse_time(tag->value, position);
    else if (marks_gap(tags, position))
        forget_time();
    if (const tag_t* tag = tags.find(tag_keys().rx_freq))
        d_frequency = tag->value;
    if (const double tagged = rate_in(tags); tagged > 0)
        set_rate(d_tagged_rate, tagged, position);
}

pmt::pmt_t radio_clock::time_at(std::int64_t position) const
{
    if (!d_time || rate() == 0)
        return nullptr;
    const double seconds = fraction_at(position), whole = std::floor(seconds);
    if (!(std::abs(whole) < 1e18))
        return nullptr;
    return pmt::make_tuple(pmt::from_uint64(static_cast<std::uint64_t>(d_time->whole_seconds) +
                                            static_cast<std::int64_t>(whole)),
                           pmt::from_double(seconds - whole));
}

std::optional<radio_clock::timestamp> radio_clock::parse_time(const pmt::pmt_t& value,
                                                              std::int64_t position)
{
    const auto time = tag_values::time(value);
    return time ? std::optional(timestamp{ time->first, time->second, position }) : std::nullopt;
}

double radio_clock::fraction_at(std::int64_t position) const
{
    return d_time->fraction + static_cast<double>(position - d_time->position) / rate();
}

//! The samples so far count at the old rate.
void radio_clock::set_rate(double& rate_to_set, double value, std::int64_t position)
{
    if (rate_to_set != value && d_time && rate() > 0)
        d_time = { d_time->whole_seconds, fraction_at(position), position };
    rate_to_set = value;
}

} // namespace gr::sparsechan
