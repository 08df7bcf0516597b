// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/motion.h"

#include <volk/volk.h>

namespace gr::sparsechan {
namespace {

//! In carrier spacings: what the filter allows for at first. It follows faster motion as it learns.
constexpr double usual_doppler = 0.01;
//! However slowly their rates change, the paths may turn this far over the frame.
constexpr double least_turns = 0.01;
//! The walks that are tried lie this factor apart.
constexpr double walk_step = 6;

//! Over the carriers that a snapshot has seen.
double mean_power(const complex_row& row, const snapshot& seen)
{
    return row_math().energy(row, seen.weights) / seen.weight;
}

//! The inverse of the snapshot's mean square error on a carrier.
double precision_of(const snapshot& seen, double noise_var)
{
    return seen.weight / (noise_var * std::max(seen.freedom, 1.0));
}

template <class Filter>
Filter start_at(const complex_row& response, double power, double doppler)
{
    return { { response, complex_row::zeros(response.width()) },
             { power, 0, power * square(two_pi * doppler) } };
}

template <class Filter>
struct filtered {
    Filter filter;
    double cost;       //!< -log likelihood of the snapshots, over the freedom of one.
    double last_share; //!< How far the last snapshot moved the level.
    double n_knots;    //!< In effect.
};

template <class Filter = line_filter<complex_row>>
filtered<Filter>
run_filter(const list<snapshot>& snapshots, double noise_var, double power, double walk)
{
    const double duration = snapshots.back().time - snapshots.front().time + 1;
    // The rate is of the size that the walk gives it while the response stays coherent.
    const double doppler = std::cbrt(walk / power) / two_pi + least_turns / duration;
    filtered<Filter> made{ start_at<Filter>(snapshots.front().response, power, doppler), 0, 0, 0 };
    double time = snapshots.front().time;
    for (const snapshot& seen : snapshots) {
        made.filter.advance(seen.time - std::exchange(time, seen.time), { 0, walk });
        const complex_row innovation = plus(seen.response, made.filter.state.level, -1);
        const line_covariance::gains gains =
            made.filter.measure(innovation, precision_of(seen, noise_var));
        made.cost += mean_power(innovation, seen) * gains.innovation_weight;
        made.last_share = gains.level;
        // The smoother's share of its own measurement, from the filter's.
        made.n_knots += gains.level / (4 - 3 * gains.level);
    }
    made.cost += made.filter.log_determinant();
    return made;
}

//! With a few of the carriers for each parameter: a response is smooth, so these tell as much.
list<snapshot> thinned(const list<snapshot>& snapshots, double freedom)
{
    constexpr double carriers_per_parameter = 3;
    real_row weights(snapshots.front().weights.width(), 0);
    for (const snapshot& seen : snapshots)
        row_math().add(seen.weights, weights);
    const int stride =
        std::max(1, static_cast<int>(row_math().count_positive(weights) /
                                     (carriers_per_parameter * freedom + kernels::row_block)));
    list<int> kept;
    for (int k = 0, n_seen = 0; k < weights.width(); ++k)
        if (weights[k] > 0 && n_seen-- == 0) {
            kept.push_back(k);
            n_seen = stride - 1;
        }

    real_row shares(size_of(kept), 0);
    for (int i = 0; i < size_of(kept); ++i)
        shares[i] = weights[kept[i]];
    const float total = row_math().total(shares);
    list<snapshot> sample;
    for (const snapshot& seen : snapshots) {
        snapshot& own = sample.emplace_back(snapshot{ seen.time, complex_row::zeros(size_of(kept)),
                                                      shares, seen.weight, seen.freedom });
        for (int i = 0; i < size_of(kept); ++i) {
            own.response.set(i, seen.response[kept[i]]);
            own.weights[i] *= static_cast<float>(seen.weight) / total;
        }
    }
    return sample;
}

} // namespace

snapshot take_snapshot(double time,
                       const complex_row& assumed,
                       const carrier_statistics& gradient,
                       tap_filter& filter)
{
    const tap_fit change = filter.fit(gradient);
    return { time,
             plus(assumed, change.response, 1),
             gradient.weight,
             gradient.total_weight,
             change.freedom,
             gradient.energy - change.misfit.energy };
}

motion_filter::motion_filter(const complex_row& start, double power)
    : d_filter(start_at<line_filter<complex_row>>(start, power, usual_doppler))
{
}

void motion_filter::add(const snapshot& seen, double noise_var)
{
    // The walk is such that this share of the innovation is put down to it, and the rest to noise.
    constexpr double share = 0.1, memory = 0.7;
    const double elapsed = std::max(0.0, seen.time - std::exchange(d_time, seen.time));
    const complex_row innovation = plus(seen.response, d_filter.state.at(elapsed), -1);
    const double precision = precision_of(seen, noise_var);
    const double excess = std::max(mean_power(innovation, seen) - 1 / precision, share / precision);
    d_walk = memory * d_walk + (1 - memory) * share * excess / std::pow(std::max(elapsed, 1.0), 3);
    d_filter.advance(elapsed, { 0, d_walk });
    d_filter.covariance.measure(precision).correct(d_filter.state, innovation);
}

complex_row motion_fit::response_at(double time) const
{
    const auto next = static_cast<std::size_t>(std::upper_bound(times.begin(), times.end(), time) -
                                               times.begin());
    if (next == 0 || next == times.size()) {
        const std::size_t nearest = next == 0 ? 0 : next - 1;
        return knots[nearest].at(time - times[nearest]);
    }
    const line<complex_row>&from = knots[next - 1], &to = knots[next];
    const double gap = times[next] - times[next - 1], x = (time - times[next - 1]) / gap;
    const complex_row between =
        plus(from.level, plus(to.level, from.level, -1), square(x) * (3 - 2 * x));
    return plus(plus(between, from.rate, gap * x * square(1 - x)), to.rate,
                -gap * square(x) * (1 - x));
}

double motion_fit::doubt_at(double time) const
{
    const auto next = std::upper_bound(times.begin(), times.end(), time);
    const double before = next == times.begin() ? HUGE_VAL : time - next[-1];
    const double after = next == times.end() ? HUGE_VAL : *next - time;
    const double nearest = 1 / (1 / before + 1 / after);
    return std::min(power, walk * std::pow(nearest, 3) * 2 / 3);
}

motion_fit fit_motion(const list<snapshot>& snapshots, double noise_var)
{
    motion_fit fit;
    double freedom = 0, precision = 0;
    for (const snapshot& seen : snapshots) {
        fit.times.push_back(seen.time);
        fit.power += mean_power(seen.response, seen) / size_of(snapshots);
        freedom += std::max(seen.freedom, 1.0) / size_of(snapshots);
        precision += precision_of(seen, noise_var);
    }
    fit.power += 1 / precision;

    // From a walk that hardly shows over the frame, upwards while the evidence grows.
    const double duration = fit.times.back() - fit.times.front() + 1;
    // The fastest loses the whole response between two snapshots. The slowest adds about this
    // many times the variance of their mean.
    constexpr double least_walk = 10;
    const double fastest = 3 * fit.power * std::pow(size_of(snapshots) / duration, 3);
    fit.walk = std::min(fastest, least_walk / (precision * std::pow(duration, 3)));
    const list<snapshot> sample = thinned(snapshots, freedom);
    double least_cost = run_filter(sample, noise_var, fit.power, fit.walk).cost;
    while (fit.walk * walk_step < fastest) {
        const double cost = run_filter(sample, noise_var, fit.power, fit.walk * walk_step).cost;
        if (!(cost < std::exchange(least_cost, cost)))
            break;
        fit.walk *= walk_step;
    }

    const auto best =
        run_filter<line_smoother<complex_row>>(snapshots, noise_var, fit.power, fit.walk);
    fit.knots = best.filter.smooth();
    for (std::size_t i = 0; i < snapshots.size(); ++i) {
        fit.misfit += snapshots[i].weight *
                      mean_power(plus(snapshots[i].response, fit.knots[i].level, -1), snapshots[i]);
        fit.doppler_spread += mean_power(fit.knots[i].rate, snapshots[i]);
    }
    fit.doppler_spread = std::sqrt(fit.doppler_spread / (size_of(snapshots) * fit.power)) / two_pi;
    fit.freedom = freedom * best.n_knots;
    fit.complexity = freedom * (best.cost + 1) - fit.misfit / noise_var;
    // Backwards in time the filter would end on the first knot as it has on the last.
    fit.first_weight = snapshots.front().weight / best.last_share;
    return fit;
}

double delay_drift(const complex_row& response, const real_row& reference, const delay_grid& grid)
{
    const real_row profile = grid.tapered_profile(response);
    const auto overlap = [&](int lag) {
        float total = 0;
        volk_32f_x2_dot_prod_32f_u(&total, profile.data() + std::max(0, lag),
                                   reference.data() + std::max(0, -lag),
                                   grid.count() - std::abs(lag));
        return std::log(total + 1e-30f);
    };
    // The nearest peak: a path that has faded must not be taken for another.
    constexpr int furthest = 4;
    int lag = 0;
    for (const int step : { -1, 1 })
        while (std::abs(lag) < furthest && overlap(lag + step) > overlap(lag))
            lag += step;
    return (static_cast<float>(lag) +
            parabola_peak(overlap(lag - 1), overlap(lag), overlap(lag + 1)).first) *
           grid.step();
}

} // namespace gr::sparsechan
