// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/window_cutter.h"

#include "sync/tone_removal.h"

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! A tone is fitted to about this many symbols at a time, so that it may drift.
constexpr int symbols_per_tone = 16;

} // namespace

window_cutter::window_cutter(const frame_format& format)
    : d_format(format), d_drift(format), d_repair(format)
{
}

clock_drift
window_cutter::measure_drift(const antenna_streams& streams, const detection& place, int n_symbols)
{
    return d_drift.measure(streams[place.clearest].at(place.start), n_symbols,
                           place.antennas[place.clearest].unit_scale());
}

std::int64_t
window_cutter::end_of(const detection& place, const clock_drift& drift, int n_symbols) const
{
    const std::int64_t length = d_format.symbol_start(n_symbols);
    return place.start + length + drift.lateness(length - d_format.fft_len());
}

void window_cutter::cut(const antenna_streams& streams,
                        const detection& place,
                        const clock_drift& drift,
                        int n_symbols,
                        std::vector<gr_complex>& windows)
{
    const int fft_len = d_format.fft_len();
    windows.clear();
    for (int antenna = 0; antenna < static_cast<int>(streams.size()); ++antenna) {
        const antenna_reading& reading = place.antennas[antenna];
        const gr_complex* samples =
            cleaned(streams[antenna], reading, place.start, end_of(place, drift, n_symbols));
        d_sources.clear();
        for (int symbol = 0; symbol < n_symbols; ++symbol) {
            const gr_complex* end = samples + (end_of(place, drift, symbol + 1) - place.start);
            d_sources.push_back(end - fft_len);
            windows.insert(windows.end(), end - fft_len, end);
        }
        gr_complex* rows = &windows[static_cast<std::size_t>(antenna) * n_symbols * fft_len];
        if (!reading.is_silent())
            d_repair.mend(place, antenna, d_sources, rows);

        for (int symbol = 0; drift.rate != 0 && symbol < n_symbols; ++symbol)
            turn_back(rows + static_cast<std::size_t>(symbol) * fft_len,
                      drift.lateness(d_format.symbol_start(symbol + 1) - fft_len), drift.turn);
    }
}

const gr_complex* window_cutter::cleaned(const sample_buffer& stream,
                                         const antenna_reading& reading,
                                         std::int64_t start,
                                         std::int64_t end)
{
    if (reading.dc == gr_complex{} && !reading.has_tone)
        return stream.at(start);
    const std::int64_t length = end - start;
    d_cleaned.resize(length);
    std::transform(stream.at(start), stream.at(end), d_cleaned.begin(),
                   [dc = reading.dc](gr_complex sample) { return sample - dc; });
    for (int symbol = 0; reading.has_tone; symbol += symbols_per_tone) {
        const bool is_last = d_format.symbol_start(symbol + 2 * symbols_per_tone) > length;
        const std::int64_t from = d_format.symbol_start(symbol);
        const std::int64_t to = is_last ? length : d_format.symbol_start(symbol + symbols_per_tone);
        remove_tone(&d_cleaned[from], static_cast<int>(to - from));
        if (is_last)
            break;
    }
    return d_cleaned.data();
}

//! A symbol repeats after one FFT length, but for the \p turn of the carrier offset.
void window_cutter::turn_back(gr_complex* window, std::int64_t lateness, gr_complex turn) const
{
    const int fft_len = d_format.fft_len();
    const std::int64_t shift = (lateness % fft_len + fft_len) % fft_len;
    const std::int64_t periods = (lateness - shift) / fft_len;
    std::rotate(window, window + fft_len - shift, window + fft_len);
    const gr_complex unwrapped = std::polar(1.0f, -std::arg(turn) * static_cast<float>(periods));
    const gr_complex wrapped = unwrapped * std::conj(turn);
    for (int at = 0; at < fft_len; ++at)
        window[at] *= at < shift ? wrapped : unwrapped;
}

} // namespace gr::sparsechan
