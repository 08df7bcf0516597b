// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/channel_finder.h"

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! In prefixes: another format may end up to a symbol later, and have its windows placed later.
constexpr int most_delay = 6;
//! In prefixes: how far apart two subchannels may place the start of one frame.
constexpr int copy_reach = 2;
//! Of a frame's copies the lowest is taken, lest a sender seem to hop, unless one has this times
//! its evidence.
constexpr float clearer_copy = 1.25f;
//! For dc_tracker: no carrier lies on the middle of a bonded channel.
constexpr double between_carriers = 0.5;

} // namespace

occupied_band bonded_channel::band(const frame_format& format) const
{
    const occupied_band own = occupied_band::of(format);
    const double outermost = (n_subchannels - 1) / 2.0;
    return { (own.lowest - outermost) / n_subchannels, (own.highest + outermost) / n_subchannels };
}

channel_finder::channel_finder(const waveform::sptr& kind,
                               const options& opt,
                               std::optional<bonded_channel> bonding)
    : d_is_bonded(bonding), d_format(kind->format()), d_streams(opt.antennas.size()),
      d_dc(d_streams.size())
{
    while (n_subchannels() < bonding.value_or(bonded_channel{}).n_subchannels)
        d_finders.emplace_back(kind, opt);
    if (n_subchannels() > 1) {
        d_channelizer.emplace(n_subchannels(), d_format.fft_len());
        d_centred.resize(d_channelizer->block_len());
    }
    restart();
}

channel_finder::tools channel_finder::make_tools(const options& opt) const
{
    tools made;
    for (const frame_finder& finder : d_finders)
        made.push_back(std::make_unique<frame_finder::tools>(finder.kind(), opt));
    return made;
}

void channel_finder::set_tools(tools fresh)
{
    for (std::size_t index = 0; index < fresh.size(); ++index)
        d_finders[index].set_tools(std::move(fresh[index]));
}

void channel_finder::restart()
{
    for (frame_finder& finder : d_finders)
        finder.restart(0);
    d_finders.front().n_truncated += d_waiting.size();
    d_spare.splice(d_spare.end(), d_waiting);
    d_end = 0;
    d_finished = false;
    std::fill(d_dc.begin(), d_dc.end(), dc_tracker{});
    for (sample_buffer& stream : d_streams) {
        stream.restart(oldest_needed());
        stream.append_zeros(-oldest_needed());
    }
}

void channel_finder::append(const gr_complex* samples, std::size_t count, int antenna)
{
    if (!d_channelizer)
        d_finders.front().append(samples, count, antenna);
    if (!d_is_bonded)
        return;
    d_streams[antenna].release_before(oldest_needed());
    d_streams[antenna].append(samples, count);
    d_end = d_streams.back().end();
}

void channel_finder::finish()
{
    d_finished = true;
    if (!d_channelizer)
        return d_finders.front().finish();
    for (sample_buffer& stream : d_streams)
        stream.append_zeros(d_channelizer->block_len() + d_channelizer->margin());
}

std::int64_t channel_finder::oldest_needed() const
{
    std::int64_t oldest = d_finders.front().oldest_needed();
    for (auto other = d_finders.begin() + 1; other != d_finders.end(); ++other)
        oldest = std::min(oldest, other->oldest_needed());
    return n_subchannels() * std::min(oldest, d_waiting.empty() ? oldest : d_waiting.front().start);
}

std::uint64_t channel_finder::count(std::atomic<std::uint64_t> frame_finder::*which) const
{
    std::uint64_t total = 0;
    for (const frame_finder& finder : d_finders)
        total += finder.*which;
    return total;
}

bool channel_finder::next(found_frame& found)
{
    if (!d_is_bonded)
        return d_finders.front().next(found);
    do {
        for (collect_frames(); d_waiting.empty() || !is_due(d_waiting.front()); collect_frames())
            if (!split_block())
                return false;
    } while (drop_misread_copy());

    drop_copies();
    std::swap(found, d_waiting.front());
    d_spare.splice(d_spare.begin(), d_waiting, d_waiting.begin());
    fill_excerpt(found);
    found.frame.offset *= n_subchannels();
    found.start *= n_subchannels();
    found.end *= n_subchannels();
    return true;
}

bool channel_finder::split_block()
{
    if (!d_channelizer || d_finders.front().finished())
        return false;
    const std::int64_t first = n_subchannels() * d_finders.front().stream_end();
    const int length = d_channelizer->block_len();
    if (first + length + d_channelizer->margin() > d_streams.back().end())
        return false;
    const std::int64_t count =
        std::min<std::int64_t>(d_channelizer->part_len(), (d_end - first) / n_subchannels());
    for (int antenna = 0; antenna < size_of(d_streams); ++antenna) {
        const gr_complex* block = d_streams[antenna].at(first);
        if (const auto levels = kernels::centre(block, length, d_centred.data()))
            d_dc[antenna].add(levels->mean,
                              std::norm<double>(levels->size) * levels->powers.energy / length,
                              length);
        d_channelizer->take(block, d_dc[antenna].offset(between_carriers, d_format.fft_len()));
        for (int index = 0; index < n_subchannels(); ++index)
            d_finders[index].append(d_channelizer->part(index), count, antenna);
    }
    if (count < d_channelizer->part_len())
        for (frame_finder& finder : d_finders)
            finder.finish();
    return true;
}

void channel_finder::collect_frames()
{
    for (int index = 0; index < n_subchannels(); ++index) {
        for (;;) {
            found_frame& found = d_spare.empty() ? d_spare.emplace_back() : d_spare.front();
            if (!d_finders[index].next(found))
                break;
            found.excerpt.subchannel = index;
            const auto is_later = [&](const found_frame& other) {
                return index == other.excerpt.subchannel ? false : other.start > found.start;
            };
            d_waiting.splice(std::find_if(d_waiting.begin(), d_waiting.end(), is_later), d_spare,
                             d_spare.begin());
        }
    }
}

std::int64_t channel_finder::excerpt_end(const found_frame& frame) const
{
    const auto length = static_cast<double>(frame.end - frame.start);
    return frame.end + std::int64_t{ most_delay } * d_format.cp_len_at(0) +
           std::llround(drift_meter::max_rate * length);
}

bool channel_finder::is_due(const found_frame& frame) const
{
    const auto has_passed = [&](const frame_finder& finder) {
        // Another finder may yet give an earlier frame, or a copy of this one.
        const bool is_own = &finder == &d_finders[frame.excerpt.subchannel];
        return finder.finished() ||
               (finder.stream_end() >= excerpt_end(frame) &&
                (is_own ||
                 finder.oldest_needed() > frame.start + copy_reach * d_format.cp_len_at(0)));
    };
    return std::all_of(d_finders.begin(), d_finders.end(), has_passed);
}

channel_finder::frame_list::iterator channel_finder::copies_end()
{
    const std::int64_t latest = d_waiting.front().start + copy_reach * d_format.cp_len_at(0);
    return std::find_if(d_waiting.begin(), d_waiting.end(),
                        [&](const found_frame& frame) { return frame.start > latest; });
}

void channel_finder::drop(frame_list::iterator frame)
{
    d_finders[frame->excerpt.subchannel].n_truncated -= frame->frame.truncated;
    d_spare.splice(d_spare.end(), d_waiting, frame);
}

bool channel_finder::drop_misread_copy()
{
    const auto end = copies_end();
    // How many copies agree with a frame, and the narrowest aligned channel that holds them all.
    const auto agreement = [&](const found_frame& frame) {
        int count = 0, width = 1;
        for (auto copy = d_waiting.begin(); copy != end; ++copy) {
            if (copy->n_stated_symbols != frame.n_stated_symbols)
                continue;
            ++count;
            while (copy->excerpt.subchannel / width != frame.excerpt.subchannel / width)
                width *= 2;
        }
        return std::pair(count, width);
    };
    const auto misread = std::find_if(d_waiting.begin(), end, [&](const found_frame& own) {
        return std::any_of(d_waiting.begin(), end, [&](const found_frame& other) {
            const auto [count, width] = agreement(other);
            return count > agreement(own).first &&
                   own.excerpt.subchannel / width == other.excerpt.subchannel / width;
        });
    });
    if (misread == end)
        return false;
    ++d_finders[misread->excerpt.subchannel].n_bad_headers;
    drop(misread);
    return true;
}

void channel_finder::drop_copies()
{
    const auto standing = [](const found_frame& own, const found_frame& other) {
        const bool is_lower = own.excerpt.subchannel < other.excerpt.subchannel;
        return std::pair(own.frame.view.n_symbols,
                         own.place.evidence * (is_lower ? clearer_copy : 1));
    };
    found_frame& kept = d_waiting.front();
    for (auto other = std::next(d_waiting.begin()), end = copies_end(); other != end;) {
        const auto copy = other++;
        if (copy->n_stated_symbols != kept.n_stated_symbols)
            continue;
        if (standing(*copy, kept) > standing(kept, *copy))
            std::swap(*copy, kept);
        --d_finders[copy->excerpt.subchannel].n_detected;
        drop(copy);
    }
}

void channel_finder::fill_excerpt(found_frame& frame) const
{
    frame_excerpt& made = frame.excerpt;
    made.n_subchannels = n_subchannels();
    const std::int64_t first = n_subchannels() * frame.start;
    const std::int64_t end = n_subchannels() * excerpt_end(frame), known = std::min(end, d_end);
    made.length = (known - first) / n_subchannels();
    made.streams.resize(d_streams.size());
    for (std::size_t antenna = 0; antenna < d_streams.size(); ++antenna) {
        sample_buffer& own = made.streams[antenna];
        own.restart(0);
        own.append(d_streams[antenna].at(first), known - first);
        own.append_zeros(end - known);
        if (d_channelizer) {
            own.append_zeros(d_channelizer->block_len() + d_channelizer->margin());
            frame.place.antennas[antenna].dc =
                d_dc[antenna].offset(between_carriers, d_format.fft_len());
        }
    }
    frame.place.arrival -= frame.start;
    frame.place.start = 0;
}

} // namespace gr::sparsechan
