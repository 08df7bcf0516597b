// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/window_repair.h"

#include "grid/used_bins.h"
#include "kernels/sample_sums.h"
#include "sync/preamble.h"

#include <Eigen/Cholesky>
#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace gr::sparsechan {
namespace {

//! More empty carriers, or more samples of a prefix, tell little more.
constexpr std::size_t most_empty_carriers = 24;
constexpr int least_pairs = 4, most_pairs = 32;
//! Fewer empty carriers confirm nothing.
constexpr Eigen::Index least_empty_carriers = 3;

//! The prefixes may be cleaner than this, but an offset that is not exact leaks as much.
constexpr float least_noise = 1e-4f;

//! A sample of random data exceeds this times the mean power once in 160,000.
constexpr float impulse_ratio = 12;
//! Beside an impulse, this much is taken for a part of it.
constexpr float fringe_ratio = 4;
//! An impulse covers at most one in so many of a window's samples.
constexpr int impulse_sparsity = 4;
//! No more samples than this are worked out from the empty carriers; more are left blank.
constexpr std::size_t most_filled = 24;
//! Constant data makes one peak of a symbol. Among data like it that has at most the first of these
//! times the others' energy; beside a header, a sync word or a half-empty last symbol, the second.
constexpr float peaks_among_data = 2.2f, peaks_elsewhere = 6;
//! An impulse fills the empty carriers to at least this times their noise.
constexpr float impulse_to_noise = 2.5f;
//! A repair must leave at most this of the energy in the empty carriers.
constexpr float confirming_drop = 0.5f;

//! A steady gain is taken for a changing one in this share of symbols, before it is confirmed.
constexpr double false_change_rate = 1e-3;
//! It must also be this far beyond the noise of the whole frame, which few samples can understate.
constexpr float change_to_noise = 40;
//! With more of the power in noise, the empty carriers show nothing else.
constexpr float most_noise = 0.1f;
//! A smaller change interferes by less than -35 dB; a greater one has lost the symbol.
constexpr float least_change = 0.04f, greatest_ratio = 30;

std::vector<int> empty_carriers(const frame_format& format)
{
    const std::vector<int> used = bins_in_use(format);
    std::vector<int> carriers;
    // A transmitter may leak into DC.
    for (int bin = 0; bin < format.fft_len(); ++bin)
        if (bin != format.bin(0) && !std::binary_search(used.begin(), used.end(), bin))
            carriers.push_back(bin - format.bin(0));
    return carriers;
}

//! The entry with the median key. Keys that are NaN count as the highest.
std::pair<float, int> median_of(std::vector<std::pair<float, int>>& entries)
{
    for (auto& [key, index] : entries)
        key = std::isnan(key) ? HUGE_VALF : key;
    const auto middle = entries.begin() + static_cast<std::ptrdiff_t>(entries.size() / 2);
    std::nth_element(entries.begin(), middle, entries.end());
    return *middle;
}

} // namespace

window_repair::window_repair(const frame_format& format)
    : d_format(format), d_fft_len(format.fft_len()), d_cp_len(shortest_prefix(format)),
      d_turns(d_fft_len)
{
    const std::vector<int> carriers = empty_carriers(format);
    const std::size_t count = std::min(carriers.size(), most_empty_carriers);
    d_empty_carriers.resize(static_cast<Eigen::Index>(count), d_fft_len);
    for (std::size_t row = 0; row < count; ++row) {
        const double carrier = carriers[row * carriers.size() / count];
        kernels::fill_turns(-carrier / d_fft_len, d_fft_len, d_turns.data());
        d_empty_carriers.row(static_cast<Eigen::Index>(row)) = d_turns;
    }
}

void window_repair::mend(const detection& place,
                         int antenna,
                         const std::vector<const gr_complex*>& sources,
                         gr_complex* windows)
{
    d_scale = place.antennas[antenna].unit_scale();
    sum_symbols(place, sources);
    const gr_complex turn = median_turn();
    const double correction = std::remainder(std::arg(turn) / (2 * GR_M_PI) - place.cfo, 1);
    d_cfo = place.cfo + (std::abs(correction) < detection::cfo_reach ? correction : 0);
    const bool sees_changes =
        d_n_pairs >= least_pairs && d_empty_carriers.rows() >= least_empty_carriers;
    const auto chance_drop =
        static_cast<float>(std::pow(false_change_rate, 1.0 / std::max(1, d_n_pairs - 1)));

    const auto n_symbols = static_cast<int>(sources.size());
    std::optional<float> noise_share;
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        const symbol_sums& own = d_sums[symbol];
        const float beside = std::max(symbol > 0 ? d_sums[symbol - 1].energy : 0,
                                      symbol + 1 < n_symbols ? d_sums[symbol + 1].energy : 0);
        const float typical = n_symbols > 1 ? std::min(own.energy, beside) : own.energy;
        const bool has_peak = own.peak * static_cast<float>(d_fft_len) > impulse_ratio * typical;

        const gr_complex ratio = own.ratio();
        const float change = std::norm(ratio - turn);
        const bool has_change = sees_changes && change > least_change * least_change &&
                                own.mismatch(ratio) < chance_drop * own.mismatch(turn);
        if (!(has_peak || has_change) || !std::isfinite(own.energy))
            continue;

        if (!noise_share)
            noise_share = median_mismatch();
        const bool change_stands_out =
            has_change && *noise_share < most_noise &&
            change * static_cast<float>(d_n_pairs) > change_to_noise * *noise_share;
        window samples(windows + static_cast<std::ptrdiff_t>(symbol) * d_fft_len, d_fft_len);
        load(samples);
        // A rise in gain makes peaks too, but an impulse does not keep a prefix like its copy.
        if ((change_stands_out && level_gain(ratio / turn)) ||
            (has_peak && remove_impulses(typical, own_peaks(symbol), *noise_share)))
            store(samples);
    }
}

gr_complex window_repair::symbol_sums::ratio() const
{
    return correlation * std::sqrt(copy_energy / (prefix_energy * std::norm(correlation)));
}

float window_repair::symbol_sums::mismatch(gr_complex ratio) const
{
    const float energy = copy_energy + std::norm(ratio) * prefix_energy;
    return 1 - 2 * (correlation * std::conj(ratio)).real() / energy;
}

void window_repair::sum_symbols(const detection& place,
                                const std::vector<const gr_complex*>& sources)
{
    d_n_pairs =
        std::min(d_cp_len, std::clamp(d_cp_len - place.last_path - 1, least_pairs, most_pairs));
    d_sums.clear();
    for (const gr_complex* source : sources) {
        const auto [energy, peak] = kernels::sum_powers(source, d_fft_len, d_scale);
        symbol_sums own = { energy, peak, 0, 0, 0 };
        for (const gr_complex* sample = source - d_n_pairs; sample != source; ++sample) {
            const gr_complex prefix = d_scale * sample[0], copy = d_scale * sample[d_fft_len];
            own.prefix_energy += std::norm(prefix);
            own.copy_energy += std::norm(copy);
            own.correlation += copy * std::conj(prefix);
        }
        d_sums.push_back(own);
    }
}

gr_complex window_repair::median_turn()
{
    const auto direction = [](gr_complex value) {
        const float size = std::sqrt(std::norm(value));
        return std::isnormal(size) ? value / size : 0;
    };
    gr_complex mean;
    for (const symbol_sums& own : d_sums)
        mean += direction(own.correlation);
    d_ranked.clear();
    for (const symbol_sums& own : d_sums) {
        // This rises with the angle from the mean, and costs less.
        const gr_complex away = direction(own.correlation) * direction(std::conj(mean));
        d_ranked.emplace_back(away.real() > 0 ? away.imag() : std::copysign(1.0f, away.imag()),
                              d_ranked.size());
    }
    return direction(d_sums[median_of(d_ranked).second].correlation);
}

float window_repair::median_mismatch()
{
    d_ranked.clear();
    for (const symbol_sums& own : d_sums)
        d_ranked.emplace_back(own.mismatch(own.ratio()), 0);
    return std::clamp(median_of(d_ranked).first, least_noise, 1.0f);
}

void window_repair::load(const window& samples)
{
    kernels::fill_turns(-d_cfo / d_fft_len, d_fft_len, d_turns.data());
    d_work = (samples * d_scale).cwiseProduct(d_turns);
    d_empty_cells = d_empty_carriers.lazyProduct(d_work);
}

void window_repair::add_to_trial(Eigen::Index at, gr_complex sample)
{
    for (Eigen::Index row = 0; row < d_trial_cells.size(); ++row)
        d_trial_cells[row] += sample * d_empty_carriers(row, at);
}

void window_repair::store(window& samples) const
{
    samples = d_work.cwiseProduct(d_turns.conjugate()) / d_scale;
}

float window_repair::own_peaks(int symbol) const
{
    const int row = symbol - d_format.n_sync_words();
    const bool is_among_data = row >= 0 && symbol + 2 < static_cast<int>(d_sums.size()) &&
                               !d_format.occupied_carriers_at(row).empty();
    return is_among_data ? peaks_among_data : peaks_elsewhere;
}

bool window_repair::remove_impulses(float typical_energy, float own_peaks, float noise_share)
{
    const float power = typical_energy / static_cast<float>(d_fft_len);
    const auto exceeds = [&](Eigen::Index at, float ratio) {
        return at >= 0 && at < d_fft_len && std::norm(d_work[at]) > ratio * power;
    };
    d_hit.clear();
    d_trial_cells = d_empty_cells;
    float removed = 0;
    for (Eigen::Index at = 0; at < d_fft_len; ++at) {
        if (exceeds(at, fringe_ratio) &&
            (exceeds(at, impulse_ratio) || exceeds(at - 1, impulse_ratio) ||
             exceeds(at + 1, impulse_ratio))) {
            d_hit.push_back(at);
            add_to_trial(at, -d_work[at]);
            removed += std::norm(d_work[at]);
        }
    }
    if (d_hit.empty() || static_cast<int>(d_hit.size()) > d_fft_len / impulse_sparsity)
        return false;

    // An impulse that has passed the radio's filters may leave the empty carriers empty too.
    const bool is_outsize =
        removed > own_peaks * typical_energy && d_work.squaredNorm() - removed < 2 * typical_energy;
    const float before = d_empty_cells.squaredNorm();
    const float noise = static_cast<float>(d_empty_cells.size()) * noise_share * typical_energy;
    const bool fills_empty_carriers = before > impulse_to_noise * noise;
    d_trial.setZero(static_cast<Eigen::Index>(d_hit.size()));
    if (fills_empty_carriers && d_empty_carriers.rows() >= least_empty_carriers &&
        d_hit.size() <= most_filled)
        fill_hits(noise_share);
    const bool is_confirmed =
        fills_empty_carriers && d_trial_cells.squaredNorm() < confirming_drop * before;
    if (!is_confirmed && !is_outsize)
        return false;
    if (is_outsize && (!is_confirmed || d_trial.cwiseAbs2().maxCoeff() > impulse_ratio * power))
        d_trial.setZero();
    for (Eigen::Index hit = 0; hit < d_trial.size(); ++hit)
        d_work[d_hit[hit]] = d_trial[hit];
    return true;
}

//! They have the signal's power, so what the noise leaves in doubt stays near zero.
void window_repair::fill_hits(float noise_share)
{
    using complex = std::complex<double>;
    using matrix =
        Eigen::Matrix<complex, Eigen::Dynamic, Eigen::Dynamic, 0, most_empty_carriers, most_filled>;
    matrix columns(d_empty_carriers.rows(), d_trial.size());
    for (Eigen::Index hit = 0; hit < d_trial.size(); ++hit)
        columns.col(hit) = d_empty_carriers.col(d_hit[hit]).cast<complex>();
    matrix gram = columns.adjoint().lazyProduct(columns);
    gram.diagonal().array() += static_cast<double>(noise_share) * d_fft_len;
    Eigen::Matrix<complex, Eigen::Dynamic, 1, 0, most_filled, 1> samples =
        -columns.adjoint().lazyProduct(d_trial_cells.cast<complex>());
    gram.llt().solveInPlace(samples);
    d_trial = samples.cast<gr_complex>();
    for (Eigen::Index hit = 0; hit < d_trial.size(); ++hit)
        add_to_trial(d_hit[hit], d_trial[hit]);
}

//! The gain changes by \p ratio over the window: smoothly, or in one step.
bool window_repair::level_gain(gr_complex ratio)
{
    if (!(std::abs(ratio) < greatest_ratio && std::abs(ratio) > 1 / greatest_ratio))
        return false;
    const float energy = d_work.squaredNorm();
    const float unchanged = d_empty_cells.squaredNorm() / energy;

    const std::complex<double> slope = std::log(std::complex<double>(ratio));
    const std::complex<double> factor = std::exp(-slope / static_cast<double>(d_fft_len));
    std::complex<double> gain = std::exp(slope / 2.0);
    d_trial.resize(d_fft_len);
    for (Eigen::Index at = 0; at < d_fft_len; ++at, gain *= factor)
        d_trial[at] = d_work[at] * gr_complex(gain);
    d_trial_cells = d_empty_carriers.lazyProduct(d_trial);
    const float smooth = d_trial_cells.squaredNorm() / d_trial.squaredNorm();

    // Having its place to choose, a step must do clearly better.
    float best = confirming_drop * std::min(smooth, unchanged), stepped_energy = energy;
    Eigen::Index step = 0;
    d_trial_cells = d_empty_cells;
    for (Eigen::Index at = 0; at + 1 < d_fft_len; ++at) {
        add_to_trial(at, (ratio - 1.0f) * d_work[at]);
        stepped_energy += (std::norm(ratio) - 1) * std::norm(d_work[at]);
        if (const float left = d_trial_cells.squaredNorm() / stepped_energy; left < best) {
            best = left;
            step = at + 1;
        }
    }

    // After a step the symbol has the gain that it had for most of its length.
    if (2 * step > d_fft_len)
        std::for_each(d_work.begin() + step, d_work.end(), [&](auto& each) { each /= ratio; });
    else if (step > 0)
        std::for_each_n(d_work.begin(), step, [&](auto& each) { each *= ratio; });
    else if (smooth < unchanged)
        d_work = d_trial;
    return step > 0 || smooth < unchanged;
}

} // namespace gr::sparsechan
