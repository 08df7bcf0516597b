// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/chirp_resolver.h"

#include "sync/preamble.h"

#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

using complex = std::complex<double>;

//! Shorter prefixes tell no timing.
constexpr int least_prefix = 4;
//! Of a chirp's cells, more than this share bend alike, even with DC or its edges cut out.
constexpr double chirp_share = 0.7;
//! Noise reaches this at one start in 20,000.
constexpr double prefix_evidence = 10;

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
    return steady > chirp_share * total && shortest_prefix(format) >= least_prefix;
}

chirp_resolver::chirp_resolver(const frame_format& format,
                               int n_symbols,
                               bool has_header,
                               double max_cfo)
    : d_fft_len(format.fft_len())
{
    for (int symbol = 0; symbol < n_symbols; ++symbol)
        d_prefixes.push_back(
            { static_cast<int>(format.symbol_start(symbol)), format.cp_len_at(symbol) });
    d_view.n_symbols = n_symbols;
    d_view.time_domain = true;
    d_view.cfo_reach = max_cfo;
    // A header has points of its own.
    if (has_header)
        d_view.constellations = { { format.n_sync_words(), nullptr, 0 } };
}

chirp_resolver::place chirp_resolver::resolve(const std::vector<const gr_complex*>& antennas,
                                              int clearest,
                                              double cfo,
                                              frame_estimator& estimator)
{
    const std::optional<place> aligned = align_prefixes(antennas[clearest]);
    if (!aligned)
        return { 0, cfo, true };
    // The prefixes align on the middle of the paths, so the windows start early.
    d_windows.clear();
    for (const gr_complex* samples : antennas) {
        for (const prefix& each : d_prefixes) {
            const gr_complex* window = samples + aligned->start + each.start + each.length / 2;
            d_windows.insert(d_windows.end(), window, window + d_fft_len);
        }
    }
    d_view.symbols = d_windows.data();
    estimator.compute(d_view, d_estimate);

    if (d_estimate.noise_var == 0)
        return { 0, cfo, true };
    return { aligned->start - reach(),
             d_estimate.cfo + std::remainder(aligned->cfo - d_estimate.cfo, 1),
             !d_estimate.valid() };
}

std::optional<chirp_resolver::place> chirp_resolver::align_prefixes(const gr_complex* samples)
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
    // Elsewhere the products are noise, whose power the prefixes hardly raise.
    double power = 0, n_pairs = 0;
    for (std::size_t at = 1; at < d_sums.size(); ++at)
        power += std::norm(d_sums[at] - d_sums[at - 1] - background);
    for (const prefix& each : d_prefixes)
        n_pairs += each.length;
    const double chance = n_pairs * power / static_cast<double>(d_sums.size() - 1);
    if (std::norm(best) < prefix_evidence * chance)
        return std::nullopt;
    return place{ best_start, std::arg(best) / (2 * GR_M_PI), false };
}

} // namespace gr::sparsechan
