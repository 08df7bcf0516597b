// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/clocks.h"

#include "em/significance.h"
#include "estimator/series_fit.h"

namespace gr::sparsechan {
namespace {

//! The weight of a prior that allows no change.
constexpr double fixed = 1e30;
//! A factor on the noise that takes all weight from a measurement.
constexpr double unheard = 1e12;
//! A gain that falls further is a signal that has ended.
constexpr double least_gain = 0.02;
//! How far the first turn may be off, in turns: at the middle, and from edge to edge.
constexpr double first_phase_std = 0.02;

template <class Part>
list<timed_measurement>
series_of(const list<turn_error>& errors, double noise_var, const Part& part)
{
    list<timed_measurement> series(errors.size());
    const double precision = 1 / noise_var;
    for (std::size_t i = 0; i < errors.size(); ++i) {
        const measurement own = part(errors[i], i);
        series[i] = { errors[i].time, own.value, own.weight * precision };
    }
    return series;
}

//! How far the fitted levels are from those that were used, on average over the weight.
double mean_change(const list<turn_error>& errors,
                   const list<timed_measurement>& series,
                   const list<double>& levels,
                   double symbol_turn::*part)
{
    double change = 0, weight = 1e-30;
    for (std::size_t i = 0; i < errors.size(); ++i) {
        change += series[i].weight * (levels[i] - errors[i].used.*part);
        weight += series[i].weight;
    }
    return change / weight;
}

void fit_slopes(const list<turn_error>& errors,
                measurement leakage,
                double sfo_std,
                double noise_var,
                clock_fit& fit)
{
    const auto series = series_of(errors, noise_var, [](const turn_error& own, std::size_t) {
        return measurement{ own.used.slope + own.slope.value, own.slope.weight };
    });
    const double prior_weight = leakage.weight + 1 / square(sfo_std);
    const measurement sfo =
        fit_line(series, { leakage.value * leakage.weight / prior_weight, prior_weight }).rate;
    fit.measured_sfo = sfo.value;
    fit.sfo_variance = 1 / sfo.weight;
    fit.sfo = square(sfo.value) * sfo.weight > em::squared_deviations(em::one_in::ten_thousand)
                  ? sfo.value
                  : 0;

    double start = 0, middle = 0, weight = 1e-30;
    for (std::size_t i = 0; i < errors.size(); ++i) {
        start += series[i].weight * (errors[i].used.slope - fit.sfo * errors[i].time);
        middle += series[i].weight * errors[i].time;
        weight += series[i].weight;
    }
    for (std::size_t i = 0; i < errors.size(); ++i)
        fit.turns[i].slope = start / weight + fit.sfo * errors[i].time;
    fit.slope_variance = fit.sfo == 0 ? 0 : square(middle / weight) * fit.sfo_variance;
}

void fit_gains(const list<turn_error>& errors, double noise_var, clock_fit& fit)
{
    const auto series = series_of(errors, noise_var, [](const turn_error& own, std::size_t) {
        return measurement{ own.used.gain * (1 + own.gain.value),
                            own.is_noisy ? 0 : own.gain.weight / square(own.used.gain) };
    });
    series_fit gains = fit_wandering_line(series, { 0, fixed });
    const auto is_plain = [](const turn_error& own) { return own.used.gain == 1 && !own.is_noisy; };
    if (gains.complexity == 0 && std::all_of(errors.begin(), errors.end(), is_plain))
        return;

    double used = 1e-30, fitted = 1e-30;
    for (std::size_t i = 0; i < errors.size(); ++i) {
        const turn_error& own = errors[i];
        double& level = gains.levels[i];
        if (own.is_noisy &&
            square(series[i].value - level) * own.gain.weight >
                em::squared_deviations(em::one_in::fifty) * noise_var * square(own.used.gain))
            level = series[i].value;
        level = std::max(least_gain, level);
        used += own.gain.weight;
        fitted += own.gain.weight * level / own.used.gain;
    }
    for (std::size_t i = 0; i < errors.size(); ++i)
        fit.turns[i].gain = gains.levels[i] * used / fitted;
    const auto [lowest, highest] = std::minmax_element(gains.levels.begin(), gains.levels.end());
    fit.gain_range = *highest / *lowest;
    fit.n_gain_jumps = gains.n_jumps;
    fit.complexity += gains.complexity;
}

} // namespace

turn_error measure_turn(double time,
                        symbol_turn used,
                        const kernels::symbol_sums& sums,
                        double noise_weight,
                        double noise_var)
{
    const auto [weight0, weight1, weight2] = sums.phase_weight;
    turn_error error{ time, used, {}, {}, {} };
    error.is_noisy = noise_weight < 1;
    if (!(weight0 > 1e-30f))
        return error;
    const float inverse = 1 / weight0;
    float angle = sums.pull.imag() * inverse, growth = sums.pull.real() / sums.gain_weight;
    // Newton's step is the better one in noise; an error that stands out from it may be any turn.
    constexpr float small_error = 0.2f;
    const float size = (square(angle) + square(growth)) * weight0,
                certainty = weight0 / sums.gain_weight;
    constexpr float least_certainty = 0.5f;
    if (certainty > least_certainty && size > square(small_error) * weight0 &&
        size * noise_weight > em::one_in::thousand * noise_var) {
        const std::complex<float> ratio(1 + growth, angle);
        angle = std::arg(ratio);
        growth = std::sqrt(std::norm(ratio)) - 1;
    }
    const double per_turn = 2 * square(two_pi) * noise_weight;
    error.centroid = weight1 * inverse;
    error.phase = { angle * (1 / two_pi), per_turn * weight0 };
    // To doubtful data, an error of the noise variance looks like one of the gain.
    error.gain = { growth, 2 * noise_weight * weight0 * square(square(certainty)) };
    // One carrier has no slope.
    const double slope_weight = weight2 - weight1 * error.centroid;
    if (slope_weight > 1e-3 * weight2)
        error.slope = { (sums.slope_pull - sums.pull.imag() * error.centroid) /
                            (two_pi * slope_weight),
                        per_turn * slope_weight };
    return error;
}

symbol_turn clock_fit::at(int symbol, double time) const
{
    if (symbol < size_of(turns) && time <= last_time)
        return turns[symbol];
    const symbol_turn& last = turns.back();
    return { last.phase + cfo * (time - last_time), last.slope + sfo * (time - last_time),
             last.gain };
}

symbol_turn clock_fit::at_time_zero() const
{
    const symbol_turn& first = turns.front();
    return { first.phase - cfo * first_time, first.slope - sfo * first_time, first.gain };
}

clock_fit fit_clocks(const list<turn_error>& errors,
                     const clock_fit& earlier,
                     const leakage_measurement& leakage,
                     double noise_var,
                     bool tracks,
                     const clock_prior& known)
{
    clock_fit fit{ list<symbol_turn>(errors.size()), errors.front().time, errors.back().time };
    // The turns then only say where the symbols' middle is.
    if (leakage.cfo.weight > 0)
        noise_var *= unheard;
    if (tracks) {
        fit_slopes(errors, leakage.sfo, known.sfo_std, noise_var, fit);
        fit_gains(errors, noise_var, fit);
    }

    const auto series = series_of(errors, noise_var, [&](const turn_error& own, std::size_t i) {
        return measurement{ own.used.phase + own.phase.value -
                                own.centroid * (fit.turns[i].slope - own.used.slope),
                            own.phase.weight };
    });
    measurement prior{ earlier.cfo, 1 / square(acquired_cfo_std) };
    for (const measurement& own : { leakage.cfo, known.cfo }) {
        prior.weight += own.weight;
        prior.value += (own.value - prior.value) * own.weight / prior.weight;
    }
    const series_fit phases = tracks ? fit_wandering_line(series, prior) : fit_line(series, prior);
    const double common = mean_change(errors, series, phases.levels, &symbol_turn::phase);
    for (std::size_t i = 0; i < errors.size(); ++i)
        fit.turns[i].phase = phases.levels[i] - common;
    fit.cfo = phases.rate.value;
    fit.cfo_variance = 1 / phases.rate.weight;
    fit.phase_walk = phases.walk;
    fit.n_jumps = phases.n_jumps;
    fit.complexity += phases.complexity;
    return fit;
}

double energy_of_change(const list<turn_error>& errors, const clock_fit& fit)
{
    double energy = 0;
    for (std::size_t i = 0; i < errors.size(); ++i) {
        const turn_error& own = errors[i];
        const double slope = fit.turns[i].slope - own.used.slope;
        energy +=
            own.phase.weight * square(fit.turns[i].phase - own.used.phase + own.centroid * slope) +
            own.slope.weight * square(slope) +
            own.gain.weight * square(fit.turns[i].gain / own.used.gain - 1);
    }
    return energy / 2;
}

clock_filter::clock_filter(const clock_fit& start, agility walks, bool follows_sfo)
    : d_walks(walks), d_time(start.first_time), d_phase{ start.turns.front().phase, start.cfo },
      d_slope{ start.turns.front().slope, start.sfo }, d_gain{ start.turns.front().gain, 0 },
      d_phase_doubt{ square(first_phase_std), 0, 4 * start.cfo_variance }, d_slope_doubt{
          0, 0,
          follows_sfo ? std::min(square(usual_sfo),
                                 4 * start.sfo_variance + square(start.measured_sfo - start.sfo))
                      : 0
      }
{
}

symbol_turn clock_filter::predict(double time)
{
    const double elapsed = time - std::exchange(d_time, time);
    d_phase.level = d_phase.at(elapsed);
    d_phase_doubt.advance(elapsed, { d_walks.phase, 0 });
    d_slope.level = d_slope.at(elapsed);
    d_slope_doubt.advance(elapsed, { d_walks.slope, 0 });
    d_gain_doubt.level += elapsed * d_walks.gain * square(d_gain.level);
    return { d_phase.level, d_slope.level, d_gain.level };
}

symbol_turn clock_filter::update(const turn_error& error, double noise_var)
{
    const double precision = 1 / noise_var;
    const auto take = [&](line<double>& state, line_covariance& doubt, double value, double weight,
                          bool may_jump) {
        const double innovation = value - state.level;
        if (may_jump && square(innovation) * weight > jump_deviations * (1 + doubt.level * weight))
            doubt.level += square(innovation);
        doubt.measure(weight).correct(state, innovation);
    };
    const symbol_turn& used = error.used;
    take(d_slope, d_slope_doubt, used.slope + error.slope.value, error.slope.weight * precision,
         false);
    take(d_phase, d_phase_doubt,
         used.phase + error.phase.value - error.centroid * (d_slope.level - used.slope),
         error.phase.weight * precision, d_walks.phase > 0);
    if (d_walks.gain > 0) {
        take(d_gain, d_gain_doubt, used.gain * (1 + error.gain.value),
             error.gain.weight * precision / square(used.gain), true);
        d_gain.level = std::max(d_gain.level, least_gain);
    }
    return { d_phase.level, d_slope.level, d_gain.level };
}

} // namespace gr::sparsechan
