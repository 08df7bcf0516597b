// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/tone_removal.h"

#include "estimator/tones.h"
#include "kernels/row_math.h"
#include "kernels/sample_sums.h"

#include <algorithm>
#include <optional>

namespace gr::sparsechan {
namespace {

using complex = std::complex<double>;

//! A tone with less of the power is left to the whitening, which needs no frequency.
constexpr float least_share = 0.7f;
//! A tone that differs from a constant by less than this share is rounding.
constexpr double least_unlike_dc = 1e-4;
//! The error of the last lag must not wrap the phase at the next.
constexpr int lag_growth = 4;

//! In radians a sample. Each longer lag refines what the last one gave.
std::optional<double> tone_frequency(const gr_complex* samples, int n_samples)
{
    const int longest_lag = n_samples / 2;
    double frequency = 0;
    for (int lag = 1;; lag = std::min(lag_growth * lag, longest_lag)) {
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

    const kernels::cyclic_run all = { n_samples, 0, n_samples };
    sample_windows block = { { kernels::row_math().read(samples, all, 1) }, { 0.0 }, n_samples };
    const auto remove_mean = [&] { block = without(block, tone_at(block, 0)); };
    remove_mean();
    tone found = tone_at(block, *frequency * n_samples / two_pi);
    // A slow tone has lost its own mean too.
    const double own_mean =
        std::sin(*frequency * n_samples / 2) / (n_samples * std::sin(*frequency / 2));
    found.amplitude /= *frequency == 0 ? 1 : std::max(1 - own_mean * own_mean, least_unlike_dc);
    block = without(block, found);
    remove_mean();
    kernels::row_math().write(block.rows.front(), all, samples);
    return true;
}

} // namespace gr::sparsechan
