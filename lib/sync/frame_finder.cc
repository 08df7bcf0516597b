// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/frame_finder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace gr::sparsechan {
namespace {

constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

} // namespace

frame_finder::tools::tools(const waveform& kind, const options& opt)
    : estimator(kind.format(), opt), search(kind, opt.max_cfo, opt.antennas.size())
{
}

frame_finder::frame_finder(waveform::sptr kind, const options& opt)
    : d_waveform(std::move(kind)), d_format(d_waveform->format()),
      d_header_symbols(d_format.n_sync_words() + d_waveform->header_symbols()),
      d_tools(std::make_unique<tools>(*d_waveform, opt)), d_trim(d_format), d_cutter(d_format),
      d_streams(opt.antennas.size())
{
    restart(0);
}

void frame_finder::set_tools(std::unique_ptr<tools> fresh)
{
    fresh->search.resume(d_tools->search);
    d_tools = std::move(fresh);
}

void frame_finder::restart(std::int64_t position)
{
    if (d_open || d_detected)
        ++n_truncated;
    d_begin = d_end = position;
    d_finished = false;
    d_open.reset();
    d_detected.reset();
    d_tools->search.restart(position);
    for (sample_buffer& stream : d_streams) {
        stream.restart(d_tools->search.oldest_needed());
        stream.append_zeros(position - d_tools->search.oldest_needed());
    }
}

void frame_finder::append(const gr_complex* samples, std::size_t count, int antenna)
{
    d_streams[antenna].release_before(oldest_needed());
    d_streams[antenna].append(samples, count);
    d_end = d_streams.back().end();
}

void frame_finder::finish()
{
    d_finished = true;
    for (sample_buffer& stream : d_streams)
        stream.append_zeros(d_tools->search.padding());
}

std::int64_t frame_finder::oldest_needed() const
{
    return std::min({ d_tools->search.oldest_needed(),
                      d_detected ? d_tools->search.doubt_begin(*d_detected) : never,
                      d_open ? d_current.start - window_trim::reach(d_format) : never });
}

bool frame_finder::next(found_frame& found)
{
    // A stream that ends with a frame may lack the echoes' share of its last symbol.
    const std::int64_t limit = d_end + (d_finished ? d_format.cp_len_at(0) / 2 : 0);
    for (;;) {
        const std::int64_t frame_due = d_open ? d_current.end : never;
        const std::int64_t search_due = next_search_due();
        if (std::min(frame_due, search_due) > (d_finished ? never - 1 : d_end))
            return false;

        if (frame_due <= search_due) {
            if (!d_open->drift) { // The frame may turn out to end later.
                settle_windows(std::min(limit, frame_due));
                continue;
            }
            close(limit, found);
            return true;
        }
        if (!d_detected) {
            scan();
            continue;
        }
        if (d_detected->is_in_doubt) {
            d_tools->search.resolve(*d_detected, d_streams, d_tools->estimator);
            keep_within_stream(*d_detected);
            continue;
        }
        const detection place = *std::exchange(d_detected, std::nullopt);
        if (search_due > limit) {
            ++n_truncated;
        } else if (const auto n_symbols = read_header(place)) {
            const bool cuts_short = d_open.has_value();
            if (cuts_short)
                close(place.start + d_format.fft_len() / 2, found);
            open(place, *n_symbols);
            if (cuts_short)
                return true;
        } else {
            ++n_bad_headers;
        }
    }
}

std::int64_t frame_finder::next_search_due() const
{
    if (d_detected && d_detected->is_in_doubt)
        return d_tools->search.doubt_end(*d_detected);
    if (d_detected)
        return d_detected->start + d_format.symbol_start(d_header_symbols);
    const bool is_over = has_searched_all() && !d_tools->search.holds_detection();
    return is_over ? never : d_tools->search.block_end();
}

void frame_finder::scan()
{
    std::optional<detection> found =
        has_searched_all() ? d_tools->search.flush() : d_tools->search.scan(d_streams);
    if (!found)
        return;
    keep_within_stream(*found);
    d_detected = std::move(found);
    ++n_detected;
}

//! A frame on the stream's first sample needs no room before it.
void frame_finder::keep_within_stream(detection& found) const
{
    if (found.arrival >= d_begin)
        found.start = std::max(found.start, d_begin);
}

std::optional<int> frame_finder::read_header(const detection& place)
{
    if (!d_incoming.decoder)
        d_incoming.decoder = d_waveform->make_decoder();
    d_incoming.start = place.start;

    received_frame& frame = d_incoming.frame;
    frame.offset = std::max(place.start, d_begin);
    frame.truncated = frame.crc_ok = false;
    frame.clearest_antenna = place.clearest;
    frame.estimate.n_symbols = 0;
    frame.estimate.n_antennas = static_cast<int>(d_streams.size());
    frame.view = {};
    frame.view.time_domain = true;
    frame.view.cfo_hint = place.cfo_has_rivals ? 0 : place.cfo;
    frame.view.cfo_reach = place.cfo_has_rivals ? d_tools->search.max_cfo() : detection::cfo_reach;
    collect(d_incoming, place, {}, d_header_symbols);

    const std::optional<int> n_symbols = d_incoming.decoder->read_header(frame, d_tools->estimator);
    if (!n_symbols || *n_symbols < d_header_symbols || *n_symbols > d_format.max_symbols())
        return std::nullopt;
    if (!place.cfo_has_rivals && frame.estimate.valid() && frame.estimate.n_symbols > 0)
        frame.view.cfo_hint = frame.estimate.cfo;
    return n_symbols;
}

void frame_finder::open(const detection& place, int n_symbols)
{
    std::swap(d_current, d_incoming);
    d_open = { place, n_symbols, std::nullopt };
    d_current.end = d_cutter.end_of(place, {}, n_symbols);
    d_tools->search.accept(place, d_current.end);
}

int frame_finder::symbols_before(std::int64_t limit) const
{
    const clock_drift drift = d_open->drift.value_or(clock_drift{});
    int count = d_open->n_symbols;
    while (count > d_header_symbols && d_cutter.end_of(d_open->place, drift, count) > limit)
        --count;
    return count;
}

void frame_finder::settle_windows(std::int64_t limit)
{
    detection& place = d_open->place;
    const int n_symbols = symbols_before(limit);
    d_open->drift = d_cutter.measure_drift(d_streams, place, n_symbols);
    const int move = d_trim.measure(d_streams[place.clearest].at(place.start), n_symbols,
                                    place.antennas[place.clearest].unit_scale());
    if (move != 0 && place.start + move >= d_begin) {
        d_trim.apply(move, place);
        d_current.frame.offset = d_current.start = place.start;
    }
    d_current.end = d_cutter.end_of(d_open->place, *d_open->drift, d_open->n_symbols);
    d_tools->search.accept(d_open->place, d_current.end);
}

void frame_finder::close(std::int64_t limit, found_frame& found)
{
    if (!d_open->drift)
        settle_windows(limit);
    const int n_symbols = symbols_before(limit);
    collect(d_current, d_open->place, *d_open->drift, n_symbols);
    if (n_symbols < d_open->n_symbols) {
        ++n_truncated;
        d_current.frame.truncated = true;
        d_current.frame.view.last_symbol_cells.reset();
        d_current.end = d_cutter.end_of(d_open->place, *d_open->drift, n_symbols);
    }
    d_current.n_stated_symbols = d_open->n_symbols;
    d_current.place = std::move(d_open->place);
    d_open.reset();
    std::swap(found, d_current);
}

void frame_finder::collect(found_frame& found,
                           const detection& place,
                           const clock_drift& drift,
                           int n_symbols)
{
    d_cutter.cut(d_streams, place, drift, n_symbols, found.samples);
    found.frame.view.symbols = found.samples.data();
    found.frame.view.n_symbols = n_symbols;
    found.frame.view.antenna_stride = found.samples.size() / d_streams.size();
}

} // namespace gr::sparsechan
