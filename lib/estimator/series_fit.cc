// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/series_fit.h"

#include "em/significance.h"

namespace gr::sparsechan {
namespace {

//! Twice the log-likelihood ratio at which a walk is believed.
constexpr double evidence_needed = em::squared_deviations(em::one_in::ten_thousand);
//! The walks that are tried lie this factor apart.
constexpr double walk_step = 4;
//! The first level's variance: far wider than any measurement's, in turns or in gain.
constexpr double unknown_level = 1;

template <class Filter>
struct filtered {
    Filter filter;
    double cost = 0; //!< -2 log likelihood
    int n_jumps = 0;
};

template <class Filter = line_filter<double>>
filtered<Filter> run_filter(const list<timed_measurement>& series,
                            double first_level,
                            measurement rate,
                            double walk,
                            bool may_jump)
{
    filtered<Filter> made{ { { first_level, rate.value }, { unknown_level, 0, 1 / rate.weight } } };
    double time = series.front().time;
    for (const timed_measurement& own : series) {
        made.filter.advance(own.time - std::exchange(time, own.time), { walk, 0 });
        const double innovation = own.value - made.filter.state.level;
        if (may_jump && square(innovation) * own.weight >
                            jump_deviations * (1 + made.filter.covariance.level * own.weight)) {
            made.filter.covariance.level += square(innovation);
            made.cost += evidence_needed;
            ++made.n_jumps;
        }
        made.cost +=
            square(innovation) * made.filter.measure(innovation, own.weight).innovation_weight;
    }
    made.cost += made.filter.log_determinant();
    return made;
}

double squared_error(const list<timed_measurement>& series, const list<double>& levels)
{
    double total = 0;
    for (std::size_t i = 0; i < series.size(); ++i)
        total += series[i].weight * square(series[i].value - levels[i]);
    return total;
}

} // namespace

series_fit fit_line(const list<timed_measurement>& series, measurement rate_prior)
{
    // Values are taken about the prior's line, so that sums over long frames stay small.
    double weight = 1e-30, time = 0, value = 0, time_time = 0, time_value = 0;
    for (const timed_measurement& own : series) {
        const double rest = own.value - rate_prior.value * own.time;
        weight += own.weight;
        time += own.weight * own.time;
        value += own.weight * rest;
        time_time += own.weight * square(own.time);
        time_value += own.weight * own.time * rest;
    }
    const double spread = time_time - square(time) / weight;
    const bool has_spread = spread > 1e-12 * time_time;
    const double information = (has_spread ? spread : 0) + rate_prior.weight;
    const double change = has_spread ? (time_value - time * value / weight) / information : 0;
    series_fit fit{ list<double>(series.size()), { rate_prior.value + change, information } };
    const double start = (value - change * time) / weight;
    for (std::size_t i = 0; i < series.size(); ++i)
        fit.levels[i] = start + fit.rate.value * series[i].time;
    return fit;
}

series_fit fit_wandering_line(const list<timed_measurement>& series, measurement rate_prior)
{
    series_fit fit = fit_line(series, rate_prior);

    // Two cheap signs of a walk: large errors about the line, and errors that keep their sign.
    double squares = 0, running = 0, running_squares = 0, total_weight = 0;
    int count = 0;
    for (std::size_t i = 0; i < series.size(); ++i) {
        const double pull = series[i].weight * (series[i].value - fit.levels[i]);
        squares += pull * (series[i].value - fit.levels[i]);
        running += pull;
        running_squares += square(running) * series[i].weight;
        total_weight += series[i].weight;
        count += series[i].weight > 0;
    }
    // Chance passes each about once in a hundred times.
    constexpr double usual_running_share = 0.5;
    if (count < 2 || (squares < count + 3 * std::sqrt(2.0 * count) &&
                      running_squares < usual_running_share * square(total_weight)))
        return fit;

    const double straight = run_filter(series, fit.levels.front(), rate_prior, 0, false).cost;
    double least_cost = run_filter(series, fit.levels.front(), rate_prior, 0, true).cost;
    double best_walk = 0, last_cost = HUGE_VAL;
    // From a walk that explains all of the error in each step, downwards.
    for (double walk = 2 * squares / total_weight; walk * total_weight * count > 1;
         walk /= walk_step) {
        const double cost =
            run_filter(series, fit.levels.front(), rate_prior, walk, true).cost + evidence_needed;
        if (cost > std::exchange(last_cost, cost) + evidence_needed)
            break;
        if (cost < least_cost) {
            least_cost = cost;
            best_walk = walk;
        }
    }
    if (!(least_cost < straight))
        return fit;

    const auto best =
        run_filter<line_smoother<double>>(series, fit.levels.front(), rate_prior, best_walk, true);
    const list<line<double>> smoothed = best.filter.smooth();
    for (std::size_t i = 0; i < series.size(); ++i)
        fit.levels[i] = smoothed[i].level;
    const double complexity =
        (least_cost - squared_error(series, fit.levels) - (straight - squares)) / 2;
    return { std::move(fit.levels),
             { smoothed.front().rate, 1 / best.filter.covariance.rate },
             best_walk,
             best.n_jumps,
             complexity };
}

} // namespace gr::sparsechan
