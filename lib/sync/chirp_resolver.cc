// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/chirp_resolver.h"

#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace gr::sparsechan {
namespace {

using complex = std::complex<double>;

constexpr int least_prefix = 4;

//! The cells of one symbol, with NaN for data.
std::vector<gr_complex> cells_sent(const frame_format& format, int symbol)
{
    if (symbol < format.n_sync_words())
        return format.sync_words()[symbol];
    const int row = symbol - format.n_sync_words();
    std::vector<gr_complex> cells(format.fft_len());
    for (int carrier : format.occupied_carriers_at(row))
        cells[format.bin(carrier)] = NAN;
    const std::vector<int>& pilots = format.pilot_carriers_at(row);
    for (std::size_t index = 0; index < pilots.size(); ++index)
        cells[format.bin(pilots[index])] = format.pilot_symbols_at(row)[index];
    return cells;
}

} // namespace

//! A chirp's phase has the same second difference all along its carriers.
bool chirp_resolver::suits(const frame_format& format)
{
    double steady = 0, total = 0;
    for (std::vector<gr_complex> word : format.sync_words()) {
        word.erase(std::remove(word.begin(), word.end(), gr_complex{}), word.end());
        complex bends;
        for (std::size_t at = 2; at < word.size(); ++at, ++total)
            bends += std::polar(1.0f, std::arg(word[at]) - 2 * std::arg(word[at - 1]) +
                                          std::arg(word[at - 2]));
        steady += std::abs(bends);
    }
    const std::vector<int>& prefixes = format.cp_len();
    return steady > 0.7 * total &&
           *std::min_element(prefixes.begin(), prefixes.end()) >= least_prefix;
}

chirp_resolver::chirp_resolver(const frame_format& format, int n_symbols, double max_cfo)
    : d_fft_len(format.fft_len()), d_max_cfo(std::min(max_cfo, d_fft_len / 2.0 - 2)),
      d_columns(d_fft_len), d_fft(d_fft_len),
      d_spectra(3 * static_cast<std::size_t>(n_symbols) * d_fft_len), d_powers(d_fft_len)
{
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        d_prefixes.push_back(
            { static_cast<int>(format.symbol_start(symbol)), format.cp_len_at(symbol) });
        const std::vector<gr_complex> cells = cells_sent(format, symbol);
        for (int bin = 0; bin < d_fft_len; ++bin)
            if (cells[bin] != gr_complex{})
                d_columns[bin].push_back(
                    { symbol, std::isnan(cells[bin].real()) ? 0 : cells[bin] });
    }
    for (std::vector<cell>& column : d_columns) {
        float energy = 0;
        for (const cell& each : column)
            energy += std::norm(each.value);
        for (cell& each : column)
            each.value /= energy > 0 ? std::sqrt(energy) : 1;
    }
}

chirp_resolver::place chirp_resolver::resolve(const gr_complex* samples, double cfo)
{
    const auto [start, fraction] = align_prefixes(samples);
    demodulate(samples + start, fraction);
    limit_interference();
    // A sweep mistakes a path's delay for about as many carriers. Look-alikes that lie further off
    // lack too much of the band to have been preferred.
    const double furthest = std::max(d_prefixes.front().length, d_fft_len / 8);
    const double limit = d_max_cfo + 0.5;
    const double near = std::clamp(cfo, -d_max_cfo, d_max_cfo);
    const int shift =
        best_shift(static_cast<int>(std::ceil(std::max(near - furthest, -limit) - fraction)),
                   static_cast<int>(std::floor(std::min(near + furthest, limit) - fraction)));
    return { start - reach(), fraction + shift };
}

//! The prefixes align on the middle of the paths, so the windows start early.
int chirp_resolver::window_start(int symbol) const
{
    return d_prefixes[symbol].start + d_prefixes[symbol].length - least_prefix / 2;
}

chirp_resolver::place chirp_resolver::align_prefixes(const gr_complex* samples)
{
    // Running sums of each sample's product with the one a symbol later.
    d_sums.resize(span() - d_fft_len + 1);
    for (std::size_t at = 0; at + 1 < d_sums.size(); ++at)
        d_sums[at + 1] = d_sums[at] + complex(samples[at + d_fft_len] * std::conj(samples[at]));

    // A tone adds the same product everywhere.
    const complex background = d_sums.back() / static_cast<double>(d_sums.size() - 1);

    int best_start = 0;
    complex best;
    for (int start = 0; start <= 2 * reach(); ++start) {
        complex sum;
        for (const prefix& each : d_prefixes)
            sum += d_sums[start + each.start + each.length] - d_sums[start + each.start] -
                   background * static_cast<double>(each.length);
        if (std::norm(sum) > std::norm(best)) {
            best = sum;
            best_start = start;
        }
    }
    return { best_start, std::arg(best) / (2 * GR_M_PI) };
}

void chirp_resolver::demodulate(const gr_complex* samples, double cfo)
{
    const double turn = -2 * GR_M_PI * cfo / d_fft_len;
    const complex step = std::polar(1.0, turn);
    for (int symbol = 0; symbol < static_cast<int>(d_prefixes.size()); ++symbol) {
        const int first = window_start(symbol);
        complex phase = std::polar(1.0, turn * first);
        for (int at = 0; at < d_fft_len; ++at, phase *= step)
            d_fft.get_inbuf()[at] = samples[first + at] * gr_complex(phase);
        d_fft.execute();
        std::copy_n(d_fft.get_outbuf(), d_fft_len, row(symbol));
    }
}

//! No carrier counts for more than a few typical ones. Also repeats each row.
void chirp_resolver::limit_interference()
{
    const int n_symbols = static_cast<int>(d_prefixes.size());
    std::fill(d_powers.begin(), d_powers.end(), 0.0f);
    for (int symbol = 0; symbol < n_symbols; ++symbol)
        for (int at = 0; at < d_fft_len; ++at)
            d_powers[at] += std::norm(row(symbol)[at]);

    d_scores = d_powers;
    const auto n_used = std::count_if(d_columns.begin(), d_columns.end(),
                                      [](const auto& column) { return !column.empty(); });
    const auto typical = d_scores.begin() + n_used / 2;
    std::nth_element(d_scores.begin(), typical, d_scores.end(), std::greater<>());
    for (int at = 0; at < d_fft_len; ++at) {
        const float weight =
            d_powers[at] > 3 * *typical ? std::sqrt(3 * *typical / d_powers[at]) : 1;
        for (int symbol = 0; symbol < n_symbols; ++symbol) {
            gr_complex* cells = row(symbol);
            cells[at - d_fft_len] = cells[at + d_fft_len] = cells[at] *= weight;
        }
    }
}

//! The shift at which most energy is explained, by any channel and any data.
int chirp_resolver::best_shift(int lowest, int highest)
{
    const int n_shifts = std::max(1, highest - lowest + 1);
    // A shift also turns each symbol against the one before.
    d_turns.clear();
    for (int symbol = 0; symbol < static_cast<int>(d_prefixes.size()); ++symbol) {
        const double angle = -2 * GR_M_PI * window_start(symbol) / d_fft_len;
        const complex step = std::polar(1.0, angle);
        complex turn = std::polar(1.0, angle * lowest);
        for (int shift = 0; shift < n_shifts; ++shift, turn *= step)
            d_turns.emplace_back(turn);
    }

    d_scores.assign(n_shifts, 0);
    for (int bin = 0; bin < d_fft_len; ++bin) {
        if (d_columns[bin].empty())
            continue;
        d_matches.assign(n_shifts, 0);
        for (const auto& [symbol, value] : d_columns[bin]) {
            const gr_complex* seen = row(symbol) + (bin - d_fft_len / 2 + lowest);
            const gr_complex* turns = &d_turns[static_cast<std::size_t>(symbol) * n_shifts];
            if (value == gr_complex{})
                for (int shift = 0; shift < n_shifts; ++shift)
                    d_scores[shift] += std::norm(seen[shift]);
            else
                for (int shift = 0; shift < n_shifts; ++shift)
                    d_matches[shift] += seen[shift] * turns[shift] * std::conj(value);
        }
        for (int shift = 0; shift < n_shifts; ++shift)
            d_scores[shift] += std::norm(d_matches[shift]);
    }
    const auto best = std::max_element(d_scores.begin(), d_scores.end());
    return lowest + static_cast<int>(best - d_scores.begin());
}

} // namespace gr::sparsechan
