// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/guard_fold.h"

#include "kernels/median.h"
#include "kernels/rows.h"

#include <volk/volk.h>

#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! Timing to this part of the guard is enough, since the known cells refine it.
constexpr int bins_per_guard = 8;
//! A bin counts for no more than this many times the median, or one click would be taken for a
//! guard. A bin's power scatters less than its products do.
constexpr float most_over_median = 8, most_power_over_median = 2;

//! The highest of a few sums of noise powers lies within so many deviations of the lowest.
constexpr double clear_deviations = 5;
//! Echoes too weak to be seen come late, so they get this share of the room.
constexpr double room_for_late = 0.7;

//! The sums of x[n + lag] conj(x[n]) over runs of \p bin_len samples, and over the antennas.
std::vector<gr_complex>
binned_products(const stream_span& stream, sample_range range, int lag, int bin_len)
{
    const std::int64_t n_bins = std::max<std::int64_t>(range.end - range.begin - lag, 0) / bin_len;
    std::vector<gr_complex> sums(n_bins), own(n_bins);
    for (int antenna = 0; antenna < stream.n_antennas(); ++antenna) {
        const gr_complex* samples = stream.at(antenna, range.begin);
        double size = 0;
        for (gr_complex& sum : own) {
            volk_32fc_x2_conjugate_dot_prod_32fc(&sum, samples + lag, samples, bin_len);
            size += std::abs(sum.real()) + std::abs(sum.imag());
            samples += bin_len;
        }
        // Each antenna has the same say, whatever its gain.
        const auto scale = static_cast<float>(static_cast<double>(n_bins) / size);
        for (std::int64_t bin = 0; std::isfinite(scale) && bin < n_bins; ++bin)
            sums[bin] += own[bin] * scale;
    }
    return sums;
}

void limit_clicks(std::vector<gr_complex>& sums, float most_ratio)
{
    const float most = square(most_ratio) * median_power(sums);
    for (gr_complex& sum : sums)
        if (std::norm(sum) > most && most > 0)
            sum *= std::sqrt(most / std::norm(sum));
}

} // namespace

guard_match fold_guards(const stream_span& stream,
                        sample_range range,
                        const symbol_shape& shape,
                        double symbol_len,
                        double sfo)
{
    range = { std::max(range.begin, stream.begin), std::min(range.end, stream.end) };
    const int lag =
        shape.zero_padded ? 0 : static_cast<int>(std::lround(shape.fft_len / (1 + sfo)));
    const int bin_len = std::max(1, shape.guard_len / bins_per_guard);
    const double period = symbol_len / (1 + sfo) / bin_len;
    std::vector<gr_complex> sums = binned_products(stream, range, lag, bin_len);
    if (size_of(sums) < period + 1)
        return {};
    limit_clicks(sums, shape.blanks_clicks && lag == 0 ? most_power_over_median : most_over_median);

    // A tone, or a DC offset, gives the same product everywhere.
    const auto n_bins = static_cast<double>(sums.size());
    const std::complex<double> mean =
        std::accumulate(sums.begin(), sums.end(), std::complex<double>(),
                        [](std::complex<double> all, gr_complex sum) {
                            return all + std::complex<double>(sum);
                        }) /
        n_bins;
    const auto n_places = static_cast<int>(period);
    std::vector<std::complex<double>> folded(n_places);
    double variance = 0;
    for (int bin = 0; bin < size_of(sums); ++bin) {
        const double symbols = (bin + 0.5) / period;
        const std::complex<double> own = std::complex<double>(sums[bin]) - mean;
        folded[static_cast<int>((symbols - std::floor(symbols)) * n_places)] += own;
        // A burst's level is no evidence for silent guards, but must not hide them either.
        variance += shape.zero_padded ? std::norm(sums[bin] - sums[std::max(bin - 1, 0)]) / 2
                                      : std::norm(own);
    }

    const int width = std::clamp(shape.guard_len / bin_len, 1, n_places - 1);
    const auto height = [&](std::complex<double> sum) {
        return shape.zero_padded ? square(std::min(sum.real(), 0.0)) / 2 : std::norm(sum);
    };
    std::complex<double> sum = std::accumulate(folded.begin(), folded.begin() + width,
                                               std::complex<double>()),
                         best = sum;
    int best_place = 0;
    for (int place = 1; place < n_places; ++place) {
        sum += folded[(place + width - 1) % n_places] - folded[place - 1];
        if (height(sum) > height(best))
            std::tie(best, best_place) = std::pair(sum, place);
    }
    const double share = static_cast<double>(width) / n_places;
    const double snr = height(best) / (variance * share * (1 - share));
    if (!(snr > 0 && std::isfinite(snr)))
        return {};

    // A symbol follows its prefix, or the silence of the one before.
    const int start = (best_place + (shape.zero_padded ? width : 0)) % n_places;
    guard_match match{ { static_cast<double>(range.begin) + start * period / n_places * bin_len, 0,
                         sfo } };
    match.evidence = snr - std::log(2 / share);
    if (lag > 0) {
        match.signal_share = std::sqrt(snr / (share * n_bins * bin_len * stream.n_antennas()));
        match.place.cfo = std::arg(best) / two_pi / lag;
        match.cfo_deviation = 1 / (std::sqrt(2 * snr) * two_pi * lag);
    }
    return match;
}

double clearest_start(const stream_span& stream,
                      const signal_place& strongest,
                      const symbol_shape& shape,
                      double symbol_len,
                      int n_symbols)
{
    const auto lag = static_cast<int>(std::lround(shape.fft_len / (1 + strongest.sfo)));
    const std::complex<double> turn = std::polar(1.0, two_pi * strongest.cfo * lag);
    const int n_bins = std::min(bins_per_guard, shape.guard_len),
              bin_len = shape.guard_len / n_bins;
    std::vector<double> mismatch(n_bins);
    int n_terms = 0;
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        const std::int64_t first = std::llround(strongest.position(symbol * symbol_len));
        if (first < stream.begin || first + shape.guard_len + lag > stream.end)
            continue;
        n_terms += bin_len;
        for (int antenna = 0; antenna < stream.n_antennas(); ++antenna) {
            const gr_complex* samples = stream.at(antenna, first);
            for (int at = 0; at < n_bins * bin_len; ++at)
                mismatch[at / bin_len] += std::norm(std::complex<double>(samples[at + lag]) -
                                                    turn * std::complex<double>(samples[at]));
        }
    }
    // The run of bins that chance could have raised over the least.
    const auto least = std::min_element(mismatch.begin(), mismatch.end());
    const double ceiling = *least * (1 + clear_deviations / std::sqrt(std::max(n_terms, 1)));
    const auto is_unclear = [ceiling](double own) { return own > ceiling; };
    const auto from =
        std::find_if(std::make_reverse_iterator(least), mismatch.rend(), is_unclear).base();
    const auto to = std::find_if(least, mismatch.end(), is_unclear);
    const double window = static_cast<double>(from - mismatch.begin()) +
                          room_for_late * static_cast<double>(to - from);
    return strongest.start + window * bin_len - shape.guard_len;
}

} // namespace gr::sparsechan
