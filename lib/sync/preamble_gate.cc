// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/preamble_gate.h"

#include "kernels/sample_sums.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gr::sparsechan {
namespace {

//! A shorter repeat would miss frames that the search can find.
constexpr int min_repeat_len = 48;
//! Noise passes one window with probability exp(-threshold).
constexpr float threshold = 5;
//! Of two stretches of noise of this length, one has this times the other's power once in 100,000.
constexpr int onset_len = 32;
constexpr float onset_ratio = 3;
//! The repeat is sought in steps of so many to its length, which loses under 1 dB between them.
constexpr int chunks_per_repeat = 6;
//! Half of the power repeats. Less, beside a rise in power, is mostly the rise's own doing.
constexpr double clear_coherence = 0.25;

} // namespace

preamble_gate::preamble_gate(const preamble& sync, int block_len, int n_starts)
{
    // A prefix alone repeats in every symbol, and fades under multipath.
    const preamble::repeat& found = sync.longest_repeat;
    if (found.length < std::max(min_repeat_len, sync.fft_len / 2) || n_starts < onset_len)
        return;
    d_lag = found.lag;
    d_chunk_len =
        kernels::chunk_step * std::max(1, found.length / (chunks_per_repeat * kernels::chunk_step));
    d_first = found.first / d_chunk_len;
    d_repeat_chunks = found.length / d_chunk_len;
    d_onset_chunks = (onset_len + d_chunk_len - 1) / d_chunk_len;
    d_start_chunks = n_starts / d_chunk_len;
    // Up to a whole word may be lost.
    d_surely_on = std::min(sync.length() / d_chunk_len - d_onset_chunks,
                           (sync.fft_len + 2 * sync.cp_len) / d_chunk_len);

    d_energies.resize(block_len / d_chunk_len);
    d_correlations.resize(std::min(d_repeat_chunks + (n_starts + d_chunk_len - 1) / d_chunk_len,
                                   (block_len - d_lag) / d_chunk_len - d_first));
}

preamble_sign preamble_gate::examine(const gr_complex* block, double size, float least_share)
{
    if (d_lag == 0)
        return preamble_sign::here;
    measure_energies(block);
    const double before =
        std::exchange(d_energy_before, size * size * energy_from(d_start_chunks - d_onset_chunks));
    // Where a frame is known to be on the air, a rise in power is its data.
    d_has_onset = least_share == 0 && shows_onset(before / (size * size));
    return sign_of(block, least_share);
}

preamble_sign preamble_gate::examine_again(const gr_complex* block, float least_share)
{
    if (d_lag == 0)
        return preamble_sign::here;
    measure_energies(block);
    return sign_of(block, least_share);
}

void preamble_gate::measure_energies(const gr_complex* block)
{
    kernels::chunk_energies(block, d_chunk_len, static_cast<int>(d_energies.size()),
                            d_energies.data());
}

preamble_sign preamble_gate::sign_of(const gr_complex* block, float least_share)
{
    const std::optional<window> found = strongest_repeat(block, least_share);
    if (!found)
        return d_has_onset ? preamble_sign::ahead : preamble_sign::none;
    const bool is_last = found->start + d_repeat_chunks == static_cast<int>(d_correlations.size());
    const bool is_ahead =
        is_last ||
        (found->coherence < clear_coherence ? d_has_onset : has_shorter_period(block, *found));
    return is_ahead ? preamble_sign::ahead : preamble_sign::here;
}

bool preamble_gate::has_shorter_period(const gr_complex* block, const window& found) const
{
    gr_complex correlation;
    kernels::chunk_correlations(block + (d_first + found.start) * d_chunk_len, d_lag / 2,
                                d_repeat_chunks * d_chunk_len, 1, &correlation);
    return 2 * std::norm(correlation) > found.coherence * found.energies;
}

float preamble_gate::energy_from(int chunk) const
{
    const float* first = &d_energies[chunk];
    return std::accumulate(first, first + d_onset_chunks, 0.0f);
}

bool preamble_gate::shows_onset(double energy_before) const
{
    // The quiet may lie before the preamble, or in the place of its first word.
    const int step = (d_onset_chunks + 1) / 2, quiet_ahead = d_surely_on / 3;
    double quietest = energy_before;
    for (int start = 0, quiet = 0; start < d_start_chunks; start += step) {
        for (; quiet <= start + quiet_ahead; quiet += step)
            quietest = std::min<double>(quietest, energy_from(quiet));
        if (energy_from(start + d_surely_on) > onset_ratio * quietest)
            return true;
    }
    return false;
}

std::optional<preamble_gate::window> preamble_gate::strongest_repeat(const gr_complex* block,
                                                                     float least_share)
{
    const int n_chunks = static_cast<int>(d_correlations.size());
    kernels::chunk_correlations(block + d_first * d_chunk_len, d_lag, d_chunk_len, n_chunks,
                                d_correlations.data());
    const float* early_energies = &d_energies[d_first];
    const float* late_energies = early_energies + d_lag / d_chunk_len;

    std::optional<window> strongest;
    double least = std::max(threshold / static_cast<float>(d_repeat_chunks * d_chunk_len),
                            least_share * least_share);
    // Sums in double can slide from a loud window to a faint one.
    std::complex<double> correlation;
    double early_energy = 0, late_energy = 0;
    for (int last = 0; last < n_chunks; ++last) {
        correlation += d_correlations[last];
        early_energy += early_energies[last];
        late_energy += late_energies[last];
        const int first = last + 1 - d_repeat_chunks;
        if (first < 0)
            continue;
        const double energies = early_energy * late_energy;
        if (std::norm(correlation) > least * energies) {
            least = std::min(1.0, std::norm(correlation) / energies);
            strongest = { first, least, energies };
        }
        correlation -= d_correlations[first];
        early_energy -= early_energies[first];
        late_energy -= late_energies[first];
    }
    return strongest;
}

} // namespace gr::sparsechan
