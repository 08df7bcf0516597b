// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/sample_tags.h"

#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"

#include <algorithm>

namespace gr::sparsechan {

radio_clock& sample_tags::change_clock(std::int64_t position)
{
    if (d_clocks.back().since != position)
        d_clocks.push_back({ position, clock() });
    return d_clocks.back().clock;
}

void sample_tags::give_rate(double samp_rate, std::int64_t position)
{
    change_clock(position).give_rate(samp_rate, position);
}

void sample_tags::add(tag_range tags, std::int64_t position)
{
    if (tags.empty())
        return;
    change_clock(position).read(tags, position);
    d_held.insert(d_held.end(), tags.begin(), tags.end());
}

void sample_tags::restart()
{
    d_clocks = { { 0, clock() } };
    d_clocks.back().clock.forget_time();
    d_held.clear();
}

void sample_tags::release_before(std::int64_t position)
{
    while (!d_held.empty() && static_cast<std::int64_t>(d_held.front().offset) < position)
        d_held.pop_front();
    while (d_clocks.size() > 1 && d_clocks[1].since <= position)
        d_clocks.pop_front();
}

double sample_tags::take(std::int64_t offset,
                         std::int64_t begin,
                         std::int64_t end,
                         double freq_offset,
                         std::vector<tag_t>& out)
{
    release_before(begin);
    out.clear();
    for (; !d_held.empty() && static_cast<std::int64_t>(d_held.front().offset) < end;
         d_held.pop_front())
        out.push_back(d_held.front());

    const auto set = [&](const pmt::pmt_t& key, const pmt::pmt_t& value) {
        out.erase(std::remove_if(out.begin(), out.end(),
                                 [&](const tag_t& tag) { return tag.key == key; }),
                  out.end());
        out.emplace_back().key = key;
        out.back().value = value;
    };
    const auto is_later = [&](const dated_clock& each) { return each.since > offset; };
    const radio_clock& radio =
        std::prev(std::find_if(d_clocks.begin() + 1, d_clocks.end(), is_later))->clock;
    if (const pmt::pmt_t& tuned = radio.frequency()) {
        const auto hertz = freq_offset != 0 ? tag_values::real(tuned) : std::nullopt;
        set(tag_keys().rx_freq, hertz ? pmt::from_double(*hertz + freq_offset) : tuned);
    }
    if (radio.rate() > 0)
        set(tag_keys().rx_rate, pmt::from_double(radio.rate()));
    if (const pmt::pmt_t time = radio.time_at(offset))
        set(tag_keys().rx_time, time);
    return radio.rate();
}

} // namespace gr::sparsechan
