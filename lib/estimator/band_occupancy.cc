// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/band_occupancy.h"

#include "kernels/row_math.h"

#include <numeric>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

constexpr int most_surveyed_symbols = 64;

//! Each bin's power under Hann's window, which keeps leakage out of the guard bands.
real_row windowed_powers(const complex_row& bins, int size)
{
    real_row powers(size, 0);
    for (int bin = 0; bin < size; ++bin)
        powers[bin] =
            std::norm(2.0f * bins[bin] - bins[(bin + size - 1) % size] - bins[(bin + 1) % size]);
    return powers;
}

struct levels {
    double noise, snr;
};

//! The weakest bins are taken for the empty ones.
levels levels_of(const real_row& powers, int size, int n_used, int n_symbols)
{
    // Where the signal is weak and the symbols few, the weakest bins lie this much below the noise.
    constexpr double selection_bias = 1.5;
    const int n_empty = std::max(1, size - n_used);
    list<float> sorted(powers.data(), powers.data() + size);
    std::nth_element(sorted.begin(), sorted.begin() + n_empty - 1, sorted.end());
    const double weakest = std::accumulate(sorted.begin(), sorted.begin() + n_empty, 0.0) / n_empty;
    const double mean = row_math().total(powers) / static_cast<float>(size);
    const double noise =
        std::min(mean, weakest * (1 + selection_bias * weakest / mean / std::sqrt(n_symbols))) +
        1e-30;
    return { noise, (mean / noise - 1) * size / n_used };
}

//! That a bin with \p level times the noise's power holds a carrier, against that it is unused.
double log_odds(double level, double snr, int n_symbols)
{
    // A carrier fades: these are quantiles of an exponential, and their shares.
    constexpr std::pair<double, double> fades[] = {
        { 0.002, 0.01 }, { 0.03, 0.06 }, { 0.25, 0.3 }, { 1, 0.43 }, { 2.6, 0.2 }
    };
    // How often a carrier is left empty, and how often one in no list holds a signal.
    constexpr double empty_share = 1e-4, stray_share = 0.05;
    constexpr double most_nats = 40;
    double odds = 0;
    for (const auto& [fade, share] : fades)
        odds +=
            share * std::exp(std::min(most_nats, n_symbols * (level * (1 - 1 / (1 + snr * fade)) -
                                                              std::log1p(snr * fade))));
    return std::log((odds + empty_share) / (1 - stray_share + stray_share * odds));
}

} // namespace

band_occupancy::band_occupancy(const cell_map& cells,
                               const demodulator& received,
                               std::optional<double> cfo)
    : d_band(cells.carriers()), d_cfo(cfo.value_or(0))
{
    const int size = d_band.fft_len, n_symbols = std::min(cells.n_symbols(), most_surveyed_symbols);
    real_row is_used(d_band.count, 0);
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        row_math().add(cells[symbol].is_data, is_used);
        row_math().add(cells[symbol].known_powers, is_used);
    }
    for (int index = 0; index < d_band.count; ++index) {
        if (is_used[index] == 0)
            continue;
        if (d_runs.empty() || d_runs.back().second != index)
            d_runs.emplace_back(index, index);
        d_runs.back().second = index + 1;
    }

    real_row powers(size, 0);
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        const complex_row bins = received.bins(symbol, 0, size, d_cfo);
        for (int antenna = 0; antenna < received.n_antennas(); ++antenna) {
            const part own(bins, antenna, powers.width());
            row_math().add(cfo ? row_math().powers(*own) : windowed_powers(*own, size), powers);
        }
    }
    const int n_summed = n_symbols * received.n_antennas();
    const auto [noise, snr] = levels_of(powers, size, row_math().count_positive(is_used), n_summed);

    // The window makes neighbours alike, so that two bins tell as much as one.
    const double share = cfo ? 1 : 0.5;
    d_odds.assign(2 * size + 1, 0);
    // Below this SNR a fade sinks into the noise, and its carriers look empty together.
    constexpr double fading_snr = 10;
    for (int bin = 0; bin < size; ++bin) {
        const double odds = share * log_odds(powers[bin] / noise, snr, n_summed);
        d_odds[bin + 1] = d_odds[size + bin + 1] =
            odds > 0 ? odds : odds * snr / (snr + fading_snr);
    }
    std::partial_sum(d_odds.begin(), d_odds.end(), d_odds.begin());
}

double band_occupancy::log_likelihood(double cfo) const
{
    const int size = d_band.fft_len;
    const auto at = [&](int shift) {
        const int first = ((d_band.first + shift) % size + size) % size;
        double total = 0;
        for (const auto& [begin, end] : d_runs)
            total += d_odds[first + end] - d_odds[first + begin];
        return total;
    };
    // Between two whole shifts, the band's edges lie between theirs.
    const double below = std::floor(cfo - d_cfo), beyond = cfo - d_cfo - below;
    return (1 - beyond) * at(static_cast<int>(below)) + beyond * at(static_cast<int>(below) + 1);
}

} // namespace gr::sparsechan
