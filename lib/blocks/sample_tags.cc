// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/sample_tags.h"

#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"
#include "em/require.h"

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! The two parts of an `rx_time` are kept apart, so that none of its precision is lost.
std::optional<std::pair<std::uint64_t, double>> time_in(const pmt::pmt_t& value)
{
    if (tag_values::seconds(value).value_or(-1) < 0)
        return std::nullopt;
    return std::pair(*tag_values::integer(pmt::tuple_ref(value, 0)),
                     *tag_values::real(pmt::tuple_ref(value, 1)));
}

} // namespace

void sample_tags::radio_state::update(const tag_t& tag)
{
    const auto offset = static_cast<std::int64_t>(tag.offset);
    if (tag.key == tag_keys().rx_freq) {
        frequency = tag.value;
    } else if (tag.key == tag_keys().rx_time) {
        time = time_in(tag.value);
        time_offset = offset;
    } else if (const double tagged = tag_values::sample_rate(tag); tagged > 0 && !rate_is_given) {
        change_rate(tagged, offset);
    }
}

void sample_tags::radio_state::change_rate(double new_rate, std::int64_t offset)
{
    if (time && rate > 0) {
        time->second = seconds_at(offset);
        time_offset = offset;
    }
    rate = new_rate;
}

double sample_tags::radio_state::seconds_at(std::int64_t offset) const
{
    return time->second + static_cast<double>(offset - time_offset) / rate;
}

sample_tags::sample_tags(std::optional<double> samp_rate)
{
    check_rate(samp_rate);
    set_rate(samp_rate, 0);
}

void sample_tags::check_rate(std::optional<double> samp_rate)
{
    require(!samp_rate || (std::isfinite(*samp_rate) && *samp_rate > 0), "samp_rate",
            "must be positive and finite, not ", samp_rate.value_or(0));
}

void sample_tags::set_rate(std::optional<double> samp_rate, std::int64_t position)
{
    for (radio_state* state : { &d_newest, &d_released }) {
        state->rate_is_given = samp_rate.has_value();
        if (samp_rate)
            state->change_rate(*samp_rate, position);
    }
}

void sample_tags::clear()
{
    *this = sample_tags(d_newest.rate_is_given ? std::optional(d_newest.rate) : std::nullopt);
}

bool sample_tags::marks_gap(const tag_t& tag) const
{
    if (tag.key != tag_keys().rx_time)
        return false;
    const auto time = time_in(tag.value);
    if (!time || !d_newest.time || d_newest.rate == 0)
        return true;
    const auto whole = static_cast<std::int64_t>(time->first - d_newest.time->first);
    const double late = static_cast<double>(whole) + time->second -
                        d_newest.seconds_at(static_cast<std::int64_t>(tag.offset));
    return !(std::abs(late) * d_newest.rate < 0.5);
}

void sample_tags::add(const tag_t& tag)
{
    d_newest.update(tag);
    d_held.push_back(tag);
}

void sample_tags::release_before(std::int64_t position)
{
    for (; !d_held.empty() && static_cast<std::int64_t>(d_held.front().offset) < position;
         d_held.pop_front())
        d_released.update(d_held.front());
}

double sample_tags::take(std::int64_t offset,
                         std::int64_t begin,
                         std::int64_t end,
                         std::vector<tag_t>& out)
{
    release_before(begin);
    radio_state state = d_released;
    out.clear();
    for (const tag_t& tag : d_held) {
        if (static_cast<std::int64_t>(tag.offset) >= end)
            break;
        if (static_cast<std::int64_t>(tag.offset) <= offset)
            state.update(tag);
        out.push_back(tag);
    }
    release_before(end);

    const auto set = [&](const pmt::pmt_t& key, const pmt::pmt_t& value) {
        out.erase(std::remove_if(out.begin(), out.end(),
                                 [&](const tag_t& tag) { return tag.key == key; }),
                  out.end());
        out.emplace_back().key = key;
        out.back().value = value;
    };
    if (state.frequency)
        set(tag_keys().rx_freq, state.frequency);
    if (state.rate > 0)
        set(tag_keys().rx_rate, pmt::from_double(state.rate));
    if (state.rate > 0 && state.time) {
        const double seconds = state.seconds_at(offset), whole = std::floor(seconds);
        if (std::abs(whole) < 1e18)
            set(tag_keys().rx_time,
                pmt::make_tuple(
                    pmt::from_uint64(state.time->first + static_cast<std::int64_t>(whole)),
                    pmt::from_double(seconds - whole)));
    }
    return state.rate;
}

} // namespace gr::sparsechan
