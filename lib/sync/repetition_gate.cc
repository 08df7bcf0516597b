// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/repetition_gate.h"

#include "kernels/sample_sums.h"

#include <algorithm>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! A shorter repeat would miss frames that the search can find.
constexpr int min_repeat_len = 48;
//! Noise passes one window with probability exp(-threshold).
constexpr float threshold = 5;

//! samples[n + lag] = +-samples[n] for `length` values of n, from `first`.
struct repeat {
    int lag = 0;
    int first = 0;
    int length = 0;
};

repeat longest_repeat(const preamble& sync)
{
    const auto& samples = sync.samples;
    float tolerance = 0;
    for (gr_complex sample : samples)
        tolerance += 1e-4f * std::norm(sample) / static_cast<float>(samples.size());

    repeat longest;
    for (int lag : { sync.fft_len / 2, sync.fft_len, sync.fft_len + sync.cp_len }) {
        for (float sign : { 1.0f, -1.0f }) {
            int first = 0;
            for (int at = 0; at + lag < sync.length(); ++at) {
                // Silence repeats too, but cannot be seen to.
                const bool silent = at == first && std::norm(samples[at]) == 0;
                if (silent || std::norm(samples[at + lag] - sign * samples[at]) > tolerance)
                    first = at + 1;
                else if (at + 1 - first > longest.length)
                    longest = { lag, first, at + 1 - first };
            }
        }
    }
    return longest;
}

} // namespace

repetition_gate::repetition_gate(const preamble& sync, int block_len, int n_starts)
{
    // A prefix alone repeats in every symbol, and fades under multipath.
    const repeat found = longest_repeat(sync);
    if (found.length < std::max(min_repeat_len, sync.fft_len / 2))
        return;
    d_lag = found.lag;
    d_first = found.first;
    d_chunk_len = kernels::chunk_step * std::max(1, found.length / (6 * kernels::chunk_step));
    d_window_chunks = found.length / d_chunk_len;
    const int n_chunks = std::min(d_window_chunks + (n_starts + d_chunk_len - 1) / d_chunk_len,
                                  (block_len - d_first - d_lag) / d_chunk_len);
    d_correlations.resize(n_chunks);
    d_early_energies.resize(n_chunks);
    d_late_energies.resize(n_chunks);
}

bool repetition_gate::passes(const gr_complex* block)
{
    if (d_lag == 0)
        return true;
    const int n_chunks = static_cast<int>(d_correlations.size());
    const gr_complex* early = block + d_first;
    kernels::chunk_correlations(early, d_lag, d_chunk_len, n_chunks, d_correlations.data());
    kernels::chunk_energies(early, d_chunk_len, n_chunks, d_early_energies.data());
    kernels::chunk_energies(early + d_lag, d_chunk_len, n_chunks, d_late_energies.data());

    // Sums in double can slide from a loud window to a faint one.
    const double window_len = d_window_chunks * d_chunk_len;
    std::complex<double> correlation;
    double early_energy = 0, late_energy = 0;
    for (int last = 0; last < n_chunks; ++last) {
        correlation += d_correlations[last];
        early_energy += d_early_energies[last];
        late_energy += d_late_energies[last];
        const int first = last + 1 - d_window_chunks;
        if (first < 0)
            continue;
        if (window_len * std::norm(correlation) > threshold * early_energy * late_energy)
            return true;
        correlation -= d_correlations[first];
        early_energy -= d_early_energies[first];
        late_energy -= d_late_energies[first];
    }
    return false;
}

} // namespace gr::sparsechan
