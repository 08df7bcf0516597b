// SPDX-License-Identifier: GPL-3.0-or-later
// Which paths there are. Where they lie is settled in path_steps.cc.
#include "ofdm/path_fit.h"

#include <cmath>
#include <numeric>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::path_math;
using kernels::row_math;

//! A fit's cost grows as the cube of this. What lies beyond goes to the diffuse part.
constexpr int most_paths = 48;
//! Among more, a needless path matters little, and is dear to find.
constexpr std::size_t most_paths_to_retry = 10;

// These are shares of the price, set by simulation for the least channel error.
//! To be tried: where the noise is known only from the fit itself; in a draft; beside other paths.
constexpr float vague_trial = 0.55f, draft_trial = 0.8f, close_trial = 0.42f;
//! To be kept: alone; beside a neighbour; once the others have been moved to stand in.
constexpr float keep_alone = 0.9f, keep_close = 0.6f, keep_after_retry = 0.5f;
//! Beside the strongest peak, a side lobe's power is at most this, and more close by.
constexpr float side_lobe = 0.15f, close_side_lobe = 0.3f;

/*!
 * The one path most like two close ones. Its worth is the share of a unit path's energy that it
 * misses, from the first two terms of their Taylor series over frequency.
 */
path_fit::member merged(const path_fit::member& a, const path_fit::member& b, double resolution)
{
    const gr_complex gain = a.gain + b.gain;
    const auto apart = static_cast<float>((b.delay - a.delay) / resolution);
    const float share = (b.gain * std::conj(gain)).real() / (std::norm(gain) + 1e-30f);
    const float from_a = std::clamp(share * apart, -0.5f, apart + 0.5f), from_b = from_a - apart;
    constexpr float spread = two_pi * two_pi / 12;
    const float missed =
        spread * std::norm(a.gain * from_a + b.gain * from_b) +
        0.2f * spread * spread * std::norm(a.gain * (from_a * from_a) + b.gain * (from_b * from_b));
    return { { a.delay + from_a * resolution, gain }, a.variance + b.variance, missed };
}

} // namespace

void path_fit::start(const band& carriers, delay_window window)
{
    d_band = carriers;
    d_window = window;
    // The largest of n noise peaks is about log n, and noise seldom beats it by 6.
    d_price = std::log(1 + window.span() / carriers.resolution()) + 6.0;
    d_paths.clear();
    d_rows.resize(2, 2 * carriers.width());
    d_steering.resize(most_paths, 2 * carriers.width());
}

void path_fit::set_statistics(const carrier_statistics& seen)
{
    d_seen = &seen;
    d_least_loss = 0;
    d_max_paths = std::clamp(2 * seen.n_carriers / 5, 1, most_paths);
    d_total_weight = row_math().total(seen.weight, d_band.width());
    std::fill_n(d_rows[0], 2 * d_band.width(), 0);
    d_misfit = row_math().misfit(seen.match, seen.weight, d_rows[0], d_band.width(), d_rows[1]);
    d_power = static_cast<float>(d_misfit) / d_total_weight;
    if (!d_paths.empty())
        evaluate();
}

fit_summary path_fit::fit(const carrier_statistics& seen)
{
    set_statistics(seen);
    settle();
    for (int round = 0; round < 16; ++round) {
        const double before = d_misfit, price = d_price * noise_var();
        d_before_round = d_paths;
        if (!add_paths())
            break;
        settle();
        if (!(d_misfit < before + 3 * price)) {
            d_paths = d_before_round;
            evaluate();
            break;
        }
        if (d_paths.size() <= d_before_round.size() && before - d_misfit < d_price * noise_var())
            break;
    }
    if (!seen.is_draft)
        simplify(keep_after_retry);
    return { noise_var(), d_misfit, freedom() };
}

void path_fit::refit_gains(const carrier_statistics& seen, const std::vector<member>& paths)
{
    d_paths = paths;
    set_statistics(seen);
    step(false);
}

void path_fit::simplify(double share_of_price)
{
    while (does_without_weakest(share_of_price)) {
    }
}

double path_fit::noise_var() const { return d_seen->noise_var_given(d_misfit, freedom()); }

bool path_fit::add_paths()
{
    if (is_full())
        return false;
    // The profile has a zero at each end, so that the window's edges can be peaks.
    const auto [first, last] = d_transform.taps_in(d_window);
    const int count = last + 1 - first;
    d_profile.resize(count + 2 + kernels::row_block);
    d_peaks.resize(count + 1);
    const float highest =
        d_transform.powers(d_transform.correlate(residual()), first, count, &d_profile[1]);
    d_profile[0] = d_profile[count + 1] = 0;

    // Less is asked of a trial where the noise is overstated by the paths still missing, and
    // beside a path, which has taken over part of its neighbour.
    const double n_cells = std::max(1.0, d_seen->scatter_count + d_seen->n_carriers - freedom());
    const double own_share = d_seen->noise_var ? 0 : std::max(0.0, d_price / n_cells - 0.3);
    const auto full_price =
        static_cast<float>(d_price * noise_var() / (1 + own_share)) * d_total_weight;
    const bool noise_is_vague =
        !d_seen->noise_var && 2 * d_seen->scatter_count < d_seen->n_carriers;
    const float low_price = (noise_is_vague     ? vague_trial
                             : d_seen->is_draft ? draft_trial
                                                : close_trial) *
                            full_price;
    if (highest < low_price)
        return false;
    const auto is_beside_path = [&](double delay) {
        const auto n_within = [&](double reach) {
            return std::count_if(d_paths.begin(), d_paths.end(), [&](const member& other) {
                return std::abs(other.delay - delay) < reach * d_band.resolution();
            });
        };
        return n_within(1.2) >= 1 || n_within(3.5) >= 3;
    };

    d_candidates.clear();
    const double grid = d_transform.step();
    const int n_peaks = row_math().find_peaks(
        d_profile.data(), count, std::max(0.7f * low_price, 0.1f * highest), d_peaks.data());
    float strongest = 0;
    for (int found = 0; found < n_peaks; ++found) {
        const int at = d_peaks[found], tap = first + at - 1;
        const float own = d_profile[at];
        const float before = std::sqrt(d_profile[at - 1]), after = std::sqrt(d_profile[at + 1]);
        const float shift = parabola_peak(before, std::sqrt(own), after);
        const float peak = std::sqrt(own) + (after - before) * shift / 4;
        const double delay = std::clamp((tap + shift) * grid, d_window.earliest, d_window.latest);
        const float power = peak * peak;
        if (power < low_price || (power < full_price && !noise_is_vague && !is_beside_path(delay)))
            continue;
        d_candidates.push_back({ { delay, 0 }, 0, power });
        strongest = std::max(strongest, power);
    }

    // Weaker peaks may be side lobes of stronger ones, or their echoes in an uneven pilot pattern.
    std::sort(d_candidates.begin(), d_candidates.end(),
              [](const member& a, const member& b) { return a.worth > b.worth; });
    const std::size_t count_before = d_paths.size();
    for (member born : d_candidates) {
        if (is_full() || born.worth < side_lobe * strongest)
            break;
        const auto is_near = [&](const member& other) {
            return std::abs(other.delay - born.delay) < 2.0 * d_band.resolution();
        };
        if (born.worth < close_side_lobe * strongest &&
            std::any_of(d_paths.begin() + count_before, d_paths.end(), is_near))
            continue;
        born.variance = std::min(d_power, 16 * born.worth / (d_total_weight * d_total_weight));
        const kernels::phase_ramp phase = d_band.steering(born.delay);
        path_math().steer(&phase, 1, d_band.width(), d_steering[static_cast<int>(d_paths.size())]);
        d_paths.push_back(born);
    }
    return d_paths.size() > count_before;
}

void path_fit::settle()
{
    do
        refine();
    while (drop_or_merge());
}

bool path_fit::drop_or_merge()
{
    const auto price = static_cast<float>(d_price * noise_var());
    const double resolution = d_band.resolution();
    const std::size_t count_before = d_paths.size();
    d_candidates.clear();
    for (std::size_t p = 0; p < count_before; ++p) {
        const member& own = d_paths[p];
        if (p + 1 < count_before && d_paths[p + 1].delay - own.delay < 0.7 * resolution) {
            member both = merged(own, d_paths[p + 1], resolution);
            if (both.worth * d_total_weight < keep_close * price) {
                both.delay = std::clamp(both.delay, d_window.earliest, d_window.latest);
                d_candidates.push_back(both);
                ++p;
                continue;
            }
        }
        // Of neighbours that stand in for each other only the weaker goes. One that stays is
        // cheaper than a lone path, as there are few places in which noise could have made it.
        const float beside = weakest_neighbour(p, 2);
        const float needed = beside < HUGE_VALF ? keep_close * price : keep_alone * price;
        if (own.worth >= needed || beside < own.worth)
            d_candidates.push_back(own);
    }
    if (d_candidates.size() == count_before)
        return false;
    d_paths.swap(d_candidates);
    evaluate();
    return true;
}

//! A path's worth takes its neighbours' delays as fixed. Once they move, it may not be needed.
bool path_fit::does_without_weakest(double share_of_price)
{
    const double price = d_price * noise_var();
    std::size_t weakest = d_paths.size();
    double least = 24 * price;
    for (std::size_t p = 0; p < d_paths.size(); ++p) {
        if (d_paths[p].worth < least && weakest_neighbour(p, 1.0) < HUGE_VALF) {
            least = d_paths[p].worth;
            weakest = p;
        }
    }
    if (weakest == d_paths.size() || d_paths.size() > most_paths_to_retry ||
        d_least_loss > share_of_price)
        return false;
    const double misfit_with = d_misfit;
    d_candidates = d_paths;
    d_paths.erase(d_paths.begin() + static_cast<std::ptrdiff_t>(weakest));
    evaluate();
    refine();
    // The first steps mostly repair the gains, so a near miss gets another try.
    if (d_misfit > misfit_with + share_of_price * price && d_misfit < misfit_with + 3 * price)
        refine();
    if (d_misfit < misfit_with + share_of_price * price)
        return true;
    d_least_loss = (d_misfit - misfit_with) / price;
    d_paths.swap(d_candidates);
    evaluate();
    return false;
}

//! The least worth among the paths next to path \p p and within \p reach resolutions; or infinity.
float path_fit::weakest_neighbour(std::size_t p, double reach) const
{
    float least = HUGE_VALF;
    for (const std::size_t other : { p - 1, p + 1 })
        if (other < d_paths.size() &&
            std::abs(d_paths[other].delay - d_paths[p].delay) < reach * d_band.resolution())
            least = std::min(least, d_paths[other].worth);
    return least;
}

} // namespace gr::sparsechan::ofdm
