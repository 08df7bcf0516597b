// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/sync_word_reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gr::sparsechan {
namespace {

//! The rounding of a profile's peak, for one that has no noise.
constexpr float least_noise = 1e-10f;

//! Fisher's method: -ln of the chance that \p count independent scores of noise add up to \p sum.
float joint_evidence(float sum, std::size_t count)
{
    double term = 1, series = 1;
    for (std::size_t order = 1; order < count; ++order)
        series += term *= sum / static_cast<double>(order);
    return sum - static_cast<float>(std::log(series));
}

} // namespace

sync_word_reader::sync_word_reader(const frame_format& format, const std::vector<preamble>& ports)
    : d_length(ports.front().length()), d_placement(shortest_prefix(format))
{
    for (const preamble& sync : ports)
        d_fits.emplace_back(format, sync);
    d_pooled.powers = { 0 }; // No paths have been kept.
}

sync_word_reader::score
sync_word_reader::measure(const gr_complex* samples, gr_complex dc, double cfo)
{
    score clearest;
    float evidence = 0, share = 0;
    for (std::size_t port = 0; port < d_fits.size(); ++port) {
        const score own = d_fits[port].measure(samples, dc, cfo);
        evidence += own.evidence;
        share += own.share;
        if (port == 0 || own.evidence > clearest.evidence) {
            clearest = own;
            d_clearest_port = port;
        }
    }
    return { joint_evidence(evidence, d_fits.size()), std::min(share, preamble_fit::most_share),
             clearest.cfo };
}

void sync_word_reader::describe(antenna_reading& reading)
{
    for (std::size_t port = 0; port < d_fits.size(); ++port) {
        antenna_reading other;
        keep(d_fits[port].describe(port == d_clearest_port ? reading : other));
    }
}

void sync_word_reader::keep(const power_profile& profile)
{
    const float peak = *std::max_element(profile.powers.begin(), profile.powers.end());
    const float weight = peak > 0 ? 1 / std::max(profile.noise, least_noise * peak) : 0;
    if (d_n_pooled++ == 0) {
        d_pooled.powers.assign(profile.powers.size(), 0);
        d_pooled.first_delay = profile.first_delay;
        d_pooled.resolution = profile.resolution;
    }
    // Ports on different carriers may reach different delays.
    const int shift = profile.first_delay - d_pooled.first_delay;
    const int end = std::min(size_of(profile.powers), size_of(d_pooled.powers) - shift);
    for (int at = std::max(0, -shift); at < end; ++at)
        d_pooled.powers[at + shift] += weight * profile.powers[at];
}

void sync_word_reader::place(detection& found)
{
    // Each further profile raises the noise by its mean, and widens its spread a little.
    d_pooled.noise = 1;
    const auto others = static_cast<float>(std::exchange(d_n_pooled, 0) - 1) / std::log(2.0f);
    if (others > 0) {
        d_pooled.noise = std::sqrt(1 + others / 2);
        for (float& power : d_pooled.powers)
            power = std::max(power - others, 0.0f);
    }
    const window_place place = d_placement.place(d_pooled);
    std::fill(d_pooled.powers.begin(), d_pooled.powers.end(), 0);
    found.start = found.arrival + place.start;
    found.last_path = place.last_path;
}

} // namespace gr::sparsechan
