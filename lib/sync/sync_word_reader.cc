// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/sync_word_reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gr::sparsechan {
namespace {

//! The rounding of a profile's peak, for one that has no noise.
constexpr float least_profile_noise = 1e-10f;
//! Each further port chooses the best of about e^this runs of delays that hardly overlap.
constexpr float evidence_per_port = 2;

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
    float fitted_share = 0, dimensions = 0;
    for (std::size_t port = 0; port < d_fits.size(); ++port) {
        const score own = d_fits[port].measure(samples, dc, cfo);
        fitted_share += own.fitted_share;
        dimensions += own.dimensions;
        if (port == 0 || own.evidence > clearest.evidence) {
            clearest = own;
            d_clearest_port = port;
        }
    }
    if (d_fits.size() == 1)
        return clearest;
    score joint = d_fits[d_clearest_port].score_of(fitted_share, dimensions);
    joint.evidence -= evidence_per_port * static_cast<float>(d_fits.size() - 1);
    joint.cfo = clearest.cfo;
    return joint.evidence > clearest.evidence ? joint : clearest;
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
    const float weight = peak > 0 ? 1 / std::max(profile.noise, least_profile_noise * peak) : 0;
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
