// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/stages.h"

#include <utility>

namespace gr::sparsechan::ofdm {
namespace {

//! Offsets this far apart turn 8PSK, and so most constellations, alike from symbol to symbol.
constexpr double slip_spacing = 0.1;
constexpr int symbols_to_check_slip = 16;

} // namespace

expectation::plan still_stage::plan(int round)
{
    frame_state& now = d_state;
    const acquisition& acquired = d_head.acquired();
    expectation::plan made{};
    made.n_symbols = now.map.n_symbols();
    made.uses_points = now.uses_points;
    made.noise_var = now.decision_noise_var();
    // Known cells right through the frame may already have given every symbol's phase.
    const double phase_doubt =
        now.track.cfo_variance() * std::pow(now.map.time(made.n_symbols - 1), 2);
    const alphabet* last_points =
        now.uses_points ? now.map.alphabet_at(made.n_symbols - 1) : nullptr;
    made.is_causal = round == 0 && (acquired.head_length() < made.n_symbols || phase_doubt > 2e-4 ||
                                    (last_points != nullptr && last_points->is_dense()));
    // A dense set of taps mimics leakage, and the two would chase each other.
    now.fits_leakage = now.opt.prior == prior::adaptive &&
                       (now.uses_points ? made.n_symbols <= 2 : acquired.needs_leakage());
    if (now.fits_leakage)
        made.n_leakage_symbols = made.n_symbols;
    else if (decisions_may_slip())
        made.n_leakage_symbols = symbols_to_check_slip;
    if (round == 0 && made.n_leakage_symbols == 0)
        made.detail = kernels::symbol_detail::turns_and_error;
    now.tune_if_needed();
    return made;
}

outcome still_stage::maximize(int round)
{
    frame_state& now = d_state;
    const yardstick& head = d_head.result();
    if (!now.gather(true))
        return outcome::has_no_signal;
    if (round == 0)
        d_first_data_fit = first_data_fit();
    // Interference must be weighed down before a misfit can be laid to the points.
    const bool is_undisturbed = !now.trust_has_changed && now.trust.trusts_all_symbols();
    if (round > (is_undisturbed ? 0 : 2) && head.points_are_wrong(now, false))
        return blame_misfit();

    // Plain motion shows against all of the error, and spares a long fit to a smeared response.
    const double all_error = kernels::row_math().dot(now.sums.per_carrier().residual,
                                                     now.trust.carrier_trust(), now.width());
    if (is_undisturbed && channel_moves(3 * all_error / now.statistics.count()))
        return outcome::channel_moves;

    complete_statistics();
    if (now.last_fit != &d_fit)
        d_fit.start(now.map.carriers(), d_head.acquired().window());
    const double noise_before = now.fitted.noise_var;
    const double channel_step = now.fit_channel(d_fit);
    const double track_step = now.fit_track();
    const double noise_fall = noise_before / now.fitted.noise_var;

    if (decisions_may_slip() && now.offset_is_alias(slip_spacing))
        return outcome::offset_is_alias;
    if (noise_fall < 2 && channel_moves(now.fitted.noise_var))
        return outcome::channel_moves;
    const double rescaling = head.rescaling(now);
    if (rescaling > 1.5)
        return blame_misfit();
    if (guess_points())
        return outcome::points_are_guessed;
    if ((now.trust_has_changed && round < 4) || (rescaling > 0.3 && round < 3) || noise_fall > 2 ||
        noise_fall < 0.5)
        return outcome::goes_on;

    // The turns' own M-step has taken some more of the error away.
    if (!now.opt.noise_var)
        now.fitted.noise_var *= 1 - std::min(track_step, 0.4);
    return error_left(round, channel_step, track_step, noise_before / now.fitted.noise_var);
}

void still_stage::complete_statistics()
{
    frame_state& now = d_state;
    if (now.uses_points) {
        // Doubtful decisions made at one noise level say little about a far lower one.
        const double least_share = std::min(0.4, 10 * now.sums.missing_share() + 0.02);
        double& floor = now.statistics.get().noise_floor;
        floor = std::max(floor, least_share * now.fitted.noise_var);
    } else {
        now.add_hint();
        now.statistics.add_gaussian_data(now.map, now.cells, now.response(), now.fitted);
    }
}

//! After one short known symbol, the data could lock to an offset that turns them onto themselves.
bool still_stage::decisions_may_slip() const
{
    return d_state.uses_points && d_head.acquired().needs_leakage() &&
           d_state.map.n_symbols() > 2 &&
           d_head.result().origin().cfo_variance > std::pow(slip_spacing / 8, 2);
}

//! True when the change is both certain and large enough to matter beside the noise.
bool still_stage::channel_moves(double noise_var) const
{
    const frame_state& now = d_state;
    if (!now.opt.track || now.map.n_symbols() < 4)
        return false;
    const error_sum seen = now.sums.disagreement();
    const double needed =
        seen.count + std::max(8.0 * std::sqrt(seen.count + 4), 0.05 * now.statistics.count());
    const double limit = needed * noise_var;
    return seen.energy > limit && seen.energy - now.track.error_of_turns() > limit &&
           now.tuning_error() < 0.3;
}

//! Whether the first data lie on their points, given the response of the head.
bool still_stage::first_data_fit() const
{
    const auto& errors = d_state.sums.per_symbol();
    error_sum total;
    int n_left = std::min(4, d_state.map.n_symbols() / 6);
    for (int symbol = 0; symbol < d_state.map.n_symbols() && n_left > 0; ++symbol) {
        if (d_state.map[symbol].n_data == 0)
            continue;
        total.energy += errors[symbol].energy;
        total.count += errors[symbol].count;
        --n_left;
    }
    return total.energy < 2 * d_head.result().noise_var() * total.count;
}

//! Wrong points fit badly from the start. Data that fit at first have a channel that moves away.
outcome still_stage::blame_misfit() const
{
    const bool can_move =
        d_state.opt.track && d_state.map.n_symbols() > d_head.acquired().head_length();
    return can_move && d_first_data_fit ? outcome::channel_moves : outcome::points_are_wrong;
}

bool still_stage::guess_points()
{
    frame_state& now = d_state;
    if (now.uses_points || now.trust_has_changed || !std::exchange(d_may_guess_points, false))
        return false;
    const alphabet* points =
        d_guess.recognise(now.map, now.cells, now.track, now.response(), now.decision_noise_var());
    if (points == nullptr)
        return false;
    now.map.assume(points);
    now.uses_points = true;
    now.cell_energy = points->mean_energy;
    return true;
}

/*!
 * Had every cell been certain, the M-step would have been exact; so a step matters as far as the
 * data were in doubt. The factors are where a further round gains less than 0.05 dB in simulation.
 */
double
still_stage::error_left(int round, double channel_step, double track_step, double noise_fall) const
{
    const bool uses_points = d_state.uses_points;
    const double doubt = uses_points ? d_state.sums.missing_share() + 0.002 : 0.1;
    const double of_channel = round == 0 ? 3.5 * std::min(doubt, 0.1) : 24;
    const double of_track = round == 0 ? 0.12 : 4;
    return std::max({ of_channel * doubt * channel_step, (uses_points ? of_track : 30) * track_step,
                      doubt * (noise_fall - 1.3), d_state.tuning_error() });
}

} // namespace gr::sparsechan::ofdm
