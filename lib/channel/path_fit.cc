// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/path_fit.h"

#include "em/relevance_rule.h"
#include "kernels/hermitian.h"
#include "kernels/path_math.h"

namespace gr::sparsechan {
namespace {

using kernels::hermitian;
using kernels::path_math;

//! In resolution cells: the longest step of a delay, and the shortest that is still worth trying.
constexpr float longest_step = 0.35f, shortest_step = 0.03f;
constexpr int most_steps = 6;
//! In noise variances: what may be left to gain, in a final fit and in a draft.
constexpr double close_enough = 0.5, close_enough_for_draft = 16;
//! In noise variances: after a failed step that changed less, a shorter one would gain nothing.
constexpr double not_worth_retry = 3;
//! While paths are missing, the others are placed only to this share of what is unexplained.
constexpr double share_of_unexplained = 0.7;
//! A step is not taken if it is this short, in resolution cells, and promises less than this share
//! of what may be left to gain, or of what is unexplained.
constexpr double negligible_move = 0.1, negligible_slack = 0.1, negligible_share = 0.02;
//! Shares of a diagonal that rounding can take: of the gains' system, and of the delays'.
constexpr float gain_rounding = 2e-6f, delay_rounding = 2e-5f;
//! In noise variances a resolution cell squared: it holds a weak path to about that far.
constexpr float delay_damping = 2;

//! Of each path with each later one. None where the sums over the band are quicker.
list<kernels::path_overlap>
overlaps_of(const list<path>& paths, const carrier_statistics& seen, int link)
{
    if (!weight_transform::pays(seen.carriers, size_of(paths)))
        return {};
    list<double> gaps;
    gaps.reserve(paths.size() * (paths.size() - 1) / 2);
    for (auto first = paths.begin(); first != paths.end(); ++first)
        for (auto second = first + 1; second != paths.end(); ++second)
            gaps.push_back(second->delay - first->delay);
    return seen.transform_of(link).at(std::move(gaps));
}

/*!
 * Each link's normal equations with the gains eliminated: equation (40), put into the cost. Under
 * the identity's columns, each later row then holds minus the conjugate of the solution for its
 * column.
 */
list<complex_matrix> concentrate(const path_fit& at,
                                 const carrier_statistics& seen,
                                 const complex_row& residual,
                                 bool pulls_to_zero)
{
    const int count = size_of(at.paths), width = seen.carriers.width();
    list<complex_matrix> systems;
    systems.reserve(seen.n_links);
    for (int link = 0; link < seen.n_links; ++link) {
        const list<kernels::path_overlap> overlaps = overlaps_of(at.paths, seen, link);
        complex_matrix& system = systems.emplace_back(path_math().normal_equations(
            at.steering, seen.folded_weights(link), *part(residual, link, width),
            seen.carriers.origin(), overlaps.empty() ? nullptr : overlaps.data()));
        const float least = gain_rounding * seen.weight_of(link),
                    noise_var = static_cast<float>(at.noise_var) / seen.prior_share(link);
        for (int p = 0; p < count; ++p) {
            const float precision = noise_var / at.paths[p].variance;
            system.real(p, p) += precision + least;
            if (pulls_to_zero)
                system.set(p, 2 * count,
                           system(p, 2 * count) - precision * at.paths[p].gains[link]);
        }
        hermitian().eliminate(system, count, least);
    }
    return systems;
}

//! The equations of paths where they are, and the gains that solve them.
struct solved_paths {
    //! With the best gains, and the variances that all links then ask for.
    list<path> paths;
    complex_matrix steering;
    list<complex_matrix> systems;
    //! What those gains leave.
    double misfit, noise_var;
};

solved_paths solve_gains(path_fit start, const carrier_statistics& seen)
{
    list<complex_matrix> systems = concentrate(start, seen, start.misfit.residual, true);
    list<path>& paths = start.paths;
    const int count = size_of(paths);
    const auto noise_var = static_cast<float>(start.noise_var);
    double misfit = start.misfit.energy;
    list<em::relevance<float>> pooled(count);
    for (int link = 0; link < seen.n_links; ++link) {
        const complex_matrix& system = systems[link];
        const real_row inverse_diagonal = hermitian().column_energies(system, count);
        const float share = seen.prior_share(link);
        misfit -= inverse_diagonal[2 * count];
        for (int p = 0; p < count; ++p) {
            path& own = paths[p];
            const gr_complex before = own.gains[link];
            const gr_complex gain = own.gains[link] -=
                std::conj(system(2 * count, 2 * count + 1 + p));
            misfit += (std::norm(before) - std::norm(gain)) * noise_var / (share * own.variance);
            const float spread = inverse_diagonal[2 * count + 1 + p];
            own.explained = (link > 0 ? own.explained : 0) + std::norm(gain) / spread;
            pooled[p] += em::relevance<float>::of(std::norm(gain) / (share * noise_var), spread,
                                                  share * own.variance / noise_var);
        }
    }
    // A variance is learnt from few gains. Taken as it is, it would shrink weak paths too far.
    const auto n_links = static_cast<float>(seen.n_links);
    const float margin = 1 + 1 / n_links, least = n_links * noise_var / seen.total_weight;
    // No path is expected to outweigh the whole channel, which keeps pairs from cancelling.
    for (int p = 0; p < count; ++p) {
        path& own = paths[p];
        const float determined = pooled[p].determined;
        own.variance = determined > 0
                           ? std::min(seen.power(), std::max(least, margin * noise_var *
                                                                        pooled[p].next_variance()))
                           : least;
        // A learnt prior takes a noise variance for each link from what a path explains, and the
        // thresholds count on that. One that is still too wide has not.
        if (seen.n_links > 1 && determined > 0)
            own.explained =
                std::min(own.explained, std::max(noise_var, own.explained * n_links / determined -
                                                                (n_links - 1) * noise_var));
    }
    misfit = std::max<double>(misfit, gain_rounding * start.misfit.energy);
    const double noise_left = seen.noise_var_given(misfit, freedom_of(paths));
    return { std::move(paths), std::move(start.steering), std::move(systems), misfit, noise_left };
}

//! What a delay of one resolution cell adds to a path's response, over the carrier's number.
gr_complex slope_of(gr_complex gain, const band& carriers)
{
    return gain * gr_complex(0, static_cast<float>(-two_pi) / static_cast<float>(carriers.count));
}

//! The delays' own equations, with a column of pulls and then the identity's.
complex_matrix delay_system(const list<path>& paths,
                            const list<complex_matrix>& systems,
                            const carrier_statistics& seen,
                            float noise_var)
{
    const int count = size_of(paths);
    complex_matrix delays = complex_matrix::zeros(count + 1, 2 * count + 1);
    for (int link = 0; link < seen.n_links; ++link) {
        const complex_matrix& system = systems[link];
        const auto slope_at = [&](int p) { return slope_of(paths[p].gains[link], seen.carriers); };
        for (int p = 0; p < count; ++p) {
            const gr_complex slope = std::conj(slope_at(p));
            for (int q = p; q < count; ++q)
                delays.real(p, q) += (slope * system(count + p, count + q) * slope_at(q)).real();
            delays.real(p, count) += (slope * system(count + p, 2 * count)).real();
        }
    }
    for (int p = 0; p < count; ++p) {
        delays.real(p, p) +=
            delay_damping * noise_var + delay_rounding * seen.total_weight * paths[p].gains.power();
        delays.real(p, count + 1 + p) = 1;
    }
    return delays;
}

struct newton_step {
    //! In resolution cells.
    real_row moves, variances;
    double promised = 0; //!< The fall in misfit.
    float longest_move = 0;
};

newton_step solve_delays(complex_matrix system, double noise_var)
{
    const int count = system.n_rows() - 1;
    hermitian().eliminate(system, count, delay_damping * static_cast<float>(noise_var));
    const real_row energies = hermitian().column_energies(system, count);
    newton_step step{ real_row(count), real_row(count), energies[count] };
    for (int p = 0; p < count; ++p) {
        step.moves[p] = -system.row(count)[count + 1 + p];
        step.variances[p] = energies[count + 1 + p];
        step.longest_move = std::max(step.longest_move, std::abs(step.moves[p]));
    }
    return step;
}

//! Paths that would move beyond \p reach are damped, and not just stopped, so the others know it.
newton_step step_within(float reach, solved_paths& at, const carrier_statistics& seen)
{
    complex_matrix system =
        delay_system(at.paths, at.systems, seen, static_cast<float>(at.noise_var));
    newton_step free = solve_delays(system, at.noise_var);
    for (int p = 0; p < size_of(at.paths); ++p) {
        at.paths[p].delay_variance = static_cast<float>(free.variances[p] * at.noise_var / 2 *
                                                        square(seen.carriers.resolution()));
        system.real(p, p) +=
            std::max(0.0f, std::abs(free.moves[p]) / reach - 1) / free.variances[p];
    }
    return free.longest_move > reach ? solve_delays(std::move(system), at.noise_var)
                                     : std::move(free);
}

list<path> moved(const solved_paths& at,
                 real_row moves,
                 float reach,
                 const carrier_statistics& seen,
                 delay_window window)
{
    list<path> paths = at.paths;
    const int count = size_of(paths);
    const double resolution = seen.carriers.resolution();
    for (int p = 0; p < count; ++p) {
        const double delay =
            std::clamp(paths[p].delay + std::clamp(moves[p], -reach, reach) * resolution,
                       window.earliest, window.latest);
        moves[p] = static_cast<float>((delay - std::exchange(paths[p].delay, delay)) / resolution);
    }
    // The gains follow the delays, and regain what a path loses when it is seen from beside.
    constexpr auto loss_per_squared_move = static_cast<float>(two_pi * two_pi / 24);
    list<gr_complex> changes(paths.size() * 2);
    for (int link = 0; link < seen.n_links; ++link) {
        for (int p = 0; p < count; ++p)
            changes[count + p] =
                std::conj(slope_of(paths[p].gains[link], seen.carriers)) * moves[p];
        const complex_row follow = path_math().combine(at.systems[link], changes);
        for (int p = 0; p < count; ++p)
            paths[p].gains[link] +=
                std::conj(follow[2 * count + 1 + p]) +
                paths[p].gains[link] * (loss_per_squared_move * square(moves[p]));
    }
    return paths;
}

//! The share of its promise that a step may have missed: little, if it is short and among strong
//! paths.
double inexactness(const newton_step& step, const solved_paths& at)
{
    // Both are about ten times the second-order terms that Gauss-Newton leaves out.
    constexpr double per_squared_move = 150, per_inverse_snr = 100;
    float weakest = HUGE_VALF;
    for (const path& own : at.paths)
        weakest = std::min(weakest, own.explained);
    return std::min(1.0, per_squared_move * square(step.longest_move) +
                             per_inverse_snr * at.noise_var / weakest);
}

path_fit with_response(list<path> paths, complex_matrix steering, const carrier_statistics& seen)
{
    list<gr_complex> gains(paths.size());
    complex_row response = stacked(seen.n_links, [&](int link) {
        std::transform(paths.begin(), paths.end(), gains.begin(),
                       [link](const path& own) { return own.gains[link]; });
        return path_math().combine(steering, gains);
    });
    kernels::misfit misfit = seen.misfit_of(response);
    path_fit fit{ std::move(paths), std::move(steering), std::move(response), std::move(misfit) };
    fit.noise_var = seen.noise_var_given(fit.misfit.energy, fit.freedom());
    return fit;
}

} // namespace

path_fit evaluate_paths(list<path> paths, const carrier_statistics& seen)
{
    const auto by_delay = [](const path& a, const path& b) { return a.delay < b.delay; };
    if (!std::is_sorted(paths.begin(), paths.end(), by_delay))
        std::sort(paths.begin(), paths.end(), by_delay);
    list<phase_ramp> phases(paths.size());
    for (std::size_t p = 0; p < paths.size(); ++p)
        phases[p] = seen.carriers.steering(paths[p].delay);
    return with_response(std::move(paths), path_math().steer(phases, seen.carriers.count), seen);
}

path_fit fit_gains(path_fit start, const carrier_statistics& seen)
{
    if (start.paths.empty())
        return start;
    solved_paths at = solve_gains(std::move(start), seen);
    return with_response(std::move(at.paths), std::move(at.steering), seen);
}

path_fit
fit_delays(path_fit start, const carrier_statistics& seen, delay_window window, fit_effort effort)
{
    if (start.paths.empty())
        return start;
    const bool is_draft = effort == fit_effort::draft;
    solved_paths at = solve_gains(std::move(start), seen);
    float reach = longest_step;
    for (int round = 0; round < most_steps; ++round) {
        newton_step step = step_within(reach, at, seen);
        const double slack = at.noise_var * (is_draft ? close_enough_for_draft : close_enough),
                     unexplained = at.misfit - seen.n_carriers * at.noise_var;
        if (step.longest_move < negligible_move &&
            step.promised < std::max(negligible_slack * slack, negligible_share * unexplained))
            break;
        const double missed = step.promised * inexactness(step, at);
        path_fit next = evaluate_paths(moved(at, std::move(step.moves), reach, seen, window), seen);
        const bool is_foreseen = next.misfit.energy < at.misfit + close_enough * at.noise_var;
        if (is_foreseen &&
            missed < std::max(slack * next.noise_var / at.noise_var,
                              share_of_unexplained *
                                  (next.misfit.energy - seen.n_carriers * next.noise_var)))
            return next;
        // The gains of close paths can change faster than the step foresaw, or it was too long.
        next.noise_var = std::min(next.noise_var, at.noise_var);
        solved_paths trial = solve_gains(std::move(next), seen);
        const double gained = (at.misfit - trial.misfit) / at.noise_var;
        if (gained < 0)
            reach = std::min(reach, step.longest_move) / 3;
        if (gained > 0)
            at = std::move(trial);
        if (!is_foreseen &&
            (is_draft ||
             std::abs(gained) < not_worth_retry + negligible_share * unexplained / at.noise_var ||
             reach < shortest_step))
            break;
    }
    return with_response(std::move(at.paths), std::move(at.steering), seen);
}

list<float> gain_variances(const path_fit& fit, const carrier_statistics& seen)
{
    const int count = size_of(fit.paths);
    list<float> variances;
    if (count == 0)
        return variances;
    for (const complex_matrix& system : concentrate(fit, seen, fit.misfit.residual, false)) {
        const real_row inverse_diagonal = hermitian().column_energies(system, count);
        for (int p = 0; p < count; ++p)
            variances.push_back(static_cast<float>(fit.noise_var) *
                                inverse_diagonal[2 * count + 1 + p]);
    }
    return variances;
}

double energy_within(const path_fit& fit, const carrier_statistics& seen, const complex_row& match)
{
    const int count = size_of(fit.paths);
    if (count == 0)
        return 0;
    const list<complex_matrix> systems = concentrate(fit, seen, match, false);
    double energy =
        solve_delays(delay_system(fit.paths, systems, seen, static_cast<float>(fit.noise_var)),
                     fit.noise_var)
            .promised;
    for (const complex_matrix& system : systems)
        energy += hermitian().column_energies(system, count)[2 * count];
    return energy;
}

} // namespace gr::sparsechan
