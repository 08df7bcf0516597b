// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/objective.h"

#include "estimator/expectation.h"
#include "estimator/gaussian_data.h"

namespace gr::sparsechan {
namespace {

using kernels::cell_math;

/*!
 * Of one symbol's data cells, whose noise has these precisions; zero for other cells. It is that of
 * Gaussian data, and what the points add to that on each separated stream.
 */
double data_likelihood(const frame& given,
                       const complex_row& cells,
                       const complex_row& response,
                       const real_row& precisions,
                       const alphabet* points,
                       float beta)
{
    const band& carriers = given.carriers();
    const float power =
        std::max(limits::min_cell_power, points != nullptr ? points->mean_energy : beta);
    const kernels::stream_filter filter =
        kernels::link_math().make_filter({ response, precisions, 1, 0, given.shape() }, power);
    list<gr_complex> values(carriers.count);
    const complex_row streams = stacked(given.cells.n_ports(), [&](int port) {
        kernels::link_math().equalize({ cells, {}, {}, {}, 1, 1 }, filter.taps, given.shape(), port,
                                      carriers.count, values.data());
        return row_math().read(values.data(), { carriers.count, 0, carriers.count }, 1);
    });
    double likelihood = row_math().log_total(precisions);
    if (points != nullptr)
        likelihood += cell_math().log_match(*points, streams, filter.precisions);
    if (points != nullptr && given.shape().links() == 1)
        return likelihood;

    real_row kept(streams.width()), lost(streams.width());
    for (int k = 0; k < streams.width(); ++k) {
        lost[k] = 1 / (1 + power * filter.precisions[k]);
        kept[k] = power * filter.precisions[k] * lost[k];
    }
    const complex_row means = row_math().weighted(streams, kept);
    const complex_row left = row_math().plus(cells, heard(response, means, carriers.width()), -1);
    likelihood -= row_math().log_total(filter.determinants) + row_math().energy(left, precisions) +
                  row_math().inner(means, means).real() / power;
    if (points != nullptr)
        likelihood += row_math().energy(streams, product(lost, filter.precisions)) -
                      row_math().log_total(lost);
    return likelihood;
}

//! The mask of some cells, at each antenna, and their noise weights.
std::pair<real_row, real_row>
weights_of(const frame& given, const frame_fit& fit, int symbol, real_row where)
{
    for (int k = 0; k < where.width(); ++k)
        where[k] = where[k] > 0;
    where = given.at_each_antenna(std::move(where));
    real_row weights(where.width());
    const float of_symbol = fit.weights.of_symbol(symbol);
    for (int k = 0; k < where.width(); ++k)
        weights[k] = where[k] * fit.weights.carriers[k] * of_symbol;
    return { std::move(where), std::move(weights) };
}

} // namespace

posterior posterior_of(const frame& given, const frame_fit& fit)
{
    const int width = given.carriers().width();
    const bool counts_data = fit.model.data != data_model::ignored;
    const bool is_even = fit.weights.n_noisy_carriers + fit.weights.n_noisy_symbols == 0;
    const auto beta = static_cast<float>(counts_data ? data_variance(given, fit) : 0);
    // Rivals that had left more or less leakage in their cells would differ by that.
    const bool is_rough = counts_data && !given.view.time_domain && fit.tuned.sfo == 0;
    const tuning exact = is_rough ? tuning{ fit.mean_cfo() } : fit.tuned;

    // The known cells' part waits until their noise is known.
    double density = 0, log_weights = 0;
    error_sum known, received, evened;
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const symbol_map& map = given.cells[symbol];
        const double n_antennas = given.shape().antennas, n_known = n_antennas * map.n_known(),
                     n_data = counts_data ? n_antennas * map.n_data : 0;
        if (n_known + n_data == 0)
            continue;
        const symbol_turn turn = fit.turn_at(given.cells, symbol);
        const complex_row& bins = given.received.cells(symbol, exact);
        const complex_row cells =
            turned(bins, width, 1 / turn.gain, given.carriers().ramp(-turn.phase, -turn.slope));
        const complex_row response = response_at(given, fit, symbol);
        if (turn.gain != 1)
            density -= 2 * std::log(turn.gain) * (n_known + n_data);

        const auto [is_known, known_weights] = weights_of(given, fit, symbol, map.known_powers);
        known += { row_math().energy(row_math().plus(cells, heard(response, map.known, width), -1),
                                     known_weights),
                   n_known };
        log_weights += is_even ? 0 : row_math().log_total(known_weights);
        received += { row_math().energy(bins, is_known), n_known };
        evened += { row_math().energy(bins, known_weights), n_known };
        if (n_data == 0)
            continue;

        const alphabet* points = fit.model.points_at(given.cells, symbol);
        const double doubt = fit.motion ? fit.motion->doubt_at(given.cells.time(symbol)) *
                                              (points != nullptr ? points->mean_energy : beta)
                                        : 0;
        auto [is_data, weights] = weights_of(given, fit, symbol, map.is_data);
        received += { row_math().energy(bins, is_data), n_data };
        evened += { row_math().energy(bins, weights), n_data };
        const double own_logs = is_even ? 0 : row_math().log_total(weights);
        log_weights += own_logs;
        const auto precision = static_cast<float>(1 / (fit.noise_var + doubt));
        for (int k = 0; k < weights.width(); ++k)
            weights[k] *= precision;
        density += data_likelihood(given, cells, response, weights, points, beta) - own_logs;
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
