// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/body_cutter.h"

namespace gr::sparsechan::wifi {

body_cutter::body_cutter(const body_shape& shape, const frame_format& format, int n_subchannels)
    : d_width(shape.width), d_training(training_format(shape)), d_trim(format), d_cutter(format)
{
    if (shape.has_short_guard)
        d_reader.emplace(d_training, distinct_preambles(d_training));
    if (d_width < n_subchannels)
        d_channelizer.emplace(n_subchannels / d_width, format.fft_len());
}

int body_cutter::cut(const found_frame& found, int n_symbols, std::vector<gr_complex>& windows)
{
    const frame_excerpt& excerpt = found.excerpt;
    detection& place = d_place = found.place;
    place.cfo = found.frame.view.cfo_hint;
    place.arrival = d_width * (place.arrival + first_body_symbol * symbol_len);
    place.start = d_width * (place.start + first_body_symbol * symbol_len);
    place.last_path *= d_width;
    // A stream that ends with a frame may lack the echoes' share of its last symbol.
    const std::int64_t limit =
        std::min(d_width * (excerpt.length + cp_len / 2),
                 excerpt.streams.front().end() * d_width / excerpt.n_subchannels);
    if (d_reader && place.arrival - d_reader->lead() + d_reader->length() > limit)
        return 0;

    if (excerpt.n_subchannels > 1) // Any that a finder saw was the DC offset, at its edge.
        for (antenna_reading& reading : place.antennas)
            reading.has_tone = false;
    if (d_channelizer)
        narrow(excerpt, place);
    const antenna_streams& streams = d_channelizer ? d_own_band : excerpt.streams;
    const bool is_placed = !d_reader || place_short_guard(streams, place);

    const auto count_with = [&](const clock_drift& drift) {
        int count = n_symbols;
        while (count > 0 && d_cutter.end_of(place, drift, count) > limit)
            --count;
        return count;
    };
    const clock_drift drift = d_cutter.measure_drift(streams, place, count_with({}));
    const gr_complex* first = streams[place.clearest].at(place.start);
    const float scale = place.antennas[place.clearest].unit_scale();
    d_trim.apply(is_placed ? d_trim.measure(first, count_with({}), scale)
                           : d_trim.search(first, count_with({}), scale),
                 place);
    const int count = count_with(drift);
    if (count > 0)
        d_cutter.cut(streams, place, drift, count, windows);
    return count;
}

void body_cutter::narrow(const frame_excerpt& excerpt, detection& place)
{
    const int n_parts = excerpt.n_subchannels / d_width;
    // The excerpt has a block's worth of zeros after it, and the preamble before the first block.
    const int first = d_channelizer->part_len();
    const int reach = d_channelizer->block_len() + d_channelizer->margin();
    d_own_band.resize(excerpt.streams.size());
    for (std::size_t antenna = 0; antenna < d_own_band.size(); ++antenna) {
        const sample_buffer& whole = excerpt.streams[antenna];
        sample_buffer& own = d_own_band[antenna];
        const gr_complex dc = std::exchange(place.antennas[antenna].dc, 0);
        for (own.restart(first); n_parts * own.end() + reach <= whole.end();) {
            d_channelizer->take(whole.at(n_parts * own.end()), dc);
            own.append(d_channelizer->part(excerpt.subchannel / d_width),
                       d_channelizer->part_len());
        }
        own.append_zeros(whole.end() / n_parts - own.end());
    }
}

bool body_cutter::place_short_guard(const antenna_streams& streams, detection& place)
{
    for (std::size_t antenna = 0; antenna < streams.size(); ++antenna) {
        antenna_reading reading = place.antennas[antenna];
        const gr_complex* words = streams[antenna].at(place.arrival - d_reader->lead());
        if (!reading.is_silent() && d_reader->measure(words, reading.dc, place.cfo).evidence > 0)
            d_reader->describe(reading);
    }
    // A beamformer can make paths seem to lie anywhere, but they are still the preamble's.
    const std::int64_t earliest = place.start;
    d_reader->place(place);
    const std::int64_t wanted = place.start;
    place.start = std::clamp<std::int64_t>(wanted, earliest, earliest + d_width * cp_len / 2);
    place.last_path = std::max(0, place.last_path - static_cast<int>(place.start - wanted));
    return place.start == wanted && place.last_path < shortest_prefix(d_training);
}

} // namespace gr::sparsechan::wifi
