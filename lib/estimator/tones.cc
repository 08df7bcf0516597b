// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/tones.h"

#include "estimator/phasor.h"

#include "kernels/row_math.h"

namespace gr::sparsechan {
namespace {

using complex = std::complex<double>;
using kernels::row_math;

//! Newton's steps that bring a guess from half a cycle off to within the noise.
constexpr int steps_within_windows = 4;

//! 1 on the samples of a row, and 0 on its padding.
real_row samples_of(int length)
{
    real_row ones(length, 0);
    std::fill_n(ones.data(), length, 1.0f);
    return ones;
}

//! A unit tone whose phase is zero at the row's middle.
complex_row unit_tone(double frequency, int length)
{
    complex_row made = complex_row::zeros(length);
    row_math().add_tone(1, { -frequency * (length - 1) / (2.0 * length), frequency / length },
                        made);
    return row_math().weighted(made, samples_of(length));
}

//! Each window's own amplitude of the tone, at its middle.
list<complex> amplitudes_of(const sample_windows& windows, const complex_row& shape)
{
    list<complex> amplitudes;
    for (const complex_row& row : windows.rows)
        amplitudes.push_back(complex(row_math().inner(shape, row)) /
                             static_cast<double>(windows.length));
    return amplitudes;
}

//! From how the tone turns within each window.
double refined_within_windows(const sample_windows& windows, double frequency)
{
    real_row times(windows.length, 0);
    for (int n = 0; n < windows.length; ++n)
        times[n] = static_cast<float>((n - (windows.length - 1) / 2.0) / windows.length);
    for (int step = 0; step < steps_within_windows; ++step) {
        const complex_row shape = unit_tone(frequency, windows.length);
        const list<complex> levels = amplitudes_of(windows, shape);
        const list<complex> slopes = amplitudes_of(windows, row_math().weighted(shape, times));
        double pull = 0, energy = 1e-30;
        for (std::size_t row = 0; row < levels.size(); ++row) {
            pull += (std::conj(levels[row]) * slopes[row]).imag();
            energy += std::norm(levels[row]);
        }
        frequency += std::clamp(12 * pull / (two_pi * energy), -0.5, 0.5);
    }
    return frequency;
}

//! From how it turns between them. Each longer lag refines what the last one gave.
double refined_between_windows(const sample_windows& windows, double frequency)
{
    const list<complex> levels = amplitudes_of(windows, unit_tone(frequency, windows.length));
    const int count = size_of(levels), longest = 2 * count / 3;
    for (int lag = 1; lag <= longest; lag = lag == longest ? count : std::min(3 * lag, longest)) {
        complex turn;
        double elapsed = 0;
        for (int row = lag; row < count; ++row) {
            const double apart = windows.times[row] - windows.times[row - lag];
            turn += levels[row] * std::conj(levels[row - lag]) * unit(-frequency * apart);
            elapsed += apart / (count - lag);
        }
        frequency += std::arg(turn) / (two_pi * elapsed);
    }
    return frequency;
}

} // namespace

tone tone_at(const sample_windows& windows, double frequency)
{
    const list<complex> levels = amplitudes_of(windows, unit_tone(frequency, windows.length));
    tone found{ frequency, 0 };
    for (std::size_t row = 0; row < levels.size(); ++row)
        found.amplitude += levels[row] * unit(-frequency * windows.times[row]) /
                           static_cast<double>(levels.size());
    return found;
}

tone tone_near(const sample_windows& windows, double guess)
{
    return tone_at(windows,
                   refined_between_windows(windows, refined_within_windows(windows, guess)));
}

sample_windows without(sample_windows windows, const tone& found)
{
    const complex_row shape = unit_tone(found.frequency, windows.length);
    for (std::size_t row = 0; row < windows.rows.size(); ++row) {
        const double turns =
            found.frequency * windows.times[row] + std::arg(found.amplitude) / two_pi;
        windows.rows[row] = row_math().plus(
            windows.rows[row],
            row_math().turned(shape, static_cast<float>(std::abs(found.amplitude)), { turns, 0 }),
            -1);
    }
    return windows;
}

} // namespace gr::sparsechan
