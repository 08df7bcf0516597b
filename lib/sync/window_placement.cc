// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/window_placement.h"

#include "channel/delay_profile.h"

#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! Noise exceeds this times its median at one delay in a thousand.
constexpr float noise_ratio = 10;
//! Against the strongest path: Hann's side lobes lie below the first, and the second is a path
//! however noisy the profile.
constexpr float side_lobe_ratio = 0.002f, sure_path_ratio = 0.25f;
//! Hann's main lobe falls as exp(-this * distance^2), in units of the resolution.
constexpr double lobe_steepness = 1.4;
//! Noise and other paths raise a lobe's flank by up to this.
constexpr double flank_margin = 1.2;
//! A lobe of up to this many samples places the first path to a sample.
constexpr double sharp_width = 3;
//! Radios' filters end the ringing of a path between samples after about this many.
constexpr int ringing_reach = 4;
//! Echoes too weak to see come late, so only one of so many spare samples goes before the paths.
constexpr int spare_per_early = 3;

} // namespace

window_place window_placement::place(const power_profile& profile)
{
    const float floor = keep_paths(profile);
    const auto is_path = [](float power) { return power > 0; };
    const auto size = static_cast<int>(d_paths.size());
    const auto first =
        static_cast<int>(std::find_if(d_paths.begin(), d_paths.end(), is_path) - d_paths.begin());
    if (first == size)
        return { -d_cp_len / 2, d_cp_len / 2 };
    const auto last =
        static_cast<int>(d_paths.rend() - std::find_if(d_paths.rbegin(), d_paths.rend(), is_path)) -
        1;

    const int room = std::max(0, d_cp_len - (last - first));
    const double blur = std::max(0.0, 2 * profile.resolution - sharp_width);
    int start = first - std::min(room / 2, static_cast<int>((room + blur) / spare_per_early));
    if (last - first <= d_cp_len)
        return { start + profile.first_delay, last - start };

    // Some path must lie outside, and a faint one must not push a strong one's ringing out too.
    // The interference is convex in `start`. One sample later, it gains the power that comes no
    // later than `start`, and loses that which comes after the prefix.
    add_ringing(profile, floor);
    std::partial_sum(d_paths.begin(), d_paths.end(), d_paths.begin());
    const auto up_to = [&](int at) { return at < 0 ? 0 : d_paths[std::min(at, size - 1)]; };
    const auto slope = [&](int at) { return up_to(at) - (d_paths.back() - up_to(at + d_cp_len)); };
    while (slope(start) < 0)
        ++start;
    while (slope(start - 1) > 0)
        --start;
    return { start + profile.first_delay, last - start };
}

//! What stands out from both the noise and the side lobes is a path.
float window_placement::keep_paths(const power_profile& profile)
{
    const std::vector<float>& powers = profile.powers;
    const float peak = *std::max_element(powers.begin(), powers.end());
    const float floor =
        std::clamp(noise_ratio * profile.noise, side_lobe_ratio * peak, sure_path_ratio * peak);
    // A tap beside a stronger one may be no more than the flank of its lobe.
    const double lobe = std::exp(-lobe_steepness / (profile.resolution * profile.resolution));
    const auto flank = static_cast<float>(std::min(1.0, flank_margin * lobe));

    const auto last = static_cast<int>(powers.size()) - 1;
    d_paths.assign(powers.size(), 0);
    for (int at = 0; at <= last; ++at)
        if (powers[at] > floor && powers[at] >= flank * std::max(powers[std::max(at - 1, 0)],
                                                                 powers[std::min(at + 1, last)]))
            d_paths[at] = powers[at] - floor;
    return floor;
}

//! A path between two samples rings like a sinc, and that interferes too.
void window_placement::add_ringing(const power_profile& profile, float floor)
{
    const std::vector<float>& powers = profile.powers;
    const auto last = static_cast<int>(powers.size()) - 1;
    for (int at = 1; at < last; ++at) {
        const float below = powers[at - 1], top = powers[at], above = powers[at + 1];
        if (top < floor || top <= below || top < above || std::min(below, above) <= 0)
            continue;
        // The lobe is close to a Gaussian, whose logarithm is a parabola.
        const float fraction = parabola_peak(std::log(below), std::log(top), std::log(above)).first;
        const auto amplitude = static_cast<float>(std::sin(GR_M_PI * fraction) / GR_M_PI);
        for (int tap = std::max(0, at - ringing_reach); tap <= std::min(last, at + ringing_reach);
             ++tap) {
            const float distance = std::abs(static_cast<float>(tap - at) - fraction);
            const float taper = 1 - distance / (ringing_reach + 1);
            if (tap != at)
                d_paths[tap] += top * std::norm(taper * amplitude / distance);
        }
    }
}

} // namespace gr::sparsechan
