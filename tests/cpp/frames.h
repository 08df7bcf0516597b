// SPDX-License-Identifier: GPL-3.0-or-later
// Frames of a known channel, made in double precision.
#pragma once

#include "reference.h"

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan::test {

enum class known_cells { sync_words, comb, scattered, tags };

//! QPSK on the middle three quarters of the band. Pilots are on every fourth carrier.
inline frame_format::arguments make_layout(int fft_len, known_cells kind)
{
    std::mt19937 generator(fft_len);
    const series points = qam(2, 2);
    const auto draw = [&] { return gr_complex(points[generator() % points.size()]); };
    const int edge = 3 * fft_len / 8;
    carrier_sets occupied(1),
        pilots(kind == known_cells::scattered ? 4 : kind == known_cells::comb);
    symbol_sets values(pilots.size()), words(kind == known_cells::sync_words ? 2 : 0);
    for (int carrier = -edge; carrier <= edge; ++carrier) {
        occupied[0].push_back(carrier);
        if (const std::size_t set = (carrier + edge) % 4; set < pilots.size()) {
            pilots[set].push_back(carrier);
            values[set].push_back(draw());
        }
        for (auto& word : words) {
            word.resize(fft_len);
            word[carrier + fft_len / 2] = draw();
        }
    }
    return { fft_len, { fft_len / 8 }, occupied, pilots, values, words, rounded(points) };
}

//! The response of a path at unit gain, with DC in the middle.
inline series path_response(double delay, int fft_len)
{
    series response(fft_len);
    for (int bin = 0, carrier = -(fft_len / 2); bin < fft_len; ++bin, ++carrier)
        response[bin] = turned(-carrier * delay / fft_len);
    return response;
}

struct radio_link {
    int n_symbols = 12;
    std::vector<double> delays = { 0.4, 3.3, 6.7 };
    double cfo = 0.23;
    double noise_var = 1e-3;
    //! Turns that path p gains in one FFT length are p times this.
    double doppler = 0;
    //! Every second symbol has a tag with pilots on every second carrier up to this one.
    int tagged_edge = 0;
    bool time_domain = false;
    unsigned seed = 1;
};

struct known_frame {
    known_frame(const frame_format& format, const radio_link& given)
        : channel(given), fft_len(format.fft_len())
    {
        std::mt19937 generator(channel.seed);
        table paths;
        for (double delay : channel.delays) {
            const auto order = static_cast<double>(gains.size());
            gains.push_back(0.85 * std::pow(0.5, order) * turned(0.1 + 0.37 * order));
            paths.push_back(path_response(delay, fft_len));
        }
        for (int symbol = 0; symbol < channel.n_symbols; ++symbol) {
            starts.push_back(symbol == 0 ? 0 : starts.back() + fft_len + format.cp_len_at(symbol));
            sent.push_back(draw_symbol(format, symbol, generator));
            series cells = product(random_series(fft_len, generator),
                                   series(fft_len, std::sqrt(channel.noise_var)));
            for (std::size_t p = 0; p < paths.size(); ++p) {
                const complex gain =
                    gains[p] * turned(channel.doppler * p * starts.back() / fft_len);
                for (int bin = 0; bin < fft_len; ++bin)
                    cells[bin] += gain * paths[p][bin] * sent.back()[bin];
            }
            samples.push_back(shifted(samples_of(cells), channel.cfo, -starts.back()));
            for (const complex& value :
                 channel.time_domain ? samples.back() : cells_of(samples.back()))
                values.emplace_back(value);
        }
    }

    frame_view view() const
    {
        frame_view made;
        made.symbols = values.data();
        made.n_symbols = channel.n_symbols;
        made.time_domain = channel.time_domain;
        for (const auto& tag : tags)
            made.pilots.push_back({ 2 * static_cast<int>(made.pilots.size()), tag.data() });
        return made;
    }

    radio_link channel;
    int fft_len;
    series gains;
    //! For each symbol: the start of its FFT window, its cells as sent, its samples as received.
    std::vector<double> starts;
    table sent, samples;
    //! What the estimator is given.
    std::vector<gr_complex> values;
    symbol_sets tags;

private:
    series draw_symbol(const frame_format& format, int symbol, std::mt19937& generator)
    {
        const int index = symbol - format.n_sync_words();
        if (index < 0)
            return { format.sync_words()[symbol].begin(), format.sync_words()[symbol].end() };
        const auto& points = format.constellation();
        series cells(fft_len);
        for (int carrier : format.occupied_carriers_at(index))
            cells[format.bin(carrier)] = points.empty()
                                             ? random_series(1, generator)[0]
                                             : complex(points[generator() % points.size()]);
        const gr_complex* pilot = format.pilot_symbols_at(index).data();
        for (int carrier : format.pilot_carriers_at(index))
            cells[format.bin(carrier)] = *pilot++;
        if (channel.tagged_edge > 0 && symbol % 2 == 0) {
            auto& tag = tags.emplace_back(fft_len);
            for (int carrier = -channel.tagged_edge; carrier <= channel.tagged_edge; carrier += 2)
                cells[format.bin(carrier)] = tag[format.bin(carrier)] =
                    generator() % 2 == 0 ? 1 : -1;
        }
        return cells;
    }
};

} // namespace gr::sparsechan::test
