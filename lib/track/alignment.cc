// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/alignment.h"

namespace gr::sparsechan::tracking {
namespace {

constexpr int most_steps = 5;
//! In radians over the band: the longest step, and one after which nothing is left to gain.
constexpr double longest_step = 1.5, last_step = 0.01;
//! A port that was not heard keeps its level, rather than have its noise raised to the track's.
constexpr float least_gain = 1e-12f;

double likeliest_lag(const complex_row& product, const track_grid& grid)
{
    const real_row profile = grid.lags.profile(product);
    const float highest = row_math().peak(profile.data(), profile.width());
    const list<delay_peak> peaks = grid.lags.peaks(profile, highest / 2);
    return peaks.empty() ? 0 : peaks.front().delay;
}

//! Newton's steps on the power of the correlation, which is returned as the gain.
port_offset correlation_peak(const complex_row& product, double delay, const track_grid& grid)
{
    using complex = std::complex<double>;
    for (int round = 1;; ++round) {
        const complex_row turned = row_math().turned(product, 1, grid.carriers.steering(-delay));
        const complex value = row_math().inner(grid.ones, turned),
                      slope = complex(0, 1) * complex(row_math().inner(grid.places, turned)),
                      bend = -row_math().inner(grid.squared_places, turned);
        const double curvature = std::norm(slope) + (std::conj(value) * bend).real();
        const double step = curvature < 0
                                ? std::clamp((std::conj(value) * slope).real() / -curvature,
                                             -longest_step, longest_step)
                                : 0;
        delay += step / two_pi * grid.carriers.resolution();
        if (std::abs(step) < last_step || round == most_steps)
            return { delay, gr_complex(value + step * slope + square(step) / 2 * bend) };
    }
}

phase_ramp undoing(const port_offset& offset, const band& carriers)
{
    return carriers.ramp(-std::arg(offset.gain) / two_pi, offset.delay / carriers.fft_len);
}

//! The offsets at which \p now, a path under \p offsets, is as it was \p before.
alignment matching(alignment offsets,
                   const traced_path& now,
                   const traced_path& before,
                   const track_grid& grid)
{
    for (int port = 0; port < grid.n_ports; ++port) {
        gr_complex product = 0;
        float energy = 0;
        for (int link = port; link < grid.n_links(); link += grid.n_ports) {
            product += std::conj(before.gains[link]) * now.gains[link];
            energy += std::norm(before.gains[link]);
        }
        offsets[port].delay += now.delay - before.delay;
        if (std::abs(product) > least_gain * energy)
            offsets[port].gain *= product / energy;
    }
    return offsets;
}

} // namespace

alignment
align(const measurement& seen, const responses& reference, const track_grid& grid, alignment start)
{
    alignment offsets(grid.n_ports);
    for (int port = 0; port < grid.n_ports; ++port) {
        complex_row product = complex_row::zeros(grid.carriers.count);
        float energy = 0;
        for (int link = port; link < grid.n_links(); link += grid.n_ports) {
            product = row_math().plus(product,
                                      row_math().conj_times(reference[link], seen[link].match), 1);
            energy += row_math().energy(reference[link], seen[link].weight);
        }
        const double lag = start.empty() ? likeliest_lag(product, grid) : start[port].delay;
        const port_offset peak = correlation_peak(product, lag, grid);
        if (energy > 0 && std::abs(peak.gain) > least_gain * energy)
            offsets[port] = { peak.delay, peak.gain / energy };
    }
    return offsets;
}

alignment anchored(const alignment& offsets,
                   const responses& own,
                   const list<traced_path>& paths,
                   const responses& reference,
                   const list<traced_path>& earlier,
                   const track_grid& grid)
{
    // Of the power of all. A weaker path's own error would outweigh the gain.
    constexpr double least_share = 0.05;
    const auto spread_of_change = [&](const alignment& trial) {
        double total = 0;
        for (const complex_row& change : plus(aligned(own, trial, grid), reference, -1)) {
            const real_row profile = grid.search.fine.tapered_profile(change);
            for (int tap = 0; tap < grid.search.fine.count(); ++tap)
                total += std::sqrt(profile[tap]);
        }
        return total;
    };
    double power = 0;
    for (const traced_path& before : earlier)
        power += mean_power(before.gains);

    alignment best = offsets;
    double least = spread_of_change(offsets);
    for (const traced_path& before : earlier) {
        for (const traced_path& now : paths) {
            if (mean_power(before.gains) < least_share * power ||
                std::abs(now.delay - before.delay) > grid.carriers.resolution() / 2)
                continue;
            alignment trial = matching(offsets, now, before, grid);
            if (const double spread = spread_of_change(trial); spread < least) {
                least = spread;
                best = std::move(trial);
            }
        }
    }
    return best;
}

measurement aligned(const measurement& seen, const alignment& offsets, const track_grid& grid)
{
    measurement moved(seen.size());
    for (int link = 0; link < grid.n_links(); ++link) {
        const port_offset& offset = offsets[grid.port_of(link)];
        const float level = std::abs(offset.gain);
        moved[link] = { row_math().turned(seen[link].match, level, undoing(offset, grid.carriers)),
                        scaled(seen[link].weight, square(level)) };
    }
    return moved;
}

responses aligned(const responses& rows, const alignment& offsets, const track_grid& grid)
{
    responses moved(rows.size());
    for (int link = 0; link < grid.n_links(); ++link) {
        const port_offset& offset = offsets[grid.port_of(link)];
        moved[link] = row_math().turned(rows[link], 1 / std::abs(offset.gain),
                                        undoing(offset, grid.carriers));
    }
    return moved;
}

} // namespace gr::sparsechan::tracking
