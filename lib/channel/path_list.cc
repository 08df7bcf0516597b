// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/path_list.h"

#include "channel/path_search.h"

namespace gr::sparsechan {
namespace {

// In resolution cells.
//! Closer than this, two paths are always one.
constexpr double inseparable = 0.15;
//! Closer than this, two paths that cancel stand for a slope over frequency.
constexpr double cancelling_reach = 0.6;
//! In a diffuse part, no more than one path is listed in this.
constexpr double resolved = 1.1;

//! Paths this close form one shape, whose skirts reach so far, and are this much weaker.
constexpr double shape_gap = 1.7, skirt_reach = 2.5;
constexpr float skirt_share = 0.05f;
//! A filter's two skirts are alike: the later has no more than this times the power of the earlier.
constexpr float skirt_asymmetry = 4;

//! The share of their power that two paths may lose to each other.
constexpr double most_cancelled = 0.4;
//! Paths that gain more power than this by moving have begun to cancel each other, or to stand in
//! for others.
constexpr float most_inflation = 2;
//! Paths that are gone are not missed if the others leave no more than so many faint ones would.
constexpr double most_missed = 10;
//! With this share for the diffuse part, the paths are no more than samples of it.
constexpr double sure_diffuse_share = 0.9;

bool are_one(const path& a, const path& b, double resolution, bool is_diffuse)
{
    const double apart = (b.delay - a.delay) / resolution;
    if (apart < (is_diffuse ? resolved : inseparable))
        return true;
    const double half_angle = two_pi / 2 * apart;
    return apart < cancelling_reach &&
           -2 * std::sin(half_angle) / half_angle * a.gains.overlap(b.gains) >
               most_cancelled * (a.gains.power() + b.gains.power());
}

//! Merges the closest pair whose gains mean nothing apart. False if there is none.
bool merge_closest(list<path>& paths, double resolution, bool is_diffuse)
{
    auto closest = paths.end();
    for (auto own = paths.begin(); paths.end() - own >= 2; ++own)
        if (are_one(own[0], own[1], resolution, is_diffuse) &&
            (closest == paths.end() ||
             own[1].delay - own[0].delay < closest[1].delay - closest[0].delay))
            closest = own;
    if (closest == paths.end())
        return false;
    path &kept = closest[0], &other = closest[1];
    const float share = other.gains.power() / (kept.gains.power() + other.gains.power() + 1e-30f);
    const double apart = other.delay - kept.delay;
    kept.delay += share * apart;
    kept.gains = kept.gains.mixed(1, other.gains, 1);
    kept.variance += other.variance;
    // The two may really be there, so the one is no surer than they are apart.
    kept.delay_variance = std::min(kept.delay_variance, other.delay_variance) +
                          share * (1 - share) * static_cast<float>(square(apart));
    paths.erase(closest + 1);
    return true;
}

//! Whether two paths' gains differ by one factor on all links, as those of one direction do.
bool are_alike(const path& a, const path& b)
{
    constexpr float least_likeness = 0.8f;
    const int n_links = a.gains.size();
    gr_complex sum = 0;
    for (int link = 0; link < n_links; ++link)
        sum += std::conj(a.gains[link]) * b.gains[link] / static_cast<float>(n_links);
    return n_links == 1 || std::norm(sum) > least_likeness * a.gains.power() * b.gains.power();
}

/*!
 * Three or more paths in a row may stand for a shape: a filter's, or that of rays that they do not
 * resolve. A weak one at its start is then a skirt, and so is one at its end. By itself, a weak
 * last one is an echo.
 */
bool drop_skirt(list<path>& paths, double resolution)
{
    for (auto first = paths.begin(), end = first; first != paths.end(); first = end) {
        for (++end; end != paths.end() && end->delay - end[-1].delay < shape_gap * resolution;)
            ++end;
        if (end - first < 3)
            continue;
        const auto is_skirt = [&](const path& outer) {
            return std::any_of(first, end, [&](const path& other) {
                return std::abs(other.delay - outer.delay) < skirt_reach * resolution &&
                       skirt_share * other.gains.power() > outer.gains.power() &&
                       are_alike(outer, other);
            });
        };
        if (!is_skirt(*first))
            continue;
        if (is_skirt(end[-1]) && end[-1].gains.power() < skirt_asymmetry * first->gains.power())
            paths.erase(end - 1);
        paths.erase(first);
        return true;
    }
    return false;
}

/*!
 * Paths that stand for a diffuse part mend each other's errors with weak ones nearby. Those are no
 * stronger than what the list leaves, no higher than a side lobe could be, and make no peak of
 * their own in the delay profile. Others stand where the profile has nothing.
 */
list<path> without_side_lobes(const path_fit& fit,
                              const complex_row& response,
                              const carrier_statistics& seen,
                              const delay_grid& grid)
{
    // In resolution cells. A side lobe one cell away has this share of the amplitude.
    constexpr double main_lobe = 2, lobe_reach = 4, peak_reach = 0.5, lobe_share = 0.5;
    // Of its own height in the profile, neighbours seldom cancel more than this leaves.
    constexpr double least_height = 0.4;
    const band& carriers = seen.carriers;
    const list<path>& paths = fit.paths;
    const float left = fit.misfit.energy / seen.total_weight;
    const real_row profile = grid.tapered_profile(response);
    // Hann's window passes half of a path's amplitude; half of that will do.
    const auto height_of = [&](const path& own) {
        return own.gains.power() * static_cast<float>(seen.n_links * square(0.25 * carriers.count));
    };
    float lowest = HUGE_VALF;
    for (const path& own : paths)
        lowest = std::min(lowest, height_of(own));
    const list<delay_peak> peaks = grid.peaks(profile, lowest);
    list<path> kept;
    for (const path& own : paths) {
        const auto cells_to = [&](double delay) {
            return std::abs(delay - own.delay) / carriers.resolution();
        };
        const auto overshadows = [&](const path& other) {
            const double apart = cells_to(other.delay);
            return apart < lobe_reach && own.gains.power() * square(std::max(apart, main_lobe)) <
                                             square(lobe_share) * other.gains.power();
        };
        const double own_height = height_of(own);
        const auto is_own = [&](const delay_peak& peak) {
            return cells_to(peak.delay) < peak_reach && peak.power > own_height;
        };
        const auto tap = static_cast<int>(std::lround(grid.place(own.delay)));
        if (profile[std::clamp(tap, 0, grid.count() - 1)] < least_height * own_height ||
            (own.gains.power() < left && std::any_of(paths.begin(), paths.end(), overshadows) &&
             std::none_of(peaks.begin(), peaks.end(), is_own)))
            continue;
        kept.push_back(own);
    }
    return kept;
}

float total_power(const list<path>& paths)
{
    float total = 0;
    for (const path& own : paths)
        total += own.gains.power();
    return total;
}

//! The best gains, but none far above what it was: it would stand in for paths that are gone.
path_fit with_own_gains(const path_fit& start, const carrier_statistics& seen)
{
    path_fit fit = fit_gains(start, seen);
    for (std::size_t p = 0; p < fit.paths.size(); ++p) {
        link_gains& gains = fit.paths[p].gains;
        const float most = most_inflation * start.paths[p].gains.power();
        if (gains.power() > most)
            gains = gains.mixed(std::sqrt(most / gains.power()), gains, 0);
    }
    return fit;
}

//! An echo beyond the prefix is cut short, and that of a chirp then lacks part of the band. So it
//! has skirts, which fall as the side lobes of a narrower band do.
bool is_skirt_of_late_echo(const path& own,
                           const list<path>& paths,
                           const delay_search& search,
                           double resolution)
{
    // In resolution cells: how far the skirts stay as high as the echo.
    constexpr double skirt_width = 1.5;
    return std::any_of(paths.begin(), paths.end(), [&](const path& echo) {
        const double cells = std::abs(echo.delay - own.delay) / resolution;
        return echo.delay > search.usual.latest && !search.usual.holds(own.delay) &&
               own.gains.power() * square(std::max(1.0, cells / skirt_width)) < echo.gains.power();
    });
}

} // namespace

list<path>
list_paths(const channel_fit& fit, const carrier_statistics& seen, const delay_search& search)
{
    const double resolution = seen.carriers.resolution();
    const bool is_diffuse = fit.diffuse_share > sure_diffuse_share;
    const path_thresholds needed(search, em::one_in::ten_thousand, seen.n_links);
    path_fit listed = fit.sparse;
    // A lone path has a delay worth finding. The others of a diffuse part only sample it.
    const bool is_smear = is_diffuse && fit.diffuse->lone_paths.empty();
    if (is_diffuse && !is_smear)
        listed = fit_delays(std::move(listed), seen, search.window, fit_effort::draft);
    else if (!is_diffuse)
        listed = without_surplus(std::move(listed), seen, search.window, needed.beside);

    list<path> paths = listed.paths;
    bool has_skirts = false;
    for (bool is_shorter = true; is_shorter;) {
        is_shorter = merge_closest(paths, resolution, is_diffuse);
        if (!is_shorter)
            has_skirts |= is_shorter = drop_skirt(paths, resolution);
    }
    const bool may_move = !is_diffuse && !has_skirts;
    if (is_smear || paths.size() < listed.paths.size()) {
        // The others are still where those that are gone had pushed them. But if those are missed,
        // moving would only make the others stand in for them.
        const double whole_misfit = listed.misfit.energy;
        const path_fit start = evaluate_paths(std::move(paths), seen);
        if (may_move)
            listed = fit_delays(start, seen, search.window, fit_effort::final);
        if (!may_move ||
            listed.misfit.energy > whole_misfit + most_missed * needed.alone * fit.noise_var ||
            merge_closest(listed.paths, resolution, false) ||
            total_power(listed.paths) > most_inflation * total_power(start.paths))
            listed = with_own_gains(start, seen);
    }
    paths = is_diffuse ? without_side_lobes(listed, fit.response, seen, search.fine)
                       : std::move(listed.paths);

    const double noise_var = fit.noise_var + fit.remainder * seen.total_weight / seen.n_carriers;
    float strongest = 0;
    for (const path& own : paths)
        strongest = std::max(strongest, own.gains.power());
    const auto is_doubtful = [&](const path& own) {
        // Outside the prefix, a weak peak is more often leakage or an alias than noise or an echo.
        constexpr double unusual_factor = 3;
        const double factor = search.usual.holds(own.delay) ? 1 : unusual_factor;
        return own.gains.power() < strongest && own.gains.power() * seen.total_weight <
                                                    needed.eased(needed.alone, factor) * noise_var;
    };
    list<path> believed;
    for (const path& own : paths)
        if (!is_doubtful(own) && !is_skirt_of_late_echo(own, paths, search, resolution))
            believed.push_back(own);
    return believed;
}

double delay_spread_of(const list<path>& paths)
{
    double power = 0, first = 0, second = 0;
    for (const path& own : paths) {
        const double delay = own.delay - paths.front().delay;
        power += own.gains.power();
        first += own.gains.power() * delay;
        second += own.gains.power() * square(delay);
    }
    return power > 0 ? std::sqrt(std::max(0.0, second / power - square(first / power))) : 0;
}

} // namespace gr::sparsechan
