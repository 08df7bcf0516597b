// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/sparse_fit.h"

#include "channel/path_list.h"
#include "channel/path_search.h"
#include "kernels/median.h"

namespace gr::sparsechan::tracking {
namespace {

//! A mean of many frames can be cleaner than floats can fit: 80 dB on a carrier.
constexpr double most_carrier_snr = 1e8;
/*!
 * Of all carriers together, unless one frame has more. Deeper in a mean lie the flaws that all
 * frames share, such as leakage at the band's edges, and those are not paths.
 */
constexpr double most_listing_snr = 2e5;
//! The median of a few dozen delays tells their noise to within this factor.
constexpr double least_excess = 1.5;
//! The fit weighs what it leaves against this many measurements of the noise, which is known.
constexpr double noise_samples = 1e6;
//! Many lists sum up a cluster about equally well. The last one stays until it leaves this many
//! times as much as a new one, and this share of the energy.
constexpr double list_hysteresis = 2, list_slack = 2e-3;

em::error_sum energy_of(const measurement& seen)
{
    em::error_sum all;
    for (const link_sums& link : seen)
        all += { row_math().energy_over(link.match, link.weight),
                 static_cast<double>(row_math().count_positive(link.weight)) };
    return all;
}

double usable_noise_var(const measurement& seen, double noise_var)
{
    const em::error_sum all = energy_of(seen);
    return std::max(noise_var, all.energy / (most_carrier_snr * std::max(all.count, 1.0)));
}

carrier_statistics statistics_of(const measurement& seen, double noise_var, const track_grid& grid)
{
    carrier_statistics made(grid.carriers,
                            stacked(grid.n_links(), [&](int link) { return seen[link].match; }),
                            stacked(grid.n_links(), [&](int link) { return seen[link].weight; }),
                            { noise_samples * noise_var, noise_samples });
    made.noise_var = noise_var;
    return made;
}

list<path> as_seeds(const list<traced_path>& paths, const carrier_statistics& seen)
{
    list<path> seeds;
    for (const traced_path& own : paths)
        seeds.push_back({ own.delay, link_gains::zeros(seen.n_links), seen.power() });
    return seeds;
}

channel_fit fit_from(list<path> seeds, const carrier_statistics& seen, const track_grid& grid)
{
    channel_fit start;
    start.sparse = fit_gains(evaluate_paths(std::move(seeds), seen), seen);
    return fit_adaptive(start, seen, grid.search, fit_effort::final);
}

/*!
 * The noise variance that the sum of \p n_frames shows beside the paths that one frame would. What
 * is alike in all frames, as the pilots of another cell are, does not average out; but unlike
 * echoes it lies at all delays.
 */
double noise_floor_of(const measurement& seen,
                      int n_frames,
                      const track_grid& grid,
                      const list<traced_path>& earlier)
{
    const carrier_statistics sum = statistics_of(seen, n_frames, grid);
    const path_fit strong =
        search_paths(as_seeds(earlier, sum), sum, grid.search, fit_effort::draft, true);
    const real_row profile = sum.profile(grid.lags, strong.misfit.residual);
    // The sum of n exponential powers has its median a third below its mean.
    return median_of(list<float>(profile.data(), profile.data() + grid.lags.count())) /
           (sum.total_weight * (sum.n_links - 1.0 / 3));
}

//! With those of the \p fresh paths that stand apart from them, and without any that has gone.
path_fit at_earlier_delays(const list<traced_path>& earlier,
                           const list<path>& fresh,
                           const carrier_statistics& seen,
                           const track_grid& grid)
{
    list<path> paths = as_seeds(earlier, seen);
    std::copy_if(fresh.begin(), fresh.end(), std::back_inserter(paths), [&](const path& own) {
        return std::none_of(earlier.begin(), earlier.end(), [&](const traced_path& other) {
            return std::abs(other.delay - own.delay) < grid.carriers.resolution();
        });
    });
    const double needed = path_thresholds(grid.search, fitting_nats, seen.n_links).beside;
    for (;;) {
        path_fit fit = fit_gains(evaluate_paths(std::move(paths), seen), seen);
        const auto weakest =
            std::min_element(fit.paths.begin(), fit.paths.end(), [](const path& a, const path& b) {
                return a.explained < b.explained;
            });
        if (fit.paths.empty() || weakest->explained > needed * fit.noise_var)
            return fit;
        fit.paths.erase(weakest);
        paths = std::move(fit.paths);
    }
}

list<traced_path> steady_list(const channel_fit& fit,
                              const list<traced_path>& earlier,
                              const carrier_statistics& seen,
                              const track_grid& grid)
{
    list<path> paths = list_paths(fit, seen, grid.search);
    if (!earlier.empty() && (fit.diffuse_share > 0.5 || is_crowded(fit.sparse.paths, seen))) {
        path_fit kept = at_earlier_delays(earlier, paths, seen, grid);
        if (!kept.paths.empty() &&
            kept.misfit.energy < list_hysteresis * evaluate_paths(paths, seen).misfit.energy +
                                     list_slack * seen.energy) {
            // The delays stay, but their error bars are those of a step from here.
            paths = kept.paths;
            kept = fit_delays(std::move(kept), seen, grid.search.window, fit_effort::draft);
            for (std::size_t p = 0; p < paths.size(); ++p)
                paths[p].delay_variance = kept.paths[p].delay_variance;
        }
    }
    list<traced_path> traced;
    for (const path& own : paths) {
        traced.push_back({ own.delay, own.delay_variance, 0, {} });
        for (int link = 0; link < seen.n_links; ++link)
            traced.back().gains.push_back(own.gains[link]);
    }
    return traced;
}

} // namespace

sparse_fit fit_sparse(const measurement& seen,
                      int n_frames,
                      double noise_var,
                      const track_grid& grid,
                      const list<traced_path>& earlier)
{
    noise_var = usable_noise_var(seen, noise_var);
    double listing_noise_var =
        std::max(noise_var, std::min<double>(n_frames, energy_of(seen).energy / most_listing_snr));
    if (listing_noise_var * least_excess < n_frames)
        if (const double shown = noise_floor_of(seen, n_frames, grid, earlier);
            shown > least_excess * listing_noise_var)
            listing_noise_var = std::min<double>(n_frames, least_excess * shown);
    const carrier_statistics for_list = statistics_of(seen, listing_noise_var, grid);
    channel_fit fit = fit_from(as_seeds(earlier, for_list), for_list, grid);
    list<traced_path> paths = steady_list(fit, earlier, for_list, grid);
    for (traced_path& own : paths)
        own.n_frames = n_frames / listing_noise_var;
    if (listing_noise_var > noise_var)
        fit = fit_from(fit.sparse.paths, statistics_of(seen, noise_var, grid), grid);
    sparse_fit made{ {}, std::move(paths), fit.freedom };
    for (int link = 0; link < grid.n_links(); ++link)
        made.response.push_back(*part(fit.response, link, grid.carriers.width()));
    return made;
}

bool holds_more(const measurement& seen,
                const responses& known,
                double noise_var,
                const track_grid& grid)
{
    noise_var = usable_noise_var(seen, noise_var);
    const carrier_statistics left = statistics_of(without(seen, known), noise_var, grid);
    const real_row profile = left.profile(grid.search.fine, left.match);
    // The weights are estimates too, and on many carriers a few percent of excess would count.
    constexpr double weight_slack = 1.25, nats = em::one_in::ten_thousand;
    return row_math().peak(profile.data(), profile.width()) >
               noise_var * left.total_weight *
                   path_thresholds(grid.search, nats, left.n_links).alone ||
           left.energy > weight_slack * noise_var * em::most_by_chance(left.n_carriers, nats);
}

double delay_spread_of(const list<traced_path>& paths)
{
    list<path> plain(paths.size());
    for (int p = 0; p < size_of(paths); ++p)
        plain[p] = { paths[p].delay,
                     gr_complex(static_cast<float>(std::sqrt(mean_power(paths[p].gains)))) };
    return sparsechan::delay_spread_of(plain);
}

} // namespace gr::sparsechan::tracking
