// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/phase_track.h"

namespace gr::sparsechan::ofdm {
namespace {

constexpr double square(double value) { return value * value; }

constexpr double sfo_prior_variance = square(100e-6);
//! The filter allows for a poor oscillator: 0.03 rad in an FFT length.
constexpr double filter_walk = square(0.03 / two_pi);
//! Twice the log-likelihood ratio at which a clock offset or a walk is believed.
constexpr double evidence_needed = 16;

//! Weighted least squares for a straight line, with a prior on its rate.
class line_fit
{
public:
    void add(double time, double value, double weight)
    {
        d_weight += weight;
        d_time += weight * time;
        d_value += weight * value;
        d_time_time += weight * time * time;
        d_time_value += weight * time * value;
    }

    measurement rate(measurement prior) const
    {
        if (d_weight <= 0)
            return prior;
        const double weight =
            std::max(0.0, d_time_time - d_time * d_time / d_weight) + prior.weight;
        const double pull = d_time_value - d_time * d_value / d_weight + prior.weight * prior.value;
        return { pull / weight, weight };
    }

    line<double> with_rate(double rate) const
    {
        return { d_weight > 0 ? (d_value - rate * d_time) / d_weight : 0, rate };
    }

private:
    double d_weight = 0, d_time = 0, d_value = 0, d_time_time = 0, d_time_value = 0;
};

//! The weighted sum of squares about the mean.
class spread
{
public:
    void add(measurement given)
    {
        d_count += given.weight > 0;
        d_weight += given.weight;
        d_sum += given.weight * given.value;
        d_squares += given.weight * square(given.value);
    }
    double squares() const { return d_count > 1 ? d_squares - square(d_sum) / d_weight : 0; }

private:
    int d_count = 0;
    double d_weight = 0, d_sum = 0, d_squares = 0;
};

} // namespace

void phase_track::start(const origin& from)
{
    d_symbols.resize(d_map.n_symbols());
    for (int symbol = 0; symbol < d_map.n_symbols(); ++symbol)
        d_symbols[symbol].fitted = { from.first.phase + from.cfo * d_map.time(symbol),
                                     from.first.slope + from.sfo * d_map.time(symbol) };
    d_cfo = from.cfo;
    d_cfo_variance = from.cfo_variance;
    d_slip_variance = 0;
    d_sfo = d_applied_sfo = from.sfo;
    d_sfo_variance = sfo_prior_variance;
}

void phase_track::begin_sweep(int n_symbols, bool is_causal, double noise_var, bool trusts_slopes)
{
    d_n_swept = n_symbols;
    d_trusts_slopes = trusts_slopes;
    d_is_causal = is_causal;
    d_last_observed = n_symbols;
    d_inverse_noise = 1 / noise_var;
    const turn first = d_symbols.front().fitted;
    d_phase_filter = { first.phase, d_cfo };
    d_phase_covariance = { square(0.02), 0, 4 * d_cfo_variance };
    d_slope_filter = { first.slope, d_applied_sfo };
    d_slope_covariance = {};
    if (d_follows_clocks)
        d_slope_covariance = { square(0.01 / d_map.carriers().count), 0, sfo_prior_variance / 2 };
}

kernels::phase_ramp phase_track::predict(int symbol)
{
    symbol_state& state = d_symbols[symbol];
    state.used = state.fitted;
    state.phase_error = state.slope_error = {};
    state.centroid = 0;
    if (d_is_causal) {
        const double elapsed = symbol == 0 ? 0 : d_map.time(symbol) - d_map.time(symbol - 1);
        d_phase_filter = d_phase_filter.after(elapsed);
        d_phase_covariance.advance(elapsed, { d_follows_clocks ? filter_walk : 0, 0 });
        d_slope_filter = d_slope_filter.after(elapsed);
        d_slope_covariance.advance(elapsed, {});
        state.used = { d_phase_filter.level, d_slope_filter.level };
    }
    return as_ramp(state.used);
}

kernels::phase_ramp
phase_track::correct(int symbol, const kernels::symbol_sums& of_known_cells, float trust)
{
    observe(symbol, of_known_cells, trust);
    symbol_state& state = d_symbols[symbol];
    state.used = { d_phase_filter.level, d_slope_filter.level };
    state.phase_error = state.slope_error = {};
    return as_ramp(state.used);
}

double phase_track::observe(int symbol, const kernels::symbol_sums& sums, float trust)
{
    const auto [weight0, weight1, weight2] = sums.phase_weight;
    if (!(weight0 > 0))
        return 0;
    // A Newton step, which the arctangent keeps true up to half a turn.
    const float real = sums.match.real(), imag = sums.match.imag();
    float pull = imag;
    if (std::abs(imag) > 0.2f * real)
        pull = std::atan2(imag, real) * std::min(std::abs(sums.match), std::abs(imag) * 5);
    const double per_turn = 2 * square(two_pi) * trust;
    const float inverse_weight = 1 / weight0;
    symbol_state& state = d_symbols[symbol];
    state.centroid = weight1 * inverse_weight;
    state.phase_error = { std::clamp(pull * inverse_weight * (1 / two_pi), -0.5, 0.5),
                          per_turn * weight0 };
    const double slope_weight = weight2 - weight1 * state.centroid;
    if (d_trusts_slopes && slope_weight > 1e-3 * weight2)
        state.slope_error = { (sums.slope_match - imag * state.centroid) / (two_pi * slope_weight),
                              per_turn * slope_weight };
    const double explained = imag * imag * inverse_weight;
    if (!d_is_causal)
        return explained;

    if (symbol - std::exchange(d_last_observed, symbol) > 16 &&
        d_phase_covariance.level > square(0.25))
        d_slip_variance = std::max(d_slip_variance, d_phase_covariance.rate);
    d_slope_filter = d_slope_covariance.measure(state.slope_error.weight * d_inverse_noise)
                         .correct(d_slope_filter, state.slope_error.value);
    const double at_middle =
        state.phase_error.value - state.centroid * (d_slope_filter.level - state.used.slope);
    d_phase_filter = d_phase_covariance.measure(state.phase_error.weight * d_inverse_noise)
                         .correct(d_phase_filter, at_middle);
    return explained;
}

void phase_track::observe_slope(int first, int end, measurement error)
{
    // Rays that a path does not resolve make its delay wander, by a fraction of the resolution.
    const double wander = square(0.1 / d_map.carriers().count) * d_inverse_noise;
    error.weight /= 1 + error.weight * wander;
    for (int symbol = first; symbol < end; ++symbol)
        d_symbols[symbol].slope_error = { error.value, error.weight / (end - first) };
    if (d_is_causal)
        d_slope_filter = d_slope_covariance.measure(error.weight * d_inverse_noise)
                             .correct(d_slope_filter, error.value);
}

double phase_track::error_of_turns() const
{
    spread phases, slopes;
    for (int symbol = 0; symbol < d_n_swept; ++symbol) {
        phases.add(d_symbols[symbol].phase_error);
        slopes.add(d_symbols[symbol].slope_error);
    }
    return (phases.squares() + slopes.squares()) / 2;
}

double phase_track::fit(double noise_var, measurement leakage, bool keeps_mean)
{
    fit_slopes(noise_var, keeps_mean);
    fit_phases(noise_var, leakage);

    const double drift = keeps_mean ? mean_change(0, d_n_swept).phase : 0;
    for (symbol_state& state : d_symbols)
        state.fitted.phase -= drift;
    double removed = 0;
    for (int symbol = 0; symbol < d_n_swept; ++symbol) {
        const symbol_state& state = d_symbols[symbol];
        const double slope = state.fitted.slope - state.used.slope;
        const double phase = state.fitted.phase - state.used.phase + state.centroid * slope;
        removed +=
            state.phase_error.weight * square(phase) + state.slope_error.weight * square(slope);
    }
    return removed / 2;
}

void phase_track::fit_slopes(double noise_var, bool keeps_mean)
{
    if (!d_follows_clocks)
        return;
    line_fit measured, used;
    for (int symbol = 0; symbol < d_n_swept; ++symbol) {
        const symbol_state& state = d_symbols[symbol];
        const double time = d_map.time(symbol), weight = state.slope_error.weight / noise_var;
        measured.add(time, state.used.slope + state.slope_error.value, weight);
        used.add(time, state.used.slope, weight);
    }
    const measurement sfo = measured.rate({ 0, 1 / sfo_prior_variance });
    d_sfo = sfo.value;
    d_sfo_variance = 1 / sfo.weight;
    d_applied_sfo = square(sfo.value) * sfo.weight > evidence_needed ? d_sfo : 0;
    const line<double> slopes = (keeps_mean ? used : measured).with_rate(d_applied_sfo);
    for (int symbol = 0; symbol < d_map.n_symbols(); ++symbol)
        d_symbols[symbol].fitted.slope = slopes.after(d_map.time(symbol)).level;
}

void phase_track::fit_phases(double noise_var, measurement leakage)
{
    // Phases are taken about the last offset, so that sums over long frames stay small.
    d_values.resize(d_n_swept);
    d_weights.resize(d_n_swept);
    line_fit measured;
    for (int symbol = 0; symbol < d_n_swept; ++symbol) {
        const symbol_state& state = d_symbols[symbol];
        d_values[symbol] = state.used.phase + state.phase_error.value -
                           state.centroid * (state.fitted.slope - state.used.slope) -
                           d_cfo * d_map.time(symbol);
        d_weights[symbol] = state.phase_error.weight / noise_var;
        measured.add(d_map.time(symbol), d_values[symbol], d_weights[symbol]);
    }
    // Acquisition is good to about a tenth of a carrier.
    const double prior_weight = leakage.weight + 1 / square(0.1);
    const measurement rate =
        measured.rate({ (leakage.value - d_cfo) * leakage.weight / prior_weight, prior_weight });
    const line<double> steady = measured.with_rate(rate.value);
    d_cfo_variance = 1 / rate.weight;
    d_smoothed.resize(d_n_swept);
    for (int symbol = 0; symbol < d_n_swept; ++symbol)
        d_smoothed[symbol] = steady.after(d_map.time(symbol));
    if (d_follows_clocks)
        fit_walk(steady, 1 / prior_weight);

    for (int symbol = 0; symbol < d_map.n_symbols(); ++symbol) {
        const int nearest = std::min(symbol, d_n_swept - 1);
        const double time = d_map.time(symbol);
        d_symbols[symbol].fitted.phase =
            d_smoothed[nearest].after(time - d_map.time(nearest)).level + d_cfo * time;
    }
    d_cfo += d_smoothed.front().rate;
}

void phase_track::fit_walk(line<double> steady, double prior_variance)
{
    // Two cheap signs of a walk: large errors about the line, and errors that keep their sign.
    double squares = 0, running = 0, running_squares = 0, total_weight = 0;
    int count = 0;
    for (int symbol = 0; symbol < d_n_swept; ++symbol) {
        const double error = d_values[symbol] - d_smoothed[symbol].level;
        squares += d_weights[symbol] * square(error);
        running += d_weights[symbol] * error;
        running_squares += square(running) * d_weights[symbol];
        total_weight += d_weights[symbol];
        count += d_weights[symbol] > 0;
    }
    if (count < 3 || (squares < count + 3 * std::sqrt(2.0 * count) &&
                      running_squares < 0.25 * square(total_weight)))
        return;

    const line<double> start = steady.after(d_map.time(0));
    const auto cost_of = [&](double walk) {
        d_smoother.design(d_map.times(), d_weights, { 0.01, 0, prior_variance }, { walk, 0 });
        return d_smoother.cost(d_values.data(), start);
    };
    double best_walk = 0, least = cost_of(0) - evidence_needed;
    double last_cost = HUGE_VAL;
    // From a walk that explains all of the error in each step, downwards.
    for (double walk = 2 * squares / total_weight; walk * total_weight * count > 1; walk /= 4) {
        const double cost = cost_of(walk);
        if (cost > last_cost)
            break;
        last_cost = cost;
        if (cost < least) {
            least = cost;
            best_walk = walk;
        }
    }
    if (best_walk == 0)
        return;
    cost_of(best_walk);
    d_smoother.smooth(d_values.data(), start, d_smoothed.data());
    d_cfo_variance = d_smoother.rate_variance();
}

phase_track::turn phase_track::mean_change(int first, int end) const
{
    line_fit phases, slopes;
    for (int symbol = first; symbol < end; ++symbol) {
        const symbol_state& state = d_symbols[symbol];
        phases.add(0, state.fitted.phase - state.used.phase, state.phase_error.weight);
        slopes.add(0, state.fitted.slope - state.used.slope, state.slope_error.weight);
    }
    return { phases.with_rate(0).level, slopes.with_rate(0).level };
}

phase_track::turn phase_track::at_time_zero() const
{
    const turn first = d_symbols.front().fitted;
    return { first.phase - d_cfo * d_map.time(0), first.slope - d_applied_sfo * d_map.time(0) };
}

} // namespace gr::sparsechan::ofdm
