// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/leveller.h"

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! Noise exceeds this times its power once in 500 million samples.
constexpr float noise_peak_ratio = 20;
//! Sync words fill at least half of a block, and paths may double their peaks.
constexpr float room_for_peaks = 4;
//! A strong click hides weaker ones.
constexpr int max_rounds = 3;

} // namespace

leveller::leveller(const preamble& sync)
{
    double peak = 0, energy = 0;
    for (const std::complex<double> sample : sync.samples) {
        peak = std::max(peak, std::norm(sample));
        energy += std::norm(sample);
    }
    d_click_ratio = std::max(noise_peak_ratio,
                             room_for_peaks * static_cast<float>(peak * sync.length() / energy));
}

std::optional<leveller::levels>
leveller::level(const gr_complex* samples, int n_samples, gr_complex* out) const
{
    levels found = { 0, 1, 0 };
    for (int round = 1;; ++round, samples = out) {
        const auto centred = kernels::centre(samples, n_samples, out);
        if (!centred)
            return std::nullopt;
        found.mean += centred->mean * static_cast<float>(found.size);
        found.size *= centred->size;

        const float power = centred->powers.energy / static_cast<float>(n_samples);
        found.variance = found.size * found.size * power;
        const float limit = d_click_ratio * power;
        if (centred->powers.peak <= limit || round > max_rounds)
            return found;
        kernels::blank_above(limit, n_samples, out);
    }
}

} // namespace gr::sparsechan
