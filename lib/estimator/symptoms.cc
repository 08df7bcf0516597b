// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/symptoms.h"

namespace gr::sparsechan {
namespace {

//! Amplifiers and phase noise change the size of a good frame's data beside its known cells, by up
//! to this share.
constexpr double harmless_rescaling = 0.04;
//! A change of the response below this share of the noise is not worth following.
constexpr double harmless_motion = 0.05, plain_motion = 10 * harmless_motion;
//! Under the right model, EM seldom takes more.
constexpr int usual_iterations = 5;
//! With decisions in more doubt than this, a response that moves can fit any data.
constexpr double most_doubt_in_motion = 0.4;
//! A gain that changes by more may have made some points pass for others.
constexpr double harmless_gain_range = 1.2;
//! Real frames have a noisy symbol or a jump once in so many symbols, under the right model too.
constexpr int symbols_per_event = 25;

//! Whether the symbol has more weight in data that were decided on than in known cells.
bool is_mostly_data(const kernels::symbol_sums& own)
{
    return own.gain_weight > 2 * own.known_energy;
}

} // namespace

bool has_pilots_among_data(const frame_fit& fit)
{
    const auto& symbols = fit.sums.symbols;
    return std::any_of(symbols.begin(), symbols.end(), [](const kernels::symbol_sums& own) {
        return own.known_energy > 0 && is_mostly_data(own);
    });
}

bool data_differ_in_size(const frame_fit& fit)
{
    const bool has_pilots = has_pilots_among_data(fit);
    double known_pull = 0, known_energy = 1e-30, data_pull = 0, data_energy = 1e-30;
    for (const kernels::symbol_sums& own : fit.sums.symbols) {
        // A response that moves can take any size from one symbol to another.
        if (has_pilots && !is_mostly_data(own))
            continue;
        known_pull += own.known_pull;
        known_energy += own.known_energy;
        data_pull += own.pull.real() - own.known_pull;
        data_energy += own.gain_weight - own.known_energy;
    }
    // Doubtful decisions bias the data's size by up to the first times their doubt, and beyond the
    // second tell nothing of it.
    constexpr double bias_of_doubt = 0.25, most_doubt = 0.5;
    const double apart = std::abs(data_pull / data_energy - known_pull / known_energy) -
                         harmless_rescaling / 2 - bias_of_doubt * fit.sums.missing_share;
    return fit.model.decides() && fit.sums.missing_share < most_doubt && data_energy > 0 &&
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
    // The first is what rounding leaves of that difference; below the second, change is rounding.
    constexpr double least_left = 1e-3, floor_margin = 100;
    const error_sum rest{ std::max(error - explained, least_left * error),
                          count - sums.disagreement.count -
                              row_math().count_positive(sums.carriers.weight) };
    return exceeds(rest.count > head.noise_count ? rest : head.noise()) &&
           sums.disagreement.energy >
               sums.disagreement.count * head.seen.noise_floor * floor_margin;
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

} // namespace gr::sparsechan
