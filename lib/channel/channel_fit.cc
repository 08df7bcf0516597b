// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/channel_fit.h"

#include "channel/grid_priors.h"
#include "channel/path_search.h"

namespace gr::sparsechan {
namespace {

/*!
 * In nats. Neither explanation is exact, and their errors differ, so their evidence is taken at
 * this temperature: where it is close, the mean of the two is better than either.
 */
constexpr double blend_temperature = 7;
//! A lead of this many temperatures leaves the other explanation no share worth its time.
constexpr double decisive = 2;
//! In nats: where no path stands alone, this lead in a draft is seldom lost to more cells.
constexpr double lasting_lead = 4;
//! In nats: the taps' variances are learnt from the frame too, which their evidence leaves out.
constexpr double variances_cost = 4;
//! On fewer carriers, the paths that stand for a cluster cost no more than its taps would.
constexpr int least_carriers_for_clusters = 128;
//! While paths leave this many times the noise, none is known to stand alone.
constexpr double much_unexplained = 3;
//! Further paths would do the work of this many taps each.
constexpr double taps_per_path = 2;
//! A draft seeks paths among a crowd only while this share stands alone, and if no run of delays
//! spans more resolution cells than the second. Scatter looks otherwise.
constexpr double lone_share = 0.166, longest_cluster = 12;
//! Above this SNR the taps' own error shows, so paths are always worth seeking.
constexpr double finest_taps = 1e4;
//! There they are sought again if the SNR has risen so far since they lost.
constexpr double telling_rise = 10;
//! Doubtful decisions leave the scatter within carriers up to this much too low.
constexpr double scatter_slack = 1.25;

bool leaves_more_than_noise(const carrier_statistics& seen, double misfit, double freedom)
{
    const error_sum left{ misfit, std::max(1.0, seen.n_carriers - freedom) };
    const error_sum noise{ std::max(seen.scatter.energy, seen.scatter.count * seen.noise_floor),
                           seen.scatter.count };
    return em::evidence_of_excess(left, noise, scatter_slack) > em::one_in::thousand;
}

channel_fit of_paths(path_fit paths, const carrier_statistics& seen, const delay_search& search)
{
    channel_fit fit{ paths.response,
                     paths.noise_var,
                     paths.misfit.energy,
                     paths.freedom(),
                     complexity_of(paths.paths, paths.noise_var, seen.carriers, search),
                     {},
                     {} };
    fit.sparse = std::move(paths);
    return fit;
}

//! \p fit_rest fits the diffuse part to the statistics that the lone paths leave.
template <class Fit>
diffuse_fit with_lone_paths(list<path> lone,
                            const carrier_statistics& seen,
                            const delay_search& search,
                            const Fit& fit_rest)
{
    if (lone.empty())
        return fit_rest(seen);
    path_fit paths = evaluate_paths(std::move(lone), seen);
    diffuse_fit diffuse = fit_rest(seen.without(paths.response));
    carrier_statistics rest = seen.without(diffuse.taps.response);
    rest.noise_var = diffuse.noise_var;
    paths = fit_delays(evaluate_paths(std::move(paths.paths), rest), rest, search.window,
                       fit_effort::final);
    diffuse.taps.response = row_math().plus(diffuse.taps.response, paths.response, 1);
    diffuse.taps.misfit = std::move(paths.misfit);
    diffuse.taps.complexity += complexity_of(paths.paths, diffuse.noise_var, seen.carriers, search);
    diffuse.lone_paths = std::move(paths.paths);
    return diffuse;
}

//! By how much the log-posterior of the diffuse part is above that of the paths.
double lead_of(const diffuse_fit& diffuse, const channel_fit& paths, const carrier_statistics& seen)
{
    const double gain = paths.misfit - diffuse.taps.misfit.energy;
    const double error = seen.count() * diffuse.noise_var;
    const double likelihood = seen.noise_var || gain < 0
                                  ? gain / std::min(paths.noise_var, diffuse.noise_var)
                                  : seen.count() * std::log1p(gain / error);
    return likelihood + paths.complexity - diffuse.taps.complexity - variances_cost;
}

channel_fit
blended(channel_fit fit, diffuse_fit diffuse, double lead, const carrier_statistics& seen)
{
    const double share = lead > decisive * blend_temperature ? 1
                         : lead < -decisive * blend_temperature
                             ? 0
                             : 1 / (1 + std::exp(-lead / blend_temperature));
    const tap_fit& taps = diffuse.taps;
    fit.response = row_math().plus(fit.response, row_math().plus(taps.response, fit.response, -1),
                                   static_cast<float>(share));
    fit.misfit = seen.misfit_of(fit.response).energy;
    fit.freedom += share * (diffuse.freedom() - fit.freedom);
    fit.complexity += share * (taps.complexity - fit.complexity);
    fit.noise_var = seen.noise_var_given(fit.misfit, fit.freedom);
    fit.diffuse = std::move(diffuse);
    fit.diffuse_share = share;
    return fit;
}

/*!
 * What is left beyond the noise is the response's too: the edges of a filter, or a jump. Each
 * carrier moves towards its own measurement, so the fit is never worse than least squares.
 */
channel_fit with_remainder(channel_fit fit, const carrier_statistics& seen, fit_effort effort)
{
    // In a draft it would take up the errors of the clocks, and hide them.
    if (effort == fit_effort::draft || !leaves_more_than_noise(seen, fit.misfit, fit.freedom))
        return fit;
    const double noise_var =
        seen.noise_var.value_or(std::max(seen.noise_floor, seen.scatter.variance()));
    const double spare = std::max(1.0, seen.n_carriers - fit.freedom);
    fit.remainder =
        std::max(0.0, fit.misfit / spare - noise_var) * seen.n_carriers / seen.total_weight;
    const complex_row residual = seen.misfit_of(fit.response).residual;
    const auto ratio = static_cast<float>(fit.remainder / noise_var);
    real_row steps(seen.weight.width(), 0);
    double freedom = 0, complexity = 0;
    for (int k = 0; k < steps.width(); ++k) {
        const float snr = ratio * seen.weight[k];
        steps[k] = ratio / (1 + snr);
        freedom += snr / (1 + snr);
        complexity += std::log1p(snr) + snr / (1 + snr);
    }
    fit.response = row_math().plus_weighted(fit.response, residual, steps);
    fit.misfit = seen.misfit_of(fit.response).energy;
    fit.freedom += freedom * spare / seen.n_carriers;
    fit.complexity += complexity * spare / seen.n_carriers;
    fit.noise_var = noise_var;
    return fit;
}

channel_fit with_mean_response(channel_fit fit,
                               const carrier_statistics& seen,
                               const delay_search& search,
                               fit_effort effort)
{
    if (effort == fit_effort::final)
        if (std::optional<complex_row> mean = mean_response(fit.sparse, seen, search))
            fit.response = std::move(*mean);
    return fit;
}

//! Whether the paths have lost for good, so that only the taps need fitting again.
bool stays_diffuse(const channel_fit& earlier,
                   const carrier_statistics& seen,
                   const delay_search& search)
{
    return earlier.diffuse_up_to > 0 &&
           seen.power() * seen.scatter.count <= earlier.diffuse_up_to * seen.scatter.energy &&
           (earlier.diffuse->prior.grid == search.coarse ||
            earlier.diffuse->prior.grid == search.close);
}

channel_fit refit_diffuse(const channel_fit& earlier,
                          const carrier_statistics& seen,
                          const delay_search& search,
                          fit_effort effort)
{
    channel_fit paths = of_paths(evaluate_paths(earlier.sparse.paths, seen), seen, search);
    paths.diffuse_up_to = earlier.diffuse_up_to;
    list<path> lone = earlier.diffuse->lone_paths;
    if (!lone.empty()) {
        // Their own step comes first, or the taps would take up their error.
        const carrier_statistics rest = seen.without(
            row_math().plus(earlier.response, evaluate_paths(lone, seen).response, -1));
        lone = fit_delays(evaluate_paths(std::move(lone), rest), rest, search.window,
                          fit_effort::draft)
                   .paths;
    }
    diffuse_fit diffuse =
        with_lone_paths(std::move(lone), seen, search, [&](const carrier_statistics& rest) {
            return fit_diffuse(*earlier.diffuse, rest, search, effort);
        });
    return blended(std::move(paths), std::move(diffuse), HUGE_VAL, seen);
}

//! The diffuse part that stands for the crowd among these paths, or for all of them.
diffuse_fit diffuse_from(const channel_fit& fit,
                         const carrier_statistics& seen,
                         const delay_search& search,
                         fit_effort effort)
{
    auto [lone, crowd] = split_lone(fit.sparse.paths, seen.carriers);
    const double noise_var = seen.scatter.count > 1 ? seen.scatter.variance() : fit.noise_var;
    if (crowd.empty() || fit.misfit > much_unexplained * seen.n_carriers * noise_var) {
        lone.clear();
        crowd = fit.sparse.paths;
    }
    return with_lone_paths(std::move(lone), seen, search,
                           [&, &seeds = crowd](const carrier_statistics& rest) {
                               return fit_diffuse(seeds, fit.sparse.misfit.residual, fit.noise_var,
                                                  rest, search, effort);
                           });
}

//! The least lead that the diffuse part would keep if the search for paths went on. Each further
//! path would explain a share of what is left, and cost about as much as those of \p fit.
double least_lead_of(const diffuse_fit& diffuse,
                     const channel_fit& fit,
                     const carrier_statistics& seen,
                     const delay_search& search)
{
    // As in `complexity_of`: a gain and a delay, times the log of what they explain.
    constexpr double parameters_of_path = 1.5;
    const int n_paths = size_of(fit.sparse.paths);
    const double left = std::max(0.0, fit.misfit - diffuse.taps.misfit.energy) / diffuse.noise_var;
    const double n_more =
        std::min(left / path_thresholds(search, fitting_nats, seen.n_links).alone,
                 std::max(0.0, diffuse.taps.freedom / (taps_per_path * seen.n_links) +
                                   size_of(diffuse.lone_paths) - n_paths));
    return fit.complexity * (1 + n_more / std::max(1, n_paths)) +
           std::min(left, parameters_of_path * std::log1p(left)) - diffuse.taps.complexity -
           variances_cost;
}

bool may_be_sparse(const list<path>& paths, const diffuse_fit& diffuse, const band& carriers)
{
    return size_of(split_lone(paths, carriers).first) >= lone_share * size_of(paths) &&
           std::none_of(diffuse.support.begin(), diffuse.support.end(), [&](delay_window run) {
               return run.span() > longest_cluster * carriers.resolution();
           });
}

//! The paths and a diffuse part, each by its evidence. Paths that may yet win are sought to the
//! end.
channel_fit against_diffuse(channel_fit fit,
                            const carrier_statistics& seen,
                            const delay_search& search,
                            fit_effort effort)
{
    diffuse_fit diffuse = diffuse_from(fit, seen, search, effort);
    const double snr = seen.power() / diffuse.noise_var;
    const bool is_thorough = effort == fit_effort::final || snr > finest_taps;
    if (is_crowded(fit.sparse.paths, seen) &&
        least_lead_of(diffuse, fit, seen, search) < blend_temperature &&
        (is_thorough || may_be_sparse(fit.sparse.paths, diffuse, seen.carriers)))
        fit = of_paths(
            search_paths(fit.sparse.paths, seen, search, effort, is_thorough ? 1 : 1 - lone_share),
            seen, search);

    const double lead = lead_of(diffuse, fit, seen);
    const bool is_lasting = effort == fit_effort::draft && diffuse.lone_paths.empty();
    if (lead > (is_lasting ? lasting_lead : decisive * blend_temperature))
        fit.diffuse_up_to = std::max(finest_taps, telling_rise * snr);
    return blended(with_mean_response(std::move(fit), seen, search, effort), std::move(diffuse),
                   lead, seen);
}

} // namespace

channel_fit fit_adaptive(const channel_fit& earlier,
                         const carrier_statistics& seen,
                         const delay_search& search,
                         fit_effort effort)
{
    if (stays_diffuse(earlier, seen, search))
        return with_remainder(refit_diffuse(earlier, seen, search, effort), seen, effort);

    channel_fit fit = of_paths(
        search_paths(earlier.sparse.paths, seen, search, effort, crowd_share), seen, search);
    const bool is_tight = effort == fit_effort::final &&
                          seen.carriers.count >= least_carriers_for_clusters &&
                          has_tight_group(fit.sparse.paths, seen.carriers);
    if (is_crowded(fit.sparse.paths, seen) || is_tight ||
        leaves_more_than_noise(seen, fit.misfit, fit.freedom))
        return with_remainder(against_diffuse(std::move(fit), seen, search, effort), seen, effort);
    return with_mean_response(std::move(fit), seen, search, effort);
}

channel_fit fit_channel(const channel_fit& earlier,
                        const carrier_statistics& seen,
                        const delay_search& search,
                        const options& opt)
{
    if (opt.prior == prior::adaptive)
        return fit_adaptive(earlier, seen, search, fit_effort::final);
    return fit_on_sample_grid(seen, search, opt, earlier.noise_var);
}

tap_prior
prior_of(const channel_fit& fit, const carrier_statistics& seen, const delay_search& search)
{
    if (fit.diffuse_share <= 0.5 ||
        (!fit.diffuse->lone_paths.empty() && !(fit.diffuse->prior.grid == search.coarse)))
        return prior_around(fit.sparse.paths, seen, search);
    tap_prior prior = fit.diffuse->prior;
    if (!fit.diffuse->lone_paths.empty())
        row_math().add(prior_around(fit.diffuse->lone_paths, seen, search).variances,
                       prior.variances);
    return prior;
}

double energy_within(const channel_fit& fit,
                     const carrier_statistics& seen,
                     const delay_search& search,
                     const complex_row& match)
{
    if (fit.diffuse_share <= 0.5)
        return energy_within(fit.sparse, seen, match);
    const carrier_statistics other(seen.carriers, match, seen.weight, {});
    return row_math()
        .inner(match, fit_taps(prior_of(fit, seen, search), other, fit.noise_var).response)
        .real();
}

} // namespace gr::sparsechan
