// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/adaptive_fit.h"

#include <cmath>

namespace gr::sparsechan::ofdm {

using kernels::row_math;

void adaptive_fit::start(const band& carriers, delay_window window)
{
    d_band = carriers;
    d_window = window;
    d_paths.start(carriers, window);
    d_rows.resize(4, 2 * carriers.width());
}

fit_summary adaptive_fit::fit(const carrier_statistics& seen, float* response)
{
    const fit_summary of_paths = d_paths.fit(seen);
    fit_summary fitted = of_paths;
    d_diffuse_extents.clear();
    std::copy_n(d_paths.response(), 2 * d_band.width(), response);
    const members& paths = d_paths.paths();
    if (d_paths.is_full()) {
        weigh_crowd(seen, paths.begin(), paths.end(), d_window, response, fitted);
    } else {
        const double gap = 2.5 * d_band.resolution();
        for (auto first = paths.begin(), end = first; first != paths.end(); first = end) {
            for (++end; end != paths.end() && end->delay - (end - 1)->delay < gap;)
                ++end;
            if (is_crowd(first, end, seen.is_draft, fitted.noise_var))
                weigh_crowd(seen, first, end, { first->delay, (end - 1)->delay }, response, fitted);
        }
    }
    // Greedy growth can stall on a dense channel, and leave more than the noise within carriers.
    if (!d_paths.is_full() && !paths.empty() &&
        seen.is_beyond_noise(fitted.misfit, fitted.freedom)) {
        fit_summary whole = of_paths;
        std::copy_n(d_paths.response(), 2 * d_band.width(), d_rows[3]);
        weigh_crowd(seen, paths.begin(), paths.end(), d_window, d_rows[3], whole);
        if (whole.noise_var < fitted.noise_var) {
            fitted = whole;
            std::copy_n(d_rows[3], 2 * d_band.width(), response);
        }
    }
    d_noise_var = fitted.noise_var;
    return fitted;
}

/*!
 * Many paths in a row may be scatter. So may a few that are packed tightly, but on a narrow band
 * that is a large share of the work to find out, and is worth it only when one is near the noise.
 */
bool adaptive_fit::is_crowd(members::const_iterator first,
                            members::const_iterator end,
                            bool is_draft,
                            double noise_var) const
{
    const auto count = static_cast<double>(end - first);
    if (count >= (is_draft ? 6 : 5))
        return true;
    const double spacing =
        ((end - 1)->delay - first->delay) / (std::max(1.0, count - 1) * d_band.resolution());
    if (is_draft || count < 2 || spacing > 1.3)
        return false;
    const auto is_weak = [&](const path_fit::member& own) { return own.worth < 200 * noise_var; };
    return d_band.count >= 128 || (count >= 3 && spacing < 1.1 && std::any_of(first, end, is_weak));
}

void adaptive_fit::weigh_crowd(const carrier_statistics& seen,
                               members::const_iterator first,
                               members::const_iterator end,
                               delay_window extent,
                               float* response,
                               fit_summary& fitted)
{
    const int width = d_band.width();
    float *crowd = d_rows[0], *match = d_rows[1], *scratch = d_rows[2];
    std::fill_n(crowd, 2 * width, 0);
    for (auto own = first; own != end; ++own)
        row_math().add_tone(own->gain, d_band.steering(own->delay), width, crowd);
    row_math().add_scaled(crowd, response, -1, 2 * width, scratch);
    row_math().add_weighted(seen.match, scratch, seen.weight, width, match);

    const double other_freedom = fitted.freedom - 1.5 * static_cast<double>(end - first);
    const diffuse_fit::result diffuse =
        d_diffuse.fit(seen, match, extent, fitted.noise_var, other_freedom);

    // Each path must be paid for: the log of how finely the data pin its gain and its delay.
    const double noise = std::min(fitted.noise_var, diffuse.noise_var);
    double path_cost = fitted.misfit / noise;
    for (auto own = first; own != end; ++own)
        path_cost += 1.5 * std::log1p(own->worth / noise) + 2.0;
    const double lead = path_cost - diffuse.misfit / noise - diffuse.complexity - 0.0;
    const double share = 1 / (1 + std::exp(std::min(30.0, -lead / 7.0)));
    if (share > 0.9)
        d_diffuse_extents.push_back(extent);
    row_math().add_scaled(d_diffuse.response(), crowd, -1, 2 * width, scratch);
    row_math().add_scaled(response, scratch, static_cast<float>(share), 2 * width, response);
    fitted.misfit = row_math().misfit(seen.match, seen.weight, response, width, scratch);
    fitted.freedom += share * (diffuse.freedom - 1.5 * static_cast<double>(end - first));
    fitted.noise_var = seen.noise_var_given(fitted.misfit, fitted.freedom);
}

void adaptive_fit::all_delays(std::vector<double>& delays)
{
    members& paths = d_listed = d_paths.paths();
    std::sort(paths.begin(), paths.end(),
              [](const auto& a, const auto& b) { return a.worth > b.worth; });
    delays.clear();
    for (const auto& own : paths)
        delays.push_back(own.delay);
}

void adaptive_fit::list(const carrier_statistics& seen, std::vector<path>& paths)
{
    // A path that is only just worth fitting is not yet worth reporting.
    constexpr double worth_listing = 1.3;
    d_paths.simplify(worth_listing);
    const auto needed = static_cast<float>(d_paths.price() * d_noise_var);
    const float total_weight = row_math().total(seen.weight, d_band.width());
    d_listed.clear();
    for (const auto& own : d_paths.paths())
        if (std::norm(own.gain) * total_weight >= needed)
            d_listed.push_back(own);
    while (merge_unbelievable_pair()) {
        d_paths.refit_gains(seen, d_listed);
        d_listed = d_paths.paths();
    }
    paths.assign(d_listed.begin(), d_listed.end());
}

/*!
 * Close paths of opposite sign stand for a shape, such as a filter's slope, and their gains mean
 * nothing on their own; nor do those of unresolved paths within a diffuse part. What one path
 * cannot keep of such a pair counts as diffuse.
 */
bool adaptive_fit::merge_unbelievable_pair()
{
    auto worst = d_listed.end();
    double least_apart = HUGE_VAL;
    for (auto own = d_listed.begin(); d_listed.end() - own >= 2; ++own) {
        const auto next = own + 1;
        const double apart = (next->delay - own->delay) / d_band.resolution();
        if (apart >= std::min(least_apart, 1.1))
            continue;
        const double half_angle = two_pi / 2 * apart + 1e-9;
        const double overlap = std::sin(half_angle) / half_angle;
        const double cancelled = -2 * overlap * (std::conj(own->gain) * next->gain).real();
        const bool cancels =
            apart < 0.6 && cancelled > 0.4 * (std::norm(own->gain) + std::norm(next->gain));
        const auto holds_both = [&](delay_window extent) {
            return extent.earliest <= own->delay && next->delay <= extent.latest;
        };
        if (apart < 0.15 || cancels ||
            std::any_of(d_diffuse_extents.begin(), d_diffuse_extents.end(), holds_both)) {
            worst = own;
            least_apart = apart;
        }
    }
    if (worst == d_listed.end())
        return false;
    const auto next = worst + 1;
    const float own_power = std::norm(worst->gain), next_power = std::norm(next->gain);
    worst->delay += (next->delay - worst->delay) * next_power / (own_power + next_power + 1e-30f);
    worst->gain += next->gain;
    worst->variance += next->variance;
    d_listed.erase(next);
    return true;
}

} // namespace gr::sparsechan::ofdm
