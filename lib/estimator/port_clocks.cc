// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/port_clocks.h"

namespace gr::sparsechan {
namespace {

//! In carriers: how far apart two ports' offsets may be without a short head showing it.
constexpr double hidden_offset = 0.01;

//! Where a filter starts that follows one port's turn beyond the first's.
clock_fit difference(const frame_fit& fit, int port)
{
    const clock_fit &own = fit.clocks_of(port), &first = fit.clocks;
    clock_fit made{ { own.turns.front().beyond(first.turns.front()) }, first.first_time };
    made.cfo = own.cfo - first.cfo;
    made.cfo_variance = std::min(own.cfo_variance, first.cfo_variance) + square(hidden_offset);
    made.sfo = made.measured_sfo = own.sfo - first.sfo;
    return made;
}

measurement difference(measurement own, measurement first)
{
    return { own.value - first.value,
             own.weight * first.weight / (own.weight + first.weight + 1e-30) };
}

//! The squared error that \p clocks leave of a port's phases, whose mean is the channel's to fit.
double energy_left(const list<turn_error>& errors, const clock_fit& clocks)
{
    double weight = 1e-30, sum = 0, squares = 0;
    for (std::size_t i = 0; i < errors.size(); ++i) {
        const turn_error& own = errors[i];
        const symbol_turn change = clocks.turns[i].beyond(own.used);
        const double left = own.phase.value - change.phase - own.centroid * change.slope;
        weight += own.phase.weight;
        sum += own.phase.weight * left;
        squares += own.phase.weight * square(left);
    }
    return (squares - square(sum) / weight) / 2;
}

} // namespace

port_follower::port_follower(const frame& given, const frame_fit& fit, std::optional<double> walk)
    : errors(given.cells.n_ports()), d_frame(given), d_fit(fit)
{
    for (int port = 1; port < size_of(errors) && walk; ++port)
        d_filters.emplace_back(difference(fit, port), clock_filter::agility{ *walk },
                               !fit.other_clocks.empty());
}

void port_follower::predict(int symbol)
{
    for (int port = 1; port < size_of(errors); ++port) {
        const symbol_turn& turn = d_turns[port] =
            d_filters.empty() ? d_fit.turn_at(d_frame.cells, symbol, port)
                                    .beyond(d_fit.turn_at(d_frame.cells, symbol))
                              : d_filters[port - 1].predict(d_frame.cells.time(symbol));
        d_phases[port] = d_frame.carriers().ramp(turn.phase, turn.slope);
    }
    d_sums = {};
}

turn_error port_follower::measure(turn_error of_all, double noise_weight, double noise_var)
{
    symbol_turn mean;
    double total = 1e-30;
    for (int port = 0; port < size_of(errors); ++port) {
        const symbol_turn& turn = d_turns[port];
        turn_error& own = errors[port].emplace_back(measure_turn(
            of_all.time,
            { of_all.used.phase + turn.phase, of_all.used.slope + turn.slope, of_all.used.gain },
            d_sums[port], noise_weight, noise_var));
        // The gain is the receiver's.
        own.gain = of_all.gain;
        const turn_error& first = errors.front().back();
        if (port > 0 && !d_filters.empty())
            d_filters[port - 1].update({ own.time,
                                         turn,
                                         difference(own.phase, first.phase),
                                         difference(own.slope, first.slope),
                                         {},
                                         own.centroid },
                                       noise_var);
        mean.phase += own.phase.weight * turn.phase;
        mean.slope += own.phase.weight * turn.slope;
        total += own.phase.weight;
    }
    of_all.used.phase += mean.phase / total;
    of_all.used.slope += mean.slope / total;
    return of_all;
}

std::pair<clock_fit, list<clock_fit>>
fit_port_clocks(const frame& given, const frame_fit& fit, const leakage_measurement& leakage)
{
    const bool tracks = given.opt.track;
    clock_fit shared = fit_clocks(fit.sums.turns, fit.clocks, leakage, fit.noise_var, tracks,
                                  given.known_clocks());
    if (fit.sums.port_turns.empty() || leakage.cfo.weight > 0)
        return { std::move(shared), list<clock_fit>() };

    list<clock_fit> apart;
    double gained = 0, complexity = 0;
    for (const list<turn_error>& errors : fit.sums.port_turns) {
        const double of_offset = apart.empty() ? 0 : em::one_in::ten_thousand;
        const clock_fit& own = apart.emplace_back(
            fit_clocks(errors, fit.clocks_of(size_of(apart)), {}, fit.noise_var, tracks));
        gained += (energy_left(errors, shared) - energy_left(errors, own)) / fit.noise_var;
        complexity += own.complexity + of_offset;
    }
    if (!(gained > complexity - shared.complexity))
        return { std::move(shared), list<clock_fit>() };
    clock_fit first = std::move(apart.front());
    apart.erase(apart.begin());
    first.complexity = complexity;
    return { std::move(first), std::move(apart) };
}

double energy_of_change(const frame_fit& fit)
{
    if (fit.sums.port_turns.empty())
        return energy_of_change(fit.sums.turns, fit.clocks);
    double energy = 0;
    for (int port = 0; port < size_of(fit.sums.port_turns); ++port)
        energy += energy_of_change(fit.sums.port_turns[port], fit.clocks_of(port));
    return energy;
}

} // namespace gr::sparsechan
