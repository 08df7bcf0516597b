// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/verdict.h"

#include "estimator/leakage.h"
#include "estimator/series_fit.h"

namespace gr::sparsechan {
namespace {

//! Amplifiers and phase noise make a good frame's data this much noisier than its head.
constexpr double harmless_excess = 1.5;
//! They also change the size of its data beside its known cells, by up to this share.
constexpr double harmless_rescaling = 0.04;
//! A change of the response below this share of the noise is not worth following.
constexpr double harmless_motion = 0.05, plain_motion = 10 * harmless_motion;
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
//! Under the right model, EM seldom takes more.
constexpr int usual_iterations = 5;
//! With decisions in more doubt than this, a response that moves can fit any data.
constexpr double most_doubt_in_motion = 0.4;
//! A gain that changes by more may have made some points pass for others.
constexpr double harmless_gain_range = 1.2;
//! Real frames have a noisy symbol or a jump once in so many symbols, under the right model too.
constexpr int symbols_per_event = 25;
//! An SNR that falls this far from the head's, and below the second, leaves little that is
//! explained.
constexpr double steepest_fall = 10, least_snr = 6;
//! A symbol needs this many cells to tell its own noise.
constexpr double least_own_cells = 8;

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
        const double received = own.known_residual + 2 * own.known_pull + own.known_energy;
        const double variance =
            std::max({ received / count, fit.noise_var, own.known_energy / (4.0 * count) });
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
    return 2 * of_pilots.energy > of_pilots.count - 1 && of_pilots.energy > 0 &&
           4 * of_data.energy < of_data.count;
}

bool has_ended(const frame& given, const frame_fit& fit)
{
    const auto level_at = [&](int symbol) {
        return square(fit.clocks.turns[symbol].gain) * fit.sums.symbols[symbol].known_energy /
               given.cells[symbol].known_energy;
    };
    const int last = given.pilots.symbols.back();
    const kernels::symbol_sums& own = fit.sums.symbols[last];
    const double received = own.known_residual + 2 * own.known_pull + own.known_energy;
    const double signal = level_at(last) * given.cells[last].known_energy /
                          (given.shape().antennas * given.cells[last].n_known());
    const bool is_in_noise =
        own.known_residual > faded_gain * received || faded_gain * signal < fit.noise_var;
    return is_in_noise &&
           level_at(last) < square(faded_gain) * level_at(given.pilots.symbols.front());
}

} // namespace

bool has_pilots_among_data(const frame_fit& fit)
{
    const auto& symbols = fit.sums.symbols;
    return std::any_of(symbols.begin(), symbols.end(), [](const kernels::symbol_sums& own) {
        return own.known_energy > 0 && own.gain_weight > 2 * own.known_energy;
    });
}

bool data_differ_in_size(const frame_fit& fit)
{
    const bool has_pilots = has_pilots_among_data(fit);
    double known_pull = 0, known_energy = 1e-30, data_pull = 0, data_energy = 1e-30;
    for (const kernels::symbol_sums& own : fit.sums.symbols) {
        // A response that moves can take any size from one symbol to another.
        if (has_pilots && own.gain_weight <= 2 * own.known_energy)
            continue;
        known_pull += own.known_pull;
        known_energy += own.known_energy;
        data_pull += own.pull.real() - own.known_pull;
        data_energy += own.gain_weight - own.known_energy;
    }
    const double apart = std::abs(data_pull / data_energy - known_pull / known_energy) -
                         harmless_rescaling / 2 - fit.sums.missing_share / 4;
    return fit.model.decides() && fit.sums.missing_share < 0.5 && data_energy > 0 &&
           apart > harmless_rescaling / 2 &&
           square(apart) >
               em::one_in::thousand * fit.noise_var * (1 / known_energy + 2 / data_energy);
}

bool shows_motion(const frame& given, const frame_fit& fit, const frame_fit& head)
{
    if (!given.opt.track || fit.model.n_symbols < least_moving_symbols)
        return false;
    // What the symbols' turns explain beyond chance is the clocks' to follow.
    const frame_sums& sums = fit.sums;
    const double count = row_math().total(sums.carriers.count);
    const auto exceeds = [&](error_sum noise) {
        const double of_turns =
            std::max(0.0, sums.of_turns.energy - sums.of_turns.count * noise.variance());
        const error_sum segments{ sums.disagreement.energy - of_turns, sums.disagreement.count };
        return segments.energy > noise.variance() * (segments.count + harmless_motion * count) &&
               em::evidence_of_excess(segments, noise) > em::one_in::thousand;
    };
    // The noise is what no segment's own response explains, or the head's where that is too little.
    const double explained =
        sums.disagreement.energy +
        row_math().energy_over(row_math().weighted(sums.carriers.gradient, fit.weights.of_links()),
                               sums.carriers.weight);
    const double error = row_math().dot(sums.carriers.residual, fit.weights.carriers);
    const error_sum rest{ std::max(error - explained, 1e-3 * error),
                          count - sums.disagreement.count -
                              row_math().count_positive(sums.carriers.weight) };
    return exceeds(rest.count > head.noise_count ? rest : head.noise()) &&
           sums.disagreement.energy > sums.disagreement.count * head.seen.noise_floor * 100;
}

bool moves_plainly(const frame& given, const frame_fit& fit)
{
    if (!fit.motion)
        return false;
    const double angle =
        two_pi * fit.motion->doppler_spread * given.cells.time(fit.model.n_symbols - 1);
    return fit.motion->power * square(angle) / 12 > plain_motion * fit.noise_var;
}

symptoms symptoms_of(const frame& given, const frame_fit& fit, const frame_fit& head)
{
    error_sum known;
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol)
        if (!fit.motion || given.cells[symbol].n_data > 0)
            known += { fit.sums.symbols[symbol].known_residual * fit.weights.of_symbol(symbol),
                       1.0 * given.shape().antennas * given.cells[symbol].n_known() };
    const auto exceeds_head = [&](error_sum own) {
        return em::evidence_of_excess(own, head.noise(), harmless_excess) > em::one_in::fifty;
    };
    symptoms found;
    found.is_lost =
        fit.channel.freedom == 0 || (!fit.run.converged && fit.run.iterations > usual_iterations);
    const bool is_unproven = fit.motion && fit.sums.missing_share > most_doubt_in_motion;
    const int n_events = fit.weights.n_noisy_symbols + fit.clocks.n_jumps;
    const bool gain_changes =
        fit.clocks.gain_range >
        (fit.clocks.n_gain_jumps > 0 ? 1 + harmless_rescaling : harmless_gain_range);
    found.is_restless = n_events > 0;
    found.misfits = found.is_lost || is_unproven || exceeds_head(fit.noise()) ||
                    exceeds_head(known) || data_differ_in_size(fit) || gain_changes ||
                    n_events > 1 + fit.model.n_symbols / symbols_per_event;
    found.moves = !fit.motion && shows_motion(given, fit, head);
    return found;
}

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
    // Data in less doubt than this show a wrong offset as noise.
    constexpr double least_doubt = 0.35;
    const int last = fit.model.n_symbols - 1;
    const alphabet* points = fit.model.points_at(given.cells, last);
    if (points == nullptr || fit.sums.missing_share < least_doubt)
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

bool trades_offset_for_delay(const frame_fit& fit)
{
    // In resolution cells. Beyond this, the error of the response could be as large as it is.
    constexpr double most_delay_std = 0.1;
    return is_chirp(fit.delay_coupling) && fit.clocks.cfo_variance > square(most_delay_std);
}

bool guesses_between_pilots(const frame& given, const frame_fit& fit)
{
    // With less than a carrier to spare, nothing has checked the fit.
    const double n_seen = fit.seen.n_carriers;
    return given.opt.prior == prior::adaptive &&
           fit.channel.freedom > n_seen - 0.5 * fit.seen.n_links &&
           2 * n_seen <= fit.seen.n_links * row_math().total(given.cells.is_used());
}

bool is_poor_fit(const frame& given, const frame_fit& fit)
{
    // A channel that has outrun its fit passes for noise, of which the head had none.
    if (snr_of(fit) < std::min(least_snr, fit.first.snr / steepest_fall) || misses_head(given, fit))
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

noise_weights final_weights(const frame& given, const frame_fit& fit)
{
    noise_weights weights = fit.weights;
    const auto is_unmeasured = [&](int symbol) {
        return given.cells[symbol].n_data > 0 && fit.sums.errors[symbol].count < least_own_cells;
    };
    error_sum measured, unmeasured;
    int n_unmeasured = 0;
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol)
        n_unmeasured += is_unmeasured(symbol);
    if (n_unmeasured == 0 || n_unmeasured == fit.model.n_symbols)
        return weights;
    list<error_sum> empties(fit.model.n_symbols);
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const band& carriers = given.carriers();
        const int count = carriers.fft_len - carriers.count;
        const complex_row empty =
            given.received.bins(symbol, carriers.first + carriers.count, count, fit.tuned.cfo);
        empties[symbol] = { row_math().inner(empty, empty).real(),
                            1.0 * given.shape().antennas * count };
        (is_unmeasured(symbol) ? unmeasured : measured) += empties[symbol];
    }
    if (em::evidence_of_excess(unmeasured, measured, harmless_excess) < em::one_in::thousand)
        return weights;
    weights.symbols.resize(fit.model.n_symbols, 1);
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol)
        if (is_unmeasured(symbol))
            weights.symbols[symbol] =
                std::min(weights.symbols[symbol],
                         static_cast<float>(fit.noise_var /
                                            std::max(fit.noise_var, empties[symbol].variance())));
    return weights;
}

} // namespace gr::sparsechan
