// SPDX-License-Identifier: GPL-3.0-or-later
// The gains and delays of a given set of paths.
#include "ofdm/path_fit.h"

namespace gr::sparsechan::ofdm {
namespace {

using kernels::path_math;
using kernels::row_math;

//! In resolutions: the longest step, and the shortest that is still worth trying.
constexpr float longest_step = 0.35f, shortest_step = 0.03f;
//! In noise variances: what may be left to gain, in a final fit and in a draft.
constexpr double close_enough = 0.5, close_enough_for_draft = 16;

bool by_delay(const path& a, const path& b) { return a.delay < b.delay; }

/*!
 * Solves A x = b by L D L^T, from A's lower triangle, and returns b x. These systems are too small
 * for vectors or for Eigen to pay. A pivot that rounding has taken below \p least is raised to it.
 */
float solve_in_place(float* a, float* b, int size, float least)
{
    const auto at = [&](int row, int column) -> float& { return a[row * size + column]; };
    float energy = 0;
    for (int k = 0; k < size; ++k) {
        const float inverse = 1 / std::max(least, at(k, k));
        for (int row = k + 1; row < size; ++row)
            at(k, row) = at(row, k) * inverse;
        for (int row = k + 1; row < size; ++row) {
            for (int column = k + 1; column <= row; ++column)
                at(row, column) -= at(row, k) * at(k, column);
            b[row] -= at(k, row) * b[k];
        }
        energy += b[k] * b[k] * inverse;
        b[k] *= inverse;
    }
    for (int k = size - 1; k >= 0; --k)
        for (int row = k + 1; row < size; ++row)
            b[k] -= at(k, row) * b[row];
    return energy;
}

} // namespace

void path_fit::refine()
{
    d_reach = longest_step;
    for (int round = 0; round < 6 && !d_paths.empty(); ++round) {
        const double before = d_misfit;
        d_before_step = d_paths;
        const double promised = step(true);
        const double noise = noise_var();
        // The gains of close paths can change faster than the step foresaw, or it was too long.
        if (d_misfit > before + 0.3 * noise) {
            step(false);
            if (d_seen->is_draft)
                return;
            if (d_misfit > before) {
                d_paths = d_before_step;
                evaluate();
            }
            d_reach = std::min(d_reach, d_longest_move) / 3;
            if (d_reach < shortest_step)
                return;
            continue;
        }
        // While paths are still missing, there is no use in placing these exactly.
        const double unexplained = d_misfit - d_seen->n_carriers * noise;
        const double enough = std::max(
            (d_seen->is_draft ? close_enough_for_draft : close_enough) * noise, 0.7 * unexplained);
        // A short step among strong paths is all but exact, and needs no other to confirm it.
        const auto by_worth = [](const member& a, const member& b) { return a.worth < b.worth; };
        const double inexactness =
            150.0 * d_longest_move * d_longest_move +
            100.0 * noise / std::min_element(d_paths.begin(), d_paths.end(), by_worth)->worth;
        if (promised * std::min(1.0, inexactness) < enough)
            return;
    }
}

/*!
 * Equation (40) gives the gains at these delays. With it put into the cost, the Schur complement
 * gives the delays' own step. Returns the fall in misfit that this step promises.
 */
double path_fit::step(bool moves)
{
    const auto n_paths = static_cast<int>(d_paths.size());
    const auto noise = static_cast<float>(noise_var());
    path_math().normal_equations(d_steering, n_paths, d_seen->weight, residual(),
                                 static_cast<float>(d_band.origin()), d_band.width(), d_system);
    const float least_pivot = 2e-6f * d_total_weight;
    for (int p = 0; p < n_paths; ++p) {
        const float precision = noise / d_paths[p].variance;
        d_system.real(p, p) += precision + least_pivot;
        d_system.set(p, 2 * n_paths, d_system(p, 2 * n_paths) - precision * d_paths[p].gain);
    }
    d_pivots.resize(n_paths);
    path_math().sweep(d_system, n_paths, least_pivot, d_pivots.data());
    for (int p = 0; p < n_paths; ++p) {
        member& own = d_paths[p];
        own.gain += d_system(p, 2 * n_paths);
        // Others can only add to it, but beside a path at the same delay rounding may say less.
        const float uncertainty = std::max(
            d_system.real(p, p), 1 / (d_total_weight + noise / own.variance + least_pivot));
        own.worth = std::norm(own.gain) / uncertainty;
        // No path is expected to outweigh the whole channel, which keeps pairs from cancelling.
        own.variance = std::min(d_power, 2 * std::norm(own.gain) + noise * uncertainty);
    }
    const double promised = moves ? move_delays() : 0;
    evaluate();
    return promised;
}

double path_fit::move_delays()
{
    // Delays are in units of the resolution here; a path's response changes by `slopes` times u.
    const auto n_paths = static_cast<int>(d_paths.size());
    const double resolution = d_band.resolution(), per_resolution = 1 / resolution;
    std::vector<gr_complex>& slopes = d_gains;
    slopes.resize(n_paths);
    for (int p = 0; p < n_paths; ++p)
        slopes[p] = d_paths[p].gain * gr_complex(0, static_cast<float>(-two_pi / d_band.count));

    // A weak path is held to within about a resolution of where it is.
    const auto damping = static_cast<float>(2.0 * noise_var());
    d_curvatures.resize(static_cast<std::size_t>(n_paths) * n_paths);
    d_pulls.resize(n_paths);
    for (int p = 0; p < n_paths; ++p) {
        const float* row = d_system.row(n_paths + p) + n_paths;
        const auto at = [&](int q) { return kernels::complex_at(row, d_system.width(), q); };
        float* curvature = &d_curvatures[static_cast<std::size_t>(p) * n_paths];
        for (int q = 0; q <= p; ++q)
            curvature[q] = (std::conj(slopes[p]) * at(q) * slopes[q]).real();
        curvature[p] += damping + 2e-5f * d_total_weight * std::norm(d_paths[p].gain);
        d_pulls[p] = (std::conj(slopes[p]) * at(n_paths)).real();
    }
    const double promised = solve_in_place(d_curvatures.data(), d_pulls.data(), n_paths, damping);

    d_longest_move = 0;
    for (int q = 0; q < n_paths; ++q) {
        const float wanted = d_pulls[q];

        const double delay =
            std::clamp(d_paths[q].delay + std::clamp(wanted, -d_reach, d_reach) * resolution,
                       d_window.earliest, d_window.latest);
        slopes[q] *= static_cast<float>((delay - d_paths[q].delay) * per_resolution);
        d_paths[q].delay = delay;
        d_longest_move = std::max(d_longest_move, std::abs(wanted));
    }
    for (int p = 0; p < n_paths; ++p) {
        gr_complex change = 0;
        for (int q = 0; q < n_paths; ++q)
            change += d_system(p, n_paths + q) * slopes[q];
        d_paths[p].gain -= change;
    }
    return promised;
}

void path_fit::evaluate()
{
    const auto& math = path_math();
    const auto n_paths = static_cast<int>(d_paths.size());
    if (!std::is_sorted(d_paths.begin(), d_paths.end(), by_delay))
        std::sort(d_paths.begin(), d_paths.end(), by_delay);
    d_gains.resize(n_paths);
    d_phases.resize(n_paths);
    for (int p = 0; p < n_paths; ++p) {
        d_phases[p] = d_band.steering(d_paths[p].delay);
        d_gains[p] = d_paths[p].gain;
    }
    math.steer(d_phases.data(), n_paths, d_band.width(), d_steering[0]);
    math.combine(d_steering, d_gains.data(), n_paths, d_band.width(), d_rows[0]);
    d_misfit =
        row_math().misfit(d_seen->match, d_seen->weight, response(), d_band.width(), d_rows[1]);
}

} // namespace gr::sparsechan::ofdm
