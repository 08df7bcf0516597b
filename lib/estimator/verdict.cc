// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/verdict.h"

#include "estimator/leakage.h"
#include "estimator/series_fit.h"

namespace gr::sparsechan {
namespace {

//! More jumps than one in so many symbols are pilots of the wrong sign, or slips.
constexpr int symbols_per_jump = 8, usual_jumps = 2;
//! In radians an FFT length: a phase that walks faster is not being followed.
constexpr double fastest_walk = 0.6;
//! In carriers: paths that seem to turn faster are not being followed either.
constexpr double fastest_doppler = 0.2;
//! A response of which delays explain less than this share is made of wrong known cells.
constexpr double least_explained = 0.6;
//! A signal whose amplitude falls below this share, and into the noise, has ended.
constexpr double faded_gain = 0.25;
//! An SNR that falls this far from the head's, and below the second, leaves little that is
//! explained.
constexpr double steepest_fall = 10, least_snr = 6;
//! Data in less doubt than this show a wrong offset or response as noise.
constexpr double doubt_that_hides = 0.35;

//! The energy that arrived in a symbol's known cells.
double received_in(const kernels::symbol_sums& own)
{
    return own.known_residual + 2 * own.known_pull + own.known_energy;
}

//! The most evidence that any run of symbols has for known cells that are not as stated.
double evidence_of_absence(const frame& given, const frame_fit& fit)
{
    double running = 0, most = 0;
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const kernels::symbol_sums& own = fit.sums.symbols[symbol];
        const int count = given.shape().antennas * given.cells[symbol].n_known();
        if (count == 0)
            continue;
        // With no such cells, all that was received would be left.
        const double received = received_in(own);
        const double variance =
            std::max({ received / count, fit.noise_var, faded_gain * own.known_energy / count });
        running = std::max(0.0, running + (own.known_residual - received) / variance);
        most = std::max(most, running);
    }
    return most;
}

//! Interference does not seek out the pilots' carriers: if they alone seem noisy, they are wrong.
bool blames_pilots(const frame& given, const frame_fit& fit)
{
    if (fit.weights.n_noisy_carriers < 2)
        return false;
    // A wrong sign leaves more error than signal, which no mere flaw of a radio does.
    const auto is_drowned = [&](int k) {
        return fit.weights.carriers[k] <
               std::min(1.0, fit.noise_var / (faded_gain * std::norm(fit.channel.response[k])));
    };
    error_sum of_pilots, of_data;
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const symbol_map& map = given.cells[symbol];
        for (int k = 0; k < given.carriers().count && map.n_data > 0; ++k)
            if (map.is_data[k] > 0 || map.known_powers[k] > 0)
                (map.is_data[k] > 0 ? of_data : of_pilots) += { is_drowned(k) ? 1.0 : 0.0, 1 };
    }
    // Of the cells: about half of the pilots, and few of the data.
    constexpr double most_of_data = 0.25;
    return 2 * of_pilots.energy > of_pilots.count - 1 && of_pilots.energy > 0 &&
           of_data.energy < most_of_data * of_data.count;
}

bool has_ended(const frame& given, const frame_fit& fit)
{
    const auto level_at = [&](int symbol) {
        return square(fit.clocks.turns[symbol].gain) * fit.sums.symbols[symbol].known_energy /
               given.cells[symbol].known_energy;
    };
    const int last = given.pilots.symbols.back();
    const kernels::symbol_sums& own = fit.sums.symbols[last];
    const double signal = level_at(last) * given.cells[last].known_energy /
                          (given.shape().antennas * given.cells[last].n_known());
    const bool is_in_noise =
        own.known_residual > faded_gain * received_in(own) || faded_gain * signal < fit.noise_var;
    return is_in_noise &&
           level_at(last) < square(faded_gain) * level_at(given.pilots.symbols.front());
}

//! Whether the offset of a chirp is so unsure that its delays, which move with it, mean little.
bool trades_offset_for_delay(const frame_fit& fit)
{
    // In resolution cells. Beyond this, the error of the response could be as large as it is.
    constexpr double most_delay_std = 0.1;
    return is_chirp(fit.delay_coupling) && fit.clocks.cfo_variance > square(most_delay_std);
}

//! Whether the fit has spent all of a few pilots, so that other responses would pass through them.
bool guesses_between_pilots(const frame& given, const frame_fit& fit)
{
    // With less than a carrier to spare, nothing has checked the fit.
    const double n_seen = fit.seen.n_carriers;
    return given.opt.prior == prior::adaptive &&
           fit.channel.freedom > n_seen - 0.5 * fit.seen.n_links &&
           2 * n_seen <= fit.seen.n_links * row_math().total(given.cells.is_used());
}

//! A channel that has outrun its fit passes for noise, of which the head had none.
bool is_outrun(const frame_fit& fit)
{
    const bool has_lost_data = fit.model.decides() && fit.sums.missing_share > doubt_that_hides;
    return snr_of(fit) < fit.first.snr / steepest_fall &&
           (snr_of(fit) < least_snr || has_lost_data);
}

//! Whether some known cells are not there, or lock was lost.
bool is_poor_fit(const frame& given, const frame_fit& fit)
{
    if (is_outrun(fit) || misses_head(given, fit))
        return true;
    const int n_symbols = fit.model.n_symbols;
    const bool has_lost_lock =
        fit.motion ? fit.motion->doppler_spread > fastest_doppler
                   : fit.clocks.n_jumps > usual_jumps + n_symbols / symbols_per_jump ||
                         fit.clocks.phase_walk > square(fastest_walk / two_pi);
    const bool is_no_channel =
        fit.channel.remainder > (1 - least_explained) *
                                    row_math().energy(fit.channel.response, fit.seen.weight) /
                                    fit.seen.total_weight;
    return has_lost_lock || is_no_channel || blames_pilots(given, fit) || has_ended(given, fit) ||
           evidence_of_absence(given, fit) > em::one_in::million;
}

} // namespace

bool misses_head(const frame& given, const frame_fit& fit)
{
    // No amplifier makes a frame's start differ from its rest by this share of the signal; and a
    // head's own fit takes up some of its noise, but not this factor.
    constexpr double least_share = 0.02, least_factor = 3;
    error_sum left;
    double signal = 0;
    for (int symbol = 0; symbol < fit.first.n_symbols; ++symbol) {
        if (given.cells[symbol].n_known() == 0)
            continue;
        const kernels::symbol_sums& own = fit.sums.symbols[symbol];
        const double level =
            square(fit.sums.turns[symbol].used.gain / fit.sums.turns.front().used.gain);
        left += { level * own.known_residual,
                  1.0 * given.shape().antennas * given.cells[symbol].n_known() };
        signal += level * own.known_energy;
    }
    // At a low SNR, a large share of the signal is less than that factor.
    constexpr double large_share = 0.15;
    const double excess = left.energy - left.count * fit.first.noise.variance();
    if (excess > large_share * fit.first.snr * left.count * fit.first.noise.variance() &&
        em::evidence_of_excess(left, fit.first.noise) > em::one_in::fifty)
        return true;
    return left.energy > least_share * signal &&
           em::evidence_of_excess(left, fit.first.noise, least_factor) > em::one_in::fifty;
}

double doubt_of_lock(const frame& given, const frame_fit& fit)
{
    const int last = fit.model.n_symbols - 1;
    const alphabet* points = fit.model.points_at(given.cells, last);
    if (points == nullptr || fit.sums.missing_share < doubt_that_hides)
        return 0;
    list<timed_measurement> phases;
    for (int symbol = 0; symbol <= last; ++symbol)
        phases.push_back(
            { given.cells.time(symbol), 0,
              2 * square(two_pi) * fit.sums.symbols[symbol].known_energy / fit.noise_var });
    const double variance =
        1 / fit_line(phases, { 0, 1 / square(acquired_cfo_std) + given.known_clocks().cfo.weight })
                .rate.weight;
    // By the last symbol, the points must not be able to turn half way onto each other.
    const double turns = 2 * points->symmetry * given.cells.time(last);
    return variance * square(turns) * em::squared_deviations(em::one_in::thousand) > 1 ? variance
                                                                                       : 0;
}

bool is_scrambled(const frame& given, const frame_fit& head, const frame_fit& fit)
{
    constexpr double most_growth = 4, least_likeness = 0.97;
    const complex_row &own = fit.channel.response, &before = head.channel.response;
    return given.pilots.delay_period < given.pilots.by_all.usual.latest &&
           fit.channel.freedom >
               std::max<double>(head.seen.n_carriers, most_growth * head.channel.freedom) &&
           std::norm(row_math().inner(own, before)) < least_likeness *
                                                          row_math().inner(own, own).real() *
                                                          row_math().inner(before, before).real();
}

frame_status status_of(const frame& given, const frame_fit& fit)
{
    if (guesses_between_pilots(given, fit) || trades_offset_for_delay(fit))
        return frame_status::ambiguous;
    return is_poor_fit(given, fit) ? frame_status::poor_fit : frame_status::ok;
}

} // namespace gr::sparsechan
