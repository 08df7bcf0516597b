// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/path_search.h"

namespace gr::sparsechan {
namespace {

//! A step's cost grows as the cube of this. What lies beyond goes to the diffuse part.
constexpr int most_paths = 48;
//! Among more, a needless path matters little, and is dear to find.
constexpr int most_paths_to_retry = 10;
//! So many paths that each have a neighbour are a crowd.
constexpr int least_crowd = 5;
//! A crowd of more is nearly always scatter, and moving them all would take longer than its taps.
constexpr int most_placed_in_crowd = 15;

// In resolution cells.
//! Paths this close share their main lobes, and count as neighbours.
constexpr double neighbourhood = 2;
//! A new path this close has lost part of its peak to the old one.
constexpr double shadow = 1.2;
//! Three paths within this span may stand for any number.
constexpr double tight_span = 2.6;
//! Closer than this, two paths may be one.
constexpr double unresolved = 0.7;

//! Of its threshold, what a peak needs for a trial when shadowed, or when the noise is overstated.
constexpr double trial_share = 0.6;
//! Beside the strongest peak, a side lobe's power is at most this, and more close by.
constexpr float side_lobe = 0.15f, close_side_lobe = 0.3f;
//! Other paths can make an alias this much higher.
constexpr float alias_margin = 1.7f;
//! A newborn path's prior is this many times as wide as its peak, which a neighbour may have
//! hidden.
constexpr float newborn_variance = 16;

int room_for_paths(const carrier_statistics& seen)
{
    // They leave some carriers to tell the noise, unless the scatter does.
    const int n_carriers = seen.n_carriers / seen.n_links;
    // A path has 1.5 complex parameters, so the first rule spends all carriers and the second 60%.
    constexpr int few_carriers = 16;
    const int room = seen.scatter.count > seen.n_carriers && n_carriers < few_carriers
                         ? (2 * n_carriers - 1) / 3
                         : 2 * n_carriers / 5;
    return std::clamp(room, 1, most_paths);
}

//! The least that the paths next to path \p p, and within \p reach samples, explain; or infinity.
float weakest_neighbour(const list<path>& paths, std::size_t p, double reach)
{
    float least = HUGE_VALF;
    for (const std::size_t other : { p - 1, p + 1 })
        if (other < paths.size() && std::abs(paths[other].delay - paths[p].delay) < reach)
            least = std::min(least, paths[other].explained);
    return least;
}

/*!
 * The one path most like two close ones, and the share of a unit path's energy that it misses,
 * from the first two terms of their Taylor series over frequency.
 */
std::pair<path, float> merged(const path& a, const path& b, double resolution)
{
    constexpr auto second_moment = static_cast<float>(two_pi * two_pi / 12);
    constexpr float spread_of_square = 0.2f * second_moment * second_moment;
    link_gains gains = a.gains.mixed(1, b.gains, 1);
    const auto apart = static_cast<float>((b.delay - a.delay) / resolution);
    const float share = b.gains.overlap(gains) / (gains.power() + 1e-30f);
    const float from_a = std::clamp(share * apart, -0.5f, apart + 0.5f), from_b = from_a - apart;
    const float missed =
        second_moment * a.gains.mixed(from_a, b.gains, from_b).power() +
        spread_of_square * a.gains.mixed(square(from_a), b.gains, square(from_b)).power();
    return { { a.delay + from_a * resolution, std::move(gains), a.variance + b.variance,
               a.explained + b.explained, a.delay_variance },
             missed };
}

class searcher
{
public:
    searcher(const carrier_statistics& seen, const delay_search& search, fit_effort effort)
        : d_seen(seen), d_search(search), d_effort(effort),
          d_needed(search, fitting_nats, seen.n_links), d_resolution(seen.carriers.resolution())
    {
    }

    path_fit settle(list<path> paths) const
    {
        for (;;) {
            path_fit fit = fit_delays(evaluate_paths(std::move(paths), d_seen), d_seen,
                                      d_search.window, d_effort);
            paths = survivors(fit);
            if (paths.size() == fit.paths.size())
                return fit;
        }
    }

    //! The paths and those that are worth a trial; none if there are no new ones.
    list<path> with_newborn(const path_fit& fit, double share = 1) const
    {
        if (size_of(fit.paths) >= room_for_paths(d_seen))
            return {};
        // The noise still holds what the new path would explain.
        const double spare = std::max(1.0, d_seen.count() - fit.freedom());
        const double own_share = d_seen.noise_var ? 0 : d_needed.alone / (2 * spare);
        const double unit = fit.noise_var * d_seen.total_weight / (1 + own_share);
        const double alone = unit * d_needed.eased(d_needed.alone, share);
        const double shadowed =
            d_effort == fit_effort::draft
                ? alone
                : std::min(alone, unit * d_needed.eased(d_needed.beside, trial_share));

        const real_row profile = d_seen.profile(d_search.fine, fit.misfit.residual);
        const float highest = row_math().peak(profile.data(), profile.width());
        if (highest < trial_share * shadowed)
            return {};
        list<path> paths = fit.paths;
        for (const delay_peak& peak :
             likeliest_peaks(profile, highest, static_cast<float>(shadowed))) {
            const auto any_within = [&](auto first, auto end, double reach) {
                return std::any_of(first, end, [&](const path& other) {
                    return std::abs(other.delay - peak.delay) < reach * d_resolution;
                });
            };
            const auto newborn = paths.begin() + size_of(fit.paths);
            if (size_of(paths) >= room_for_paths(d_seen) ||
                (peak.power < alone && !any_within(paths.begin(), newborn, shadow)) ||
                (peak.power < close_side_lobe * highest &&
                 any_within(newborn, paths.end(), neighbourhood)))
                continue;
            const float variance = newborn_variance * peak.power / square(d_seen.total_weight);
            paths.push_back(
                { std::clamp(peak.delay, d_search.window.earliest, d_search.window.latest),
                  link_gains::zeros(d_seen.n_links), std::min(d_seen.power(), variance) });
        }
        return paths.size() > fit.paths.size() ? paths : list<path>();
    }

    /*!
     * With few carriers and no scatter, the paths that are missing pass for noise, and none stands
     * out until several are in. So this admits some below the threshold. None if they do not pay.
     */
    std::optional<path_fit> explore(const path_fit& fit) const
    {
        // On more carriers than this for each nat of the threshold, one path stands out alone.
        constexpr double most_carriers = 16;
        constexpr double threshold_share = 0.35;
        // Several paths can be missing only while this share of the energy is unexplained.
        constexpr double large_share = 0.05;
        constexpr int most_trial_rounds = 5;
        const int n_rounds =
            fit.misfit.energy > large_share * d_seen.energy ? most_trial_rounds : 1;
        if (d_seen.noise_var || 2 * d_seen.scatter.count >= d_seen.n_carriers ||
            d_seen.n_carriers > most_carriers * d_needed.alone)
            return std::nullopt;
        path_fit trial = fit;
        for (int round = 0; round < n_rounds; ++round) {
            list<path> grown = with_newborn(trial, threshold_share);
            if (grown.empty() && round == 0)
                return std::nullopt;
            if (!grown.empty())
                trial = fit_delays(evaluate_paths(std::move(grown), d_seen), d_seen,
                                   d_search.window, fit_effort::draft);
        }
        trial = settle(std::move(trial.paths));
        const auto cost = [&](const path_fit& own) {
            return d_seen.count() * std::log(own.noise_var) +
                   complexity_of(own.paths, own.noise_var, d_seen.carriers, d_search);
        };
        return trial.paths.size() > fit.paths.size() && cost(trial) < cost(fit)
                   ? std::optional(std::move(trial))
                   : std::nullopt;
    }

    const path_thresholds& needed() const { return d_needed; }

private:
    //! Those that cannot be a side lobe or an alias of another.
    list<delay_peak> likeliest_peaks(const real_row& profile, float highest, float least) const
    {
        list<delay_peak> peaks = d_search.fine.peaks(profile, std::max(least, side_lobe * highest));
        const auto is_unusual = [&](const delay_peak& peak) {
            return !d_search.usual.holds(peak.delay);
        };
        // Strong pilots show a path at other delays too, so unusual ones wait their turn.
        const auto usual = std::find_if_not(peaks.begin(), peaks.end(), is_unusual);
        if (usual != peaks.end() && alias_margin * usual->power > highest)
            peaks.erase(std::remove_if(peaks.begin(), peaks.end(), is_unusual), peaks.end());
        const auto may_be_alias = [&](const delay_peak& peak) {
            return peak.power < alias_margin * d_search.alias_level * peaks.front().power;
        };
        if (!peaks.empty())
            peaks.erase(std::find_if(peaks.begin() + 1, peaks.end(), may_be_alias), peaks.end());
        return peaks;
    }

    list<path> survivors(const path_fit& fit) const
    {
        const list<path>& paths = fit.paths;
        list<path> kept;
        kept.reserve(paths.size());
        for (std::size_t p = 0; p < paths.size(); ++p) {
            if (p + 1 < paths.size() &&
                paths[p + 1].delay - paths[p].delay < unresolved * d_resolution) {
                auto [both, missed] = merged(paths[p], paths[p + 1], d_resolution);
                if (missed * d_seen.total_weight < d_needed.beside * fit.noise_var) {
                    both.delay =
                        std::clamp(both.delay, d_search.window.earliest, d_search.window.latest);
                    kept.push_back(both);
                    ++p;
                    continue;
                }
            }
            // Of neighbours that stand in for each other, only the weaker goes.
            const float beside = weakest_neighbour(paths, p, neighbourhood * d_resolution);
            const double needed = beside < HUGE_VALF ? d_needed.beside : d_needed.alone;
            if (paths[p].explained >= (needed - d_seen.n_links) * fit.noise_var ||
                beside < paths[p].explained)
                kept.push_back(paths[p]);
        }
        return kept;
    }

    const carrier_statistics& d_seen;
    const delay_search& d_search;
    fit_effort d_effort;
    path_thresholds d_needed;
    double d_resolution;
};

} // namespace

path_thresholds::path_thresholds(const delay_search& search, double false_alarm_nats, int n_links)
    : alone(em::sum_by_chance(n_links, search.log_cells + false_alarm_nats)),
      beside(em::sum_by_chance(n_links, false_alarm_nats)), usual(n_links - 1)
{
}

path_fit search_paths(list<path> start,
                      const carrier_statistics& seen,
                      const delay_search& search,
                      fit_effort effort,
                      double most_neighboured)
{
    const searcher steps(seen, search, effort);
    const auto gives_up = [&](const list<path>& paths) {
        return most_neighboured < 1 && is_crowded(paths, seen, most_neighboured);
    };
    path_fit fit = steps.settle(std::move(start));
    for (int round = 0; round < most_paths; ++round) {
        if (gives_up(fit.paths))
            return fit;
        if (list<path> grown = steps.with_newborn(fit); !grown.empty()) {
            if (size_of(grown) > most_placed_in_crowd) {
                path_fit born = evaluate_paths(grown, seen);
                if (gives_up(born.paths))
                    return fit_gains(std::move(born), seen);
            }
            path_fit trial = steps.settle(std::move(grown));
            const int added = size_of(trial.paths) - size_of(fit.paths);
            const double gained = (fit.misfit.energy - trial.misfit.energy) / trial.noise_var;
            const bool is_better = gained > std::min(0, added) * steps.needed().beside;
            if (is_better)
                fit = std::move(trial);
            if (is_better && (added > 0 || gained > steps.needed().alone))
                continue;
        }
        std::optional<path_fit> explored = steps.explore(fit);
        if (!explored)
            break;
        fit = std::move(*explored);
    }
    if (effort == fit_effort::draft)
        return fit;
    return without_surplus(std::move(fit), seen, search.window, steps.needed().beside - 1);
}

path_fit
without_surplus(path_fit fit, const carrier_statistics& seen, delay_window window, double most_loss)
{
    // Neighbours that move seldom take over more than this many times the loss allowed.
    constexpr double most_taken_over = 40, worth_second_try = 6;
    while (size_of(fit.paths) <= most_paths_to_retry) {
        std::size_t weakest = fit.paths.size();
        double least = most_taken_over * most_loss * fit.noise_var;
        for (std::size_t p = 0; p < fit.paths.size(); ++p) {
            if (fit.paths[p].explained < least &&
                weakest_neighbour(fit.paths, p, seen.carriers.resolution()) < HUGE_VALF) {
                least = fit.paths[p].explained;
                weakest = p;
            }
        }
        if (weakest == fit.paths.size())
            break;
        list<path> others = fit.paths;
        others.erase(others.begin() + static_cast<std::ptrdiff_t>(weakest));
        path_fit trial =
            fit_delays(evaluate_paths(std::move(others), seen), seen, window, fit_effort::final);
        const auto loss = [&] { return (trial.misfit.energy - fit.misfit.energy) / fit.noise_var; };
        // The first steps mostly repair the gains.
        if (loss() > most_loss && loss() < worth_second_try * most_loss)
            trial = fit_delays(std::move(trial), seen, window, fit_effort::final);
        if (!(loss() < most_loss))
            break;
        fit = std::move(trial);
    }
    return fit;
}

std::optional<complex_row>
mean_response(const path_fit& fit, const carrier_statistics& seen, const delay_search& search)
{
    // In nats. The evidence for a weak path is rough, as its place was chosen to fit, and more so
    // beside another; and with odds above the last, a path is sure.
    constexpr double temperature = 3, doubt_beside = 2, sure_odds = 3;
    const path_thresholds needed(search, em::one_in::thousand, seen.n_links);
    const double reach = neighbourhood * seen.carriers.resolution();
    std::optional<path_fit> weighed;
    for (std::size_t p = 0; p < fit.paths.size(); ++p) {
        const path& own = fit.paths[p];
        const double level = weakest_neighbour(fit.paths, p, reach) < HUGE_VALF
                                 ? needed.beside + doubt_beside
                                 : needed.alone;
        const double log_odds =
            (own.explained / fit.noise_var + seen.n_links - level) / temperature;
        if (log_odds > sure_odds)
            continue;
        if (!weighed)
            weighed = fit;
        // A prior of this variance shrinks the gain by the probability.
        const double spread = own.gains.power() * seen.n_links * fit.noise_var / own.explained;
        weighed->paths[p].variance = static_cast<float>(
            std::min<double>(own.variance, spread * std::exp(std::max(-sure_odds, log_odds))));
    }
    return weighed ? std::optional(fit_gains(std::move(*weighed), seen).response) : std::nullopt;
}

bool is_crowded(const list<path>& paths, const carrier_statistics& seen, double most_neighboured)
{
    int count = 0;
    for (std::size_t p = 0; p < paths.size(); ++p)
        count +=
            weakest_neighbour(paths, p, neighbourhood * seen.carriers.resolution()) < HUGE_VALF;
    return (count >= least_crowd && count > most_neighboured * size_of(paths)) ||
           size_of(paths) >= room_for_paths(seen);
}

std::pair<list<path>, list<path>> split_lone(const list<path>& paths, const band& carriers)
{
    std::pair<list<path>, list<path>> parts;
    for (std::size_t p = 0; p < paths.size(); ++p)
        (weakest_neighbour(paths, p, neighbourhood * carriers.resolution()) < HUGE_VALF
             ? parts.second
             : parts.first)
            .push_back(paths[p]);
    return parts;
}

bool has_tight_group(const list<path>& paths, const band& carriers)
{
    for (std::size_t p = 2; p < paths.size(); ++p)
        if (paths[p].delay - paths[p - 2].delay < tight_span * carriers.resolution())
            return true;
    return false;
}

double complexity_of(const list<path>& paths,
                     double noise_var,
                     const band& carriers,
                     const delay_search& search)
{
    const double reach = neighbourhood * carriers.resolution();
    double complexity = 0;
    for (std::size_t p = 0; p < paths.size(); ++p) {
        const bool follows = p > 0 && paths[p].delay - paths[p - 1].delay < reach;
        const auto n_links = static_cast<float>(paths[p].gains.size());
        const float snr = paths[p].explained / (n_links * static_cast<float>(noise_var));
        complexity += (n_links + 0.5) * std::log(1 + snr) + n_links +
                      (follows ? std::log(neighbourhood) : search.log_cells);
    }
    return complexity;
}

} // namespace gr::sparsechan
