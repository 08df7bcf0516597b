// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/frame_collector.h"
#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"
#include "em/require.h"

#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! What the stock receiver leaves of the offset is far less; the pilots' first alias is at 0.8.
constexpr double stock_cfo_reach = 0.25;

//! The first fault is the one reported.
void flag(collected_frame& frame, frame_status status, const char* fault)
{
    if (frame.status == frame_status::ok) {
        frame.status = status;
        frame.fault = fault;
    }
}

void flag_tag(collected_frame& frame, const char* fault)
{
    flag(frame, frame_status::bad_tag, fault);
}

//! Of two tags on one symbol, the later counts.
template <class Entry>
void set_for_symbol(std::vector<Entry>& entries, const Entry& entry)
{
    if (!entries.empty() && entries.back().symbol == entry.symbol)
        entries.pop_back();
    entries.push_back(entry);
}

//! Empties the frame, but keeps the room in its vectors.
void reset(collected_frame& frame)
{
    frame.status = frame_status::ok;
    frame.fault = nullptr;
    frame_view empty;
    empty.pilots = std::move(frame.view.pilots);
    empty.pilots.clear();
    frame.view = std::move(empty);
    frame.user_tags.clear();
    frame.other_tags.clear();
    frame.storage.clear();
}

} // namespace

frame_collector::frame_collector(const frame_format& format,
                                 const stream_format& stream,
                                 bool may_borrow)
    : d_fft_len(format.fft_len()), d_n_ports(format.ports()), d_max_symbols(format.max_symbols()),
      d_may_borrow(may_borrow), d_time_domain(stream.time_domain),
      d_symbols_skipped(stream.symbols_skipped),
      d_length_key(tag_values::key(stream.length_tag_key)),
      d_pilot_key(tag_values::key(stream.pilot_tag_key)),
      d_constellation_key(tag_values::key(stream.constellation_tag_key)),
      d_packet_len_key(tag_values::key(stream.packet_len_tag_key))
{
    std::vector<pmt::pmt_t> taken = { d_length_key };
    for (const auto& [key, name] : { std::pair{ d_pilot_key, "pilot_tag_key" },
                                     { d_constellation_key, "constellation_tag_key" },
                                     { d_packet_len_key, "packet_len_tag_key" } }) {
        require(!key || std::count(taken.begin(), taken.end(), key) == 0, name,
                "is already the key of another tag");
        taken.push_back(key);
    }
    require(d_symbols_skipped >= 0 && d_symbols_skipped <= limits::max_frame_symbols,
            "symbols_skipped", "must be from 0 to ", limits::max_frame_symbols, ", not ",
            d_symbols_skipped);
    set_frame_len(stream.frame_len);
    set_samp_rate(stream.samp_rate);
}

void frame_collector::set_frame_len(int frame_len)
{
    require(frame_len >= 0 && frame_len <= d_max_symbols, "frame_len", "must be from 1 to ",
            d_max_symbols, " at this FFT length, or 0 to follow the tags, not ", frame_len);
    require(frame_len > 0 || d_length_key, "frame_len", "is needed when length_tag_key is empty");
    d_frame_len = frame_len;
}

void frame_collector::set_samp_rate(double samp_rate)
{
    require(std::isfinite(samp_rate) && samp_rate >= 0, "samp_rate",
            "must be above 0, or 0 when it is not known, not ", samp_rate);
    d_given_rate = samp_rate;
}

void frame_collector::restart()
{
    d_frame_is_stale = in_frame();
    d_clock.forget_time();
}

bool frame_collector::collect(input_window& window,
                              const frame_format& format,
                              collected_frame& frame)
{
    if (std::exchange(d_frame_is_stale, false)) {
        cut_short(frame, "the flowgraph was restarted inside it");
        return true;
    }
    d_clock.give_rate(d_given_rate, d_position);
    d_n_antennas = window.n_antennas;
    const gr_complex* unstored = window.items;
    // Each turn reads one symbol's tags, and takes the symbols from there to the next tag.
    while (!window.empty()) {
        const tag_range tags = window.first_tags();
        if (const char* reason = in_frame() ? break_at(tags) : nullptr) {
            cut_short(frame, reason);
            return true;
        }
        d_clock.read(tags, d_position);
        const bool is_frame = in_frame() || open(tags, window.offset, frame);
        if (is_frame)
            for (const tag_t& tag : tags)
                read_tag(tag, frame);

        if (!in_frame()) {
            d_stray_symbols += window.run_length();
            d_clock.forget_time();
            window.take(window.run_length());
            unstored = window.items;
            if (is_frame) // Its length tag was unusable.
                return true;
            continue;
        }
        const auto count = std::min<std::uint64_t>(window.run_length(), d_missing);
        window.take(count);
        d_position -= format.symbol_start(frame.view.n_symbols);
        frame.view.n_symbols += static_cast<int>(count);
        d_position += format.symbol_start(frame.view.n_symbols);
        d_missing -= static_cast<int>(count);
        if (d_missing == 0 || window.empty())
            keep(unstored, window, frame);
        if (d_missing == 0) {
            close(format, frame);
            return true;
        }
    }
    if (!window.is_last || !in_frame())
        return false;
    cut_short(frame, "the stream ends inside it");
    return true;
}

void frame_collector::keep(const gr_complex* first,
                           const input_window& window,
                           collected_frame& frame) const
{
    if (frame.status != frame_status::ok)
        return;
    if (d_may_borrow && d_n_antennas == 1 && d_missing == 0 && frame.storage.empty()) {
        frame.view.symbols = first;
        return;
    }
    for (; first != window.items; first += d_fft_len) {
        for (int antenna = 0; antenna < window.n_antennas; ++antenna) {
            const gr_complex* symbol = window.beside(first, antenna);
            frame.storage.insert(frame.storage.end(), symbol, symbol + d_fft_len);
        }
    }
    frame.view.symbols = frame.storage.data();
    frame.view.antenna_stride = d_fft_len;
    frame.view.symbol_stride = d_n_antennas * d_fft_len;
}

void frame_collector::cut_short(collected_frame& frame, const char* reason)
{
    flag(frame, frame_status::truncated, reason);
    frame.view.symbols = nullptr;
    d_missing = 0;
    d_clock.forget_time();
}

//! Why the open frame cannot go on at a symbol with these tags, or null when it can.
const char* frame_collector::break_at(tag_range tags) const
{
    if (tags.find(d_length_key))
        return "another frame begins inside it";
    return d_clock.marks_gap(tags, d_position) ? "the radio's tags mark a gap inside it" : nullptr;
}

//! Says whether a frame starts at this symbol. If its length is unusable, it ends here too.
bool frame_collector::open(tag_range tags, std::uint64_t offset, collected_frame& frame)
{
    const tag_t* length_tag = tags.find(d_length_key);
    d_missing = d_frame_len;
    if (!length_tag && d_missing == 0)
        return false;

    reset(frame);
    frame.offset = offset;
    frame.samp_rate = d_clock.rate();
    frame.view.time_domain = d_time_domain;
    frame.view.symbols_skipped = d_symbols_skipped;
    d_packet_len.reset();

    if (length_tag) {
        const std::int64_t length = tag_values::integer(length_tag->value).value_or(0);
        if (length <= 0)
            flag_tag(frame, "its length tag is not an integer above 0");
        else if (length > d_max_symbols)
            flag(frame, frame_status::too_long, "its length is past the limit for this FFT length");
        else
            d_missing = static_cast<int>(length);
    }
    return true;
}

void frame_collector::read_tag(const tag_t& tag, collected_frame& frame)
{
    if (tag.key == d_length_key)
        return;
    bool is_for_user = !read_cells_tag(tag, frame) && tag.offset == frame.offset;
    if (is_for_user) {
        read_hint(tag, frame);
        is_for_user = !tag_keys().is_hint(tag.key);
        if (tag.key == d_packet_len_key) {
            d_packet_len = tag_values::integer(tag.value);
            if (d_packet_len.value_or(-1) < 0)
                flag_tag(frame, "its packet length tag is not an integer of 0 or more");
        }
    }
    (is_for_user ? frame.user_tags : frame.other_tags).push_back(tag);
}

//! Says whether this is a pilots tag or a constellation tag.
bool frame_collector::read_cells_tag(const tag_t& tag, collected_frame& frame) const
{
    const int symbol = frame.view.n_symbols;
    if (tag.key == d_pilot_key) {
        if (const gr_complex* cells = tag_values::cells(tag.value, d_n_ports * d_fft_len))
            set_for_symbol(frame.view.pilots, { symbol, cells });
        else
            flag_tag(frame,
                     "a pilots tag is not a c32vector of fft_len finite values for each port");
        return true;
    }
    if (tag.key == d_constellation_key) {
        std::size_t count = 0;
        const bool is_vector = tag.value->is_c32vector();
        const gr_complex* points = is_vector ? pmt::c32vector_elements(tag.value, count) : nullptr;
        if (is_vector && !constellation_fault(points, count))
            set_for_symbol(frame.view.constellations, { symbol, points, static_cast<int>(count) });
        else
            flag_tag(frame, "a constellation tag is not a c32vector of at most 4096 finite points");
        return true;
    }
    return false;
}

void frame_collector::read_hint(const tag_t& tag, collected_frame& frame) const
{
    frame_view& view = frame.view;
    if (tag.key == tag_keys().cfo_hint || tag.key == tag_keys().stock_shift) {
        const auto cfo = tag_values::real(tag.value);
        if (cfo && std::abs(*cfo) <= static_cast<double>(d_fft_len))
            view.cfo_hint = *cfo;
        else
            flag_tag(frame, "its offset tag is not a number of carriers within the band");
        if (tag.key == tag_keys().stock_shift && !view.cfo_reach)
            view.cfo_reach = stock_cfo_reach;
    } else if (tag.key == tag_keys().cfo_reach) {
        const double reach = tag_values::real(tag.value).value_or(-1);
        if (reach >= 0)
            view.cfo_reach = std::min(reach, static_cast<double>(d_fft_len) / 2);
        else
            flag_tag(frame, "its cfo_reach tag is not a number of 0 or more");
    } else if (tag.key == tag_keys().format_rate) {
        const double rate = tag_values::real(tag.value).value_or(0);
        if (rate <= 0)
            flag_tag(frame, "its format_rate tag is not a number above 0");
        else if (d_given_rate == 0)
            frame.samp_rate = rate;
    } else if (tag.key == tag_keys().stock_response) {
        view.response_hint = tag_values::cells(tag.value, d_n_antennas * d_n_ports * d_fft_len);
        if (!view.response_hint)
            flag_tag(frame, "ofdm_sync_chan_taps is not a c32vector of fft_len finite values "
                            "for each antenna and port");
    }
}

void frame_collector::close(const frame_format& format, collected_frame& frame)
{
    frame_view& view = frame.view;
    if (frame.status != frame_status::ok)
        view.symbols = nullptr;

    const int n_data_symbols = view.n_symbols - format.n_sync_words();
    if (d_packet_len >= 0 && n_data_symbols > 0) {
        const auto occupied = [&](int index) {
            return static_cast<std::int64_t>(
                format.occupied_carriers_at(d_symbols_skipped + index).size());
        };
        std::int64_t left = *d_packet_len;
        for (int index = 0; index + 1 < n_data_symbols; ++index)
            left -= occupied(index);
        view.last_symbol_cells = std::clamp<std::int64_t>(left, 0, occupied(n_data_symbols - 1));
    }
}

} // namespace gr::sparsechan
