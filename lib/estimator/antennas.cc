// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/antennas.h"

#include "estimator/stages.h"

namespace gr::sparsechan {
namespace {

//! Beyond these, the level could not be scaled away, or put back into the estimate.
constexpr float faintest = 1e-35f, loudest = 1e35f;
//! Fading and chance make peaks differ this much. A higher one may be gain, or garbage.
constexpr float usual_peak_ratio = 2;
//! Taking noise that differs by this factor for even loses 0.05 dB.
constexpr double harmless_unevenness = 1.25;
//! A saturated antenna has less than the first share of the best SNR, and a dead one the second.
constexpr double saturated_snr = 0.5, dead_snr = 0.1;
//! The kurtosis of complex Gaussian samples is 2, give or take 2 over the root of their number.
//! Clipping that leaves an SNR of 20 dB takes this much from it.
constexpr double kurtosis_std = 2, clipped_kurtosis = 0.3;

float peak_of(const frame_view& view, int antenna, int fft_len)
{
    const bool is_packed = view.symbol_at(0, 1, fft_len) == view.symbols + fft_len;
    const int run = is_packed ? view.n_symbols : 1;
    float peak = 0;
    for (int symbol = 0; symbol < view.n_symbols; symbol += run)
        peak = std::max(peak, kernels::peak_of(view.symbol_at(antenna, symbol, fft_len),
                                               std::size_t{ 1 } * run * fft_len));
    return peak;
}

list<error_sum> noise_of_each(const frame& given, const frame_fit& fit)
{
    const int width = given.carriers().width();
    const kernels::carrier_sums& sums = fit.sums.carriers;
    list<error_sum> noise;
    for (int antenna = 0; antenna < given.shape().antennas; ++antenna) {
        const double count = std::max(1.0f, row_math().total(*part(sums.count, antenna, width)));
        noise.push_back(
            { std::max<double>(row_math().dot(*part(sums.residual, antenna, width),
                                              *part(fit.weights.carriers, antenna, width)),
                               count * least_interference(fit.seen) + 1e-30),
              count });
    }
    return noise;
}

bool is_even(const list<error_sum>& noise)
{
    const auto [quietest, noisiest] =
        std::minmax_element(noise.begin(), noise.end(),
                            [](error_sum a, error_sum b) { return a.variance() < b.variance(); });
    return em::evidence_of_excess(*noisiest, *quietest, harmless_unevenness) <
           em::one_in::thousand + std::log(noise.size());
}

double kurtosis_of(const frame& given, int antenna)
{
    double second = 1e-30, fourth = 0;
    for (int symbol = 0; symbol < given.cells.n_symbols(); ++symbol) {
        const real_row powers = row_math().powers(given.received.samples(antenna, symbol));
        second += row_math().total(powers);
        fourth += row_math().dot(powers, powers);
    }
    return fourth * given.cells.n_symbols() * given.carriers().fft_len / square(second);
}

double snr_of(const antenna_level& level) { return level.power / level.noise_share; }

int best_of(const list<antenna_level>& levels)
{
    const auto by_snr = [](const auto& a, const auto& b) { return snr_of(a) < snr_of(b); };
    return static_cast<int>(std::max_element(levels.begin(), levels.end(), by_snr) -
                            levels.begin());
}

} // namespace

live_antennas find_live_antennas(const frame_view& view, const options& opt, int fft_len)
{
    live_antennas found;
    float least = HUGE_VALF, most = 0;
    for (int antenna = 0; antenna < opt.antennas.size(); ++antenna) {
        const float peak = peak_of(view, antenna, fft_len);
        if (peak > loudest)
            found.fault = frame_status::not_finite;
        if (peak > loudest || peak < faintest)
            continue;
        found.inputs.push_back({ antenna, peak });
        least = std::min(least, peak);
        most = std::max(most, peak);
    }
    if (found.inputs.empty())
        return found;
    // A noise variance that is given is that of every antenna.
    const float shared = opt.noise_var ? most : std::min(most, usual_peak_ratio * least);
    // A power of two changes no digit.
    const float scale = std::ldexp(1.0f, -std::ilogb(shared));
    for (antenna_input& own : found.inputs)
        own.scale = own.scale > shared ? scale * (least / own.scale) : scale;
    return found;
}

std::optional<list<antenna_input>> with_even_noise(const frame& given, const frame_fit& fit)
{
    if (given.antennas.size() == 1 || given.opt.noise_var || is_even(noise_of_each(given, fit)))
        return std::nullopt;
    const list<antenna_level> levels = levels_of(given, fit);
    const int best = best_of(levels);
    const double n_samples = 1.0 * given.cells.n_symbols() * given.carriers().fft_len;
    const double by_chance =
        kurtosis_std * std::sqrt(2 * em::squared_deviations(em::one_in::thousand) / n_samples);
    std::optional<double> unclipped;
    const auto is_saturated = [&](int antenna) {
        if (snr_of(levels[antenna]) > saturated_snr * snr_of(levels[best]))
            return false;
        if (!unclipped)
            unclipped = std::min(2.0, kurtosis_of(given, best));
        return kurtosis_of(given, antenna) < *unclipped - std::max(clipped_kurtosis, by_chance);
    };
    list<antenna_input> made;
    for (int antenna = 0; antenna < size_of(levels); ++antenna) {
        if (is_saturated(antenna))
            continue;
        const double factor = std::sqrt(levels[best].noise_share / levels[antenna].noise_share);
        made.push_back(given.antennas[antenna]);
        made.back().scale *= static_cast<float>(factor);
    }
    return made;
}

list<antenna_level> levels_of(const frame& given, const frame_fit& fit)
{
    const auto [n_antennas, n_ports] = given.shape();
    const int width = given.carriers().width() * n_ports;
    const real_row is_used = repeated(given.cells.is_used(), given.carriers().width(), n_ports);
    const complex_row response = given.radios.applied_to(fit.channel.response);
    list<antenna_level> levels(n_antennas);
    for (int antenna = 0; antenna < n_antennas; ++antenna)
        levels[antenna].power =
            row_math().energy(*part(response, antenna, width), is_used) / row_math().total(is_used);
    if (n_antennas == 1)
        return levels;

    const list<error_sum> noise = noise_of_each(given, fit);
    double mean = 0;
    for (const error_sum& own : noise)
        mean += own.variance() / n_antennas;
    for (int antenna = 0; antenna < n_antennas && !given.opt.noise_var; ++antenna)
        levels[antenna].noise_share = noise[antenna].variance() / mean;
    const double best_snr = snr_of(levels[best_of(levels)]),
                 of_noise = fit.noise_var * em::most_by_chance(fit.channel.freedom / n_antennas,
                                                               em::one_in::ten_thousand);
    for (antenna_level& own : levels)
        own.is_dead = snr_of(own) < dead_snr * best_snr &&
                      snr_of(own) * fit.seen.total_weight / n_antennas < of_noise;
    return levels;
}

} // namespace gr::sparsechan
