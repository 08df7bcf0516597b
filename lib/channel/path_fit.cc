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
//! Shares of a diagonal that rounding can take: of the gains' system, and of the delays'.
constexpr float gain_rounding = 2e-6f, delay_rounding = 2e-5f;
//! In noise variances a resolution cell squared: it holds a weak path to about that far.
constexpr float delay_damping = 2;

//! Of each path with each later one. None where the sums over the band are quicker.
list<kernels::path_overlap>
overlaps_of(const list<path>& paths, const carrier_statistics& seen, int link)
{
    list<kernels::path_overlap> overlaps;
    if (!weight_transform::pays(seen.carriers, size_of(paths)))
        return overlaps;
    const weight_transform& transform = seen.transform_of(link);
    for (auto first = paths.begin(); first != paths.end(); ++first)
        for (auto second = first + 1; second != paths.end(); ++second)
            overlaps.push_back(transform.at(second->delay - first->delay));
    return overlaps;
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
            at.steering, *part(seen.weight, link, width), *part(residual, link, width),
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

//! The paths with the best gains at their delays, and the variances that all links then ask for.
list<path> with_gains(list<path> paths,
                      const list<complex_matrix>& systems,
                      const carrier_statistics& seen,
                      float noise_var)
{
    const int count = size_of(paths);
    list<em::relevance<float>> pooled(count);
    for (int link = 0; link < seen.n_links; ++link) {
        const complex_matrix& system = systems[link];
        const real_row inverse_diagonal = hermitian().column_energies(system, count);
        const float share = seen.prior_share(link);
        for (int p = 0; p < count; ++p) {
            path& own = paths[p];
            const gr_complex gain = own.gains[link] -=
                std::conj(system(2 * count, 2 * count + 1 + p));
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
    return paths;
}

//! What a delay of one resolution cell adds to a path's response, over the carrier's number.
gr_complex slope_of(gr_complex gain, const band& carriers)
{
    return gain * gr_complex(0, static_cast<float>(-two_pi) / static_cast<float>(carriers.count));
}

//! The delays' own equations, solved: a column of pulls and then the identity's, eliminated.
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
    hermitian().eliminate(delays, count, delay_damping * noise_var);
    return delays;
}

struct newton_step {
    list<path> paths;
    double promised = 0; //!< The fall in misfit.
    float longest_move = 0;
};

newton_step
step_from(const path_fit& at, const carrier_statistics& seen, delay_window window, float reach)
{
    const int count = size_of(at.paths);
    const auto noise_var = static_cast<float>(at.noise_var);
    const list<complex_matrix> systems = concentrate(at, seen, at.misfit.residual, true);
    list<path> paths = with_gains(at.paths, systems, seen, noise_var);
    const complex_matrix delays = delay_system(paths, systems, seen, noise_var);
    const real_row energies = hermitian().column_energies(delays, count);

    newton_step made{ {}, energies[count] };
    const double resolution = seen.carriers.resolution();
    real_row moves(count);
    for (int p = 0; p < count; ++p) {
        path& own = paths[p];
        const float wanted = -delays.row(count)[count + 1 + p];
        const double delay = std::clamp(own.delay + std::clamp(wanted, -reach, reach) * resolution,
                                        window.earliest, window.latest);
        moves[p] = static_cast<float>((delay - own.delay) / resolution);
        own.delay = delay;
        own.delay_variance =
            energies[count + 1 + p] * noise_var / 2 * static_cast<float>(square(resolution));
        made.longest_move = std::max(made.longest_move, std::abs(wanted));
    }
    // The gains follow the delays.
    list<gr_complex> changes(paths.size() * 2);
    for (int link = 0; link < seen.n_links; ++link) {
        for (int p = 0; p < count; ++p)
            changes[count + p] =
                std::conj(slope_of(paths[p].gains[link], seen.carriers)) * moves[p];
        const complex_row follow = path_math().combine(systems[link], changes);
        for (int p = 0; p < count; ++p)
            paths[p].gains[link] += std::conj(follow[2 * count + 1 + p]);
    }
    made.paths = std::move(paths);
    return made;
}

//! The share of its promise that a step may have missed: little, if it is short and among strong
//! paths.
double inexactness(const newton_step& step, double noise_var)
{
    // Both are about ten times the second-order terms that Gauss-Newton leaves out.
    constexpr double per_squared_move = 150, per_inverse_snr = 100;
    float weakest = HUGE_VALF;
    for (const path& own : step.paths)
        weakest = std::min(weakest, own.explained);
    return std::min(1.0, per_squared_move * square(step.longest_move) +
                             per_inverse_snr * noise_var / weakest);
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
    const list<complex_matrix> systems = concentrate(start, seen, start.misfit.residual, true);
    list<path> paths =
        with_gains(std::move(start.paths), systems, seen, static_cast<float>(start.noise_var));
    return with_response(std::move(paths), std::move(start.steering), seen);
}

path_fit
fit_delays(path_fit fit, const carrier_statistics& seen, delay_window window, fit_effort effort)
{
    float reach = longest_step;
    for (int round = 0; round < most_steps && !fit.paths.empty(); ++round) {
        newton_step step = step_from(fit, seen, window, reach);
        const double missed = step.promised * inexactness(step, fit.noise_var);
        path_fit next = evaluate_paths(std::move(step.paths), seen);
        if (next.misfit.energy > fit.misfit.energy + close_enough * next.noise_var) {
            // The gains of close paths can change faster than the step foresaw, or it was too long.
            next = fit_gains(std::move(next), seen);
            if (effort == fit_effort::draft)
                return next;
            const double gained = fit.misfit.energy - next.misfit.energy;
            if (gained > 0)
                fit = std::move(next);
            if (std::abs(gained) < not_worth_retry * fit.noise_var)
                break;
            reach = std::min(reach, step.longest_move) / 3;
            if (reach < shortest_step)
                break;
            continue;
        }
        fit = std::move(next);
        const double unexplained = fit.misfit.energy - seen.n_carriers * fit.noise_var;
        const double slack = effort == fit_effort::draft ? close_enough_for_draft : close_enough;
        if (missed < std::max(slack * fit.noise_var, share_of_unexplained * unexplained))
            break;
    }
    return fit;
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
    const complex_matrix delays =
        delay_system(fit.paths, systems, seen, static_cast<float>(fit.noise_var));
    double energy = hermitian().column_energies(delays, count)[count];
    for (const complex_matrix& system : systems)
        energy += hermitian().column_energies(system, count)[2 * count];
    return energy;
}

} // namespace gr::sparsechan
