// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/leakage.h"

#include "estimator/expectation.h"

namespace gr::sparsechan {
namespace {

//! In FFT lengths squared: the variance of the time within one symbol.
constexpr double own_time_variance = 1.0 / 12;
//! Once the symbols' times spread this much more, their leakage adds under a fifth to them.
constexpr double least_spread = 3.6;
//! The share of the carriers that must come again to tell an offset from other delays.
constexpr double least_repeats = 0.1;
//! An offset of d carriers leaks this times d^2 of each cell's power into the others.
constexpr double leaked_share = square(two_pi) * own_time_variance;
//! In carriers: to undo leakage from further away, two FFTs are quicker than a filter.
constexpr int longest_reach = 32;

//! The cells' mean power over the noise.
double cell_snr(const frame_fit& fit)
{
    constexpr double least_counted = 0.1;
    const double counted = std::max(least_counted, 1 - fit.sums.missing_share);
    return fit.seen.energy / (std::max(1.0, fit.seen.count()) * counted * fit.noise_var);
}

//! The mean square offset of the band's carriers, for a unit sfo.
double sfo_spread(const band& carriers) { return square<double>(carriers.count) / 12; }

//! The leakage, over the noise, that is left if \p cfo is undone only within \p reach carriers.
double far_error(const frame& given, const frame_fit& fit, double cfo, int reach)
{
    // What leaks to a carrier falls as the square of its distance, until the spectrum wraps.
    const double far_share =
        2 / (leaked_share * (reach + 0.5)) + 4 * reach / square<double>(given.carriers().fft_len);
    return far_share * leaked_share * square(cfo - std::round(cfo)) * cell_snr(fit);
}

double overlap_error(const frame& given, const frame_fit& fit)
{
    return given.carriers().count * square(fit.clocks.sfo) * cell_snr(fit);
}

//! The mean and the variance of the symbols' times, by what they tell of the phase.
std::pair<double, double> times_of(const list<turn_error>& turns)
{
    double total = 1e-30, times = 0, squares = 0;
    for (const turn_error& own : turns) {
        total += own.phase.weight;
        times += own.phase.weight * own.time;
        squares += own.phase.weight * square(own.time);
    }
    return { times / total, squares / total - square(times / total) };
}

//! The sums for one direction, in which the cells change by -2j pi v a unit.
struct direction {
    explicit direction(int count) : match(complex_row::zeros(count)) {}

    double pull = 0, energy = 0, noise = 0;
    complex_row match;
};

} // namespace

bool has_few_repeats(const carrier_statistics& seen)
{
    return !seen.noise_var && seen.scatter.count < least_repeats * seen.n_carriers;
}

bool needs_leakage(const frame_fit& fit)
{
    const kernels::carrier_sums& sums = fit.sums.carriers;
    const bool repeats =
        row_math().total(sums.count) > (1 + least_repeats) * row_math().count_positive(sums.weight);
    return times_of(fit.sums.turns).second < least_spread * own_time_variance || !repeats;
}

leakage_result measure_leakage(const frame& given, const frame_fit& fit)
{
    const band& carriers = given.carriers();
    const int width = carriers.width();
    const bool sees_sfo =
        given.opt.track && square(usual_sfo * given.cells.time(fit.model.n_symbols - 1) * 2) *
                                   sfo_spread(carriers) * leaked_share * fit.seen.energy >
                               fit.noise_var;
    const double middle_time = times_of(fit.sums.turns).first;
    list<direction> directions(sees_sfo ? 2 : 1, direction(fit.seen.match.width()));
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        if (given.cells[symbol].n_known() == 0 &&
            fit.model.points_at(given.cells, symbol) == nullptr)
            continue;
        const decided_symbol own = decide(given, fit, symbol);
        const symbol_turn turn = fit.turn_at(given.cells, symbol);
        const auto lever_time = static_cast<float>(given.cells.time(symbol) - middle_time);
        const complex_row leakage = row_math().plus(
            turned(given.received.leakage(symbol, fit.tuned), width, 1 / turn.gain,
                   carriers.ramp(-turn.phase, -turn.slope)),
            heard(response_at(given, fit, symbol), given.cells[symbol].known, width), lever_time);
        const real_row certainty = given.at_each_antenna(own.sent.certainty);
        for (std::size_t which = 0; which < directions.size(); ++which) {
            real_row arms(width, 1);
            for (int k = 0; k < width && which > 0; ++k)
                arms[k] = static_cast<float>(carriers.origin() + k);
            arms = given.at_each_antenna(std::move(arms));
            real_row lever = product(arms, fit.weights.carriers);
            for (int k = 0; k < lever.width(); ++k)
                lever[k] *= fit.weights.of_symbol(symbol);
            const real_row weights = product(lever, certainty);
            direction& sums = directions[which];
            sums.noise += row_math().dot(product(arms, arms), certainty);
            sums.pull -= row_math().inner(own.error, row_math().weighted(leakage, lever)).imag();
            sums.energy += row_math().energy(leakage, product(weights, arms));
            sums.match = row_math().plus(
                sums.match, matched(own.sent.mean, row_math().weighted(leakage, weights), width),
                1);
        }
    }

    leakage_result made;
    const auto measure = [&](const direction& sums, double tuned) {
        // The cells change by -2j pi v, and only real changes of a delay can follow them.
        const double absorbed =
            energy_within(fit.channel, fit.seen, *fit.search,
                          given.radios.air_matches(row_math().turned(sums.match, 1, { 0.25, 0 })));
        // Noise leaks too, but is no larger for it. So it adds to the doubt and not to the
        // curvature.
        constexpr double least_left = 1e-4, least_signal = 0.2;
        const double left = std::max(least_left * sums.energy, sums.energy - absorbed);
        const double spare =
            std::max(0.0, 1 - fit.channel.freedom / std::max(1.0, fit.seen.count()));
        const double curvature = std::max(
            least_signal * left, left - spare * sums.noise * fit.noise_var * own_time_variance);
        if (&sums == &directions.front())
            made.absorbed = 1 - left / sums.energy;
        return curvature > 0
                   ? measurement{ tuned + sums.pull / (two_pi * curvature),
                                  2 * square(two_pi * curvature) / (left * fit.noise_var) }
                   : measurement{};
    };
    made.offsets.cfo = measure(directions.front(), fit.clocks.cfo);
    // Within a chirp, a clock's error looks like an error of the offset.
    if (sees_sfo &&
        (!is_chirp(made.absorbed) || times_of(fit.sums.turns).second > own_time_variance))
        made.offsets.sfo = measure(directions.back(), fit.clocks.sfo);
    // Beyond this the leakage no longer grows with the offset.
    constexpr double longest_step = 0.25;
    made.offsets.cfo.value = std::clamp(made.offsets.cfo.value, fit.clocks.cfo - longest_step,
                                        fit.clocks.cfo + longest_step);
    made.offsets.sfo.value = std::clamp(made.offsets.sfo.value, -largest_sfo, largest_sfo);
    return made;
}

double tuning_error(const frame& given, const frame_fit& fit)
{
    const double offsets = square(fit.mean_cfo() - fit.tuned.cfo) +
                           square(fit.clocks.sfo - fit.tuned.sfo) * sfo_spread(given.carriers());
    return leaked_share * offsets * cell_snr(fit) +
           (fit.tuned.separates ? 0 : overlap_error(given, fit)) +
           (fit.tuned.reach == 0 ? 0 : far_error(given, fit, fit.tuned.cfo, fit.tuned.reach));
}

tuning tuning_for(const frame& given, const frame_fit& fit, double most_error)
{
    if (tuning_error(given, fit) <= most_error ||
        !(std::abs(fit.clocks.cfo) < 2 * given.carriers().fft_len))
        return fit.tuned;
    // Each part that takes long is left out while it would remove little.
    constexpr double least_error = 1e-3, n_parts = 3;
    const double part = std::max(most_error, least_error) / n_parts;
    const bool separates = overlap_error(given, fit) > part;
    const bool resamples =
        separates ||
        leaked_share * square(fit.clocks.sfo) * sfo_spread(given.carriers()) * cell_snr(fit) > part;
    const int furthest = std::min(longest_reach, given.carriers().fft_len / 4);
    for (int reach = 2; reach <= furthest && !resamples && !given.view.time_domain; reach *= 2)
        if (most_error > 0 && far_error(given, fit, fit.mean_cfo(), reach) < part)
            return { fit.mean_cfo(), 0, false, reach };
    return { fit.mean_cfo(), resamples ? fit.clocks.sfo : 0, separates };
}

} // namespace gr::sparsechan
