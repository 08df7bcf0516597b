// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/objective.h"

#include "estimator/expectation.h"
#include "estimator/gaussian_data.h"

namespace gr::sparsechan {
namespace {

using kernels::cell_math;

//! Of one symbol's data cells, whose noise has these precisions; zero for other cells.
double data_likelihood(const complex_row& cells,
                       const complex_row& response,
                       real_row precisions,
                       const alphabet* points,
                       float beta)
{
    if (points != nullptr) {
        const auto [taps, of_points] = cell_math().invert(response, precisions);
        return row_math().log_total(precisions) +
               cell_math().log_match(*points, row_math().times(cells, taps), of_points);
    }
    const real_row powers = row_math().powers(response);
    for (int k = 0; k < precisions.width(); ++k)
        precisions[k] /= 1 + beta * powers[k] * precisions[k];
    return row_math().log_total(precisions) - row_math().energy(cells, precisions);
}

} // namespace

posterior posterior_of(const frame& given, const frame_fit& fit)
{
    const band& carriers = given.carriers();
    const bool counts_data = fit.model.data != data_model::ignored;
    float beta = 0;
    if (counts_data) {
        const data_power data = measure_data_power(given, fit);
        beta = static_cast<float>(data_variance(data, fit.channel.response, fit.noise_var));
    }

    // The known cells' part waits until their noise is known.
    double density = 0, log_weights = 0;
    error_sum known, received, evened;
    complex_row moving;
    real_row weights(carriers.count);
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const symbol_map& map = given.cells[symbol];
        const int n_data = counts_data ? map.n_data : 0;
        if (map.n_known() + n_data == 0)
            continue;
        const double time = given.cells.time(symbol);
        const kernels::symbol_cells own =
            cells_of(given, fit, symbol, fit.turn_at(given.cells, symbol));
        const complex_row cells =
            row_math().turned(own.received, 1 / own.gain, { -own.phase.start, -own.phase.step });
        const complex_row& response =
            fit.motion ? moving = fit.motion->response_at(time) : fit.channel.response;
        if (own.gain != 1)
            density -= 2 * std::log(own.gain) * (map.n_known() + n_data);

        real_row is_known = row_math().powers(map.known);
        for (int k = 0; k < weights.width(); ++k) {
            is_known[k] = is_known[k] > 0;
            weights[k] = is_known[k] * fit.weights.carriers[k] * own.noise_weight;
        }
        known += { row_math().energy(
                       row_math().plus(cells, row_math().times(response, map.known), -1), weights),
                   static_cast<double>(map.n_known()) };
        if (fit.weights.n_noisy_carriers + fit.weights.n_noisy_symbols > 0)
            log_weights += row_math().log_total(weights);
        received +=
            { row_math().energy(own.received, is_known), static_cast<double>(map.n_known()) };
        evened += { row_math().energy(own.received, weights), static_cast<double>(map.n_known()) };
        if (n_data == 0)
            continue;

        const alphabet* points = fit.model.points_at(given.cells, symbol);
        const double doubt = fit.motion ? fit.motion->doubt_at(time) *
                                              (points != nullptr ? points->mean_energy : beta)
                                        : 0;
        for (int k = 0; k < weights.width(); ++k)
            weights[k] = map.is_data[k] * fit.weights.carriers[k] * own.noise_weight;
        received += { row_math().energy(own.received, map.is_data), static_cast<double>(n_data) };
        evened += { row_math().energy(own.received, weights), static_cast<double>(n_data) };
        if (fit.weights.n_noisy_carriers + fit.weights.n_noisy_symbols > 0) {
            const double own_logs = row_math().log_total(weights);
            log_weights += own_logs;
            density -= own_logs;
        }
        const auto precision = static_cast<float>(1 / (fit.noise_var + doubt));
        for (int k = 0; k < weights.width(); ++k)
            weights[k] *= precision;
        density += data_likelihood(cells, response, weights, points, beta);
    }

    const double freedom = fit.motion ? fit.motion->freedom : fit.channel.freedom;
    const double noise_var =
        counts_data
            ? fit.noise_var
            : std::max(fit.seen.noise_floor, known.energy / std::max(0.5, known.count - freedom));
    density -= known.count * std::log(noise_var) + known.energy / noise_var;
    // A hint has paid for the channel.
    const double of_channel = fit.motion                            ? fit.motion->complexity
                              : given.view.response_hint != nullptr ? 0
                                                                    : fit.channel.complexity;
    const auto as_noise = [](error_sum cells) {
        return -cells.count * (1 + std::log(cells.variance() + 1e-30));
    };
    const double shared = log_weights - fit.weights.complexity();
    // Points that are recognised were chosen from several, and scaled to fit.
    if (fit.model.data == data_model::recognised_points)
        density -= em::one_in::ten_thousand;
    density += shared - of_channel - fit.clocks.complexity;
    return { std::isnan(density) ? -HUGE_VAL : density, as_noise(received),
             shared + as_noise(evened) };
}

} // namespace gr::sparsechan
