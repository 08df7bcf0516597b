// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/tone_removal.h"

#include "kernels/sample_sums.h"

#include <algorithm>
#include <optional>

namespace gr::sparsechan {
namespace {

using complex = std::complex<double>;

constexpr float least_share = 0.7f;

//! In radians a sample. Each longer lag refines what the last one gave.
std::optional<double> tone_frequency(const gr_complex* samples, int n_samples)
{
    const int longest_lag = n_samples / 2;
    double frequency = 0;
    for (int lag = 1;; lag = std::min(4 * lag, longest_lag)) {
        const int count = (n_samples - lag) / kernels::chunk_step * kernels::chunk_step;
        gr_complex correlation;
        float energy = 0;
        kernels::chunk_correlations(samples, lag, count, 1, &correlation);
        kernels::chunk_energies(samples + lag / 2, count, 1, &energy);
        if (!(std::abs(correlation) > least_share * energy))
            return std::nullopt;
        frequency += std::arg(complex(correlation) * std::polar(1.0, -frequency * lag)) / lag;
        if (lag == longest_lag)
            return frequency;
    }
}

} // namespace

bool remove_tone(gr_complex* samples, int n_samples)
{
    const auto frequency =
        n_samples >= 2 * kernels::chunk_step ? tone_frequency(samples, n_samples) : std::nullopt;
    if (!frequency)
        return false;

    // Least squares for the tone's amplitude and a constant.
    const complex turn = std::polar(1.0, *frequency);
    const double count = n_samples;
    complex tone = 1, tone_sum, sum, match;
    for (int at = 0; at < n_samples; ++at, tone *= turn) {
        tone_sum += tone;
        sum += samples[at];
        match += complex(samples[at]) * std::conj(tone);
    }
    const double unlike_constant = std::max(count - std::norm(tone_sum) / count, 1e-6 * count);
    const complex amplitude = (match - sum * std::conj(tone_sum) / count) / unlike_constant;
    const complex constant = (sum - amplitude * tone_sum) / count;
    tone = amplitude;
    for (int at = 0; at < n_samples; ++at, tone *= turn)
        samples[at] -= gr_complex(tone + constant);
    return true;
}

} // namespace gr::sparsechan
