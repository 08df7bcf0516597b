// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/response_jumps.h"

#include "estimator/expectation.h"

namespace gr::sparsechan {
namespace {

//! A jump that leaves every carrier more weight than this is not worth two more passes.
constexpr float harmless_weight = 0.1f;
//! The data must be sure in this share of the symbols, and in no fewer than the second.
constexpr double least_sure_share = 0.6, least_sure = 4;
//! Any cell lies near some point. Right decisions leave no more than this share of that distance,
//! and of what the fit had missed.
constexpr double most_left_share = 0.25;
//! Interference adds power, so a carrier with no more than this share of the fit's has none.
constexpr double faded_share = 0.15;

//! The fit's own may still hold the noise of the others.
double noise_of_quiet_carriers(const frame_fit& fit)
{
    const kernels::carrier_sums& sums = fit.sums.carriers;
    error_sum quiet;
    for (int k = 0; k < sums.count.width(); ++k)
        if (fit.weights.carriers[k] == 1 && sums.count[k] > least_sure)
            quiet +=
                { std::max(0.0f, sums.residual[k] - std::norm(sums.gradient[k]) / sums.weight[k]),
                  sums.count[k] - 1 };
    return quiet.energy > 0 ? std::min(fit.noise_var, quiet.variance()) : fit.noise_var;
}

} // namespace

std::optional<cleared_carriers>
find_response_jumps(const frame& given, const frame_fit& fit, const complex_row& response)
{
    const alphabet* points = fit.model.points_at(given.cells, fit.model.n_symbols - 1);
    // Several ports' cells do not measure each link alone.
    if (fit.weights.least_of_carriers() > harmless_weight || points == nullptr ||
        given.cells.n_ports() > 1)
        return std::nullopt;
    const real_row& weights = fit.weights.carriers;

    frame_fit trial = fit;
    trial.noise_var = std::max(fit.seen.noise_floor, noise_of_quiet_carriers(fit));
    trial.weights.carriers = real_row(weights.width(), 1);
    trial.weights.n_noisy_carriers = 0;
    trial.model.data = data_model::ignored;
    const frame_sums of_known = expect_still(given, trial, response, false);
    const carrier_statistics known = gather(given, trial, of_known, response);
    complex_row measured = response;
    for (int k = 0; k < weights.width(); ++k)
        if (weights[k] < 1 && known.weight[k] > 0)
            measured.set(k, known.match[k] / known.weight[k]);

    trial.model = fit.model;
    const kernels::carrier_sums sums = expect_still(given, trial, measured, false).carriers;
    const auto is_quiet = [&](int k) {
        // The error of a response from one known cell is in all the others.
        const double count = sums.count[k], power = std::norm(measured[k]),
                     by_chance = trial.noise_var * count * (1 + em::one_in::thousand),
                     by_guessing = count * points->margin * points->mean_energy * power,
                     missed = sums.weight[k] * std::norm(measured[k] - response[k]);
        const bool is_decided = count > least_sure_share * fit.model.n_symbols &&
                                sums.residual[k] < most_left_share * by_guessing;
        return count > least_sure &&
               sums.residual[k] < std::min(by_chance, most_left_share * missed) &&
               (is_decided || power < faded_share * std::norm(response[k]));
    };
    cleared_carriers made{ fit.weights, response };
    real_row& cleared = made.weights.carriers;
    // A steady tone can pass for the response on pilots that never change, but not beside them.
    for (const bool takes_pilots : { false, true }) {
        for (int k = 0; k < weights.width(); ++k) {
            const bool has_data = sums.count[k] - of_known.carriers.count[k] > 1;
            const bool is_alone = cleared[std::max(k - 1, 0)] == 1 &&
                                  cleared[std::min(k + 1, weights.width() - 1)] == 1;
            if (cleared[k] == 1 || !(takes_pilots ? is_alone : has_data) || !is_quiet(k))
                continue;
            cleared[k] = 1;
            --made.weights.n_noisy_carriers;
            made.response.set(k, measured[k]);
        }
    }
    if (made.weights.n_noisy_carriers == fit.weights.n_noisy_carriers)
        return std::nullopt;
    return made;
}

} // namespace gr::sparsechan
