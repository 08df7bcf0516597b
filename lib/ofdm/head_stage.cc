// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/stages.h"

namespace gr::sparsechan::ofdm {
namespace {

using kernels::row_math;

constexpr int most_rounds = 6;
//! In nats. Noise seldom comes this near to standing out, so it seldom costs a pass over the data.
constexpr double most_evidence_from_data = 12;

} // namespace

head_stage::head_stage(frame_state& state)
    : d_state(state), d_acquisition(state.map, state.cells, state.transform, state.opt),
      d_paths(state.transform)
{
}

frame_status head_stage::start(bool channel_moves)
{
    frame_state& now = d_state;
    d_channel_moves = channel_moves;
    now.trust.start(now.width(), now.map.n_symbols());
    if (now.known_range)
        d_acquisition.rerun(*now.view, *now.known_range, channel_moves, now.trust, now.response());
    else if (const auto status = d_acquisition.run(*now.view, now.trust, now.response());
             status != frame_status::ok)
        return status;
    now.track.start(d_acquisition.origin());
    d_paths.start(now.map.carriers(), d_acquisition.window());

    // About half of the row's real and imaginary parts are positive where it has any value.
    const double power = now.cell_energy *
                         row_math().energy(now.response(), now.trust.carrier_trust(), now.width()) /
                         std::max(1, row_math().count_positive(now.response(), 2 * now.width()));
    now.trust.set_signal_power(2 * power);
    // Until there is a fit, the noise only sets how quickly the phase track follows.
    now.fitted = { 0.05 * power + 1e-20, 0, 0 };
    return frame_status::ok;
}

expectation::plan head_stage::plan(int round)
{
    frame_state& now = d_state;
    expectation::plan made{};
    made.n_symbols = d_acquisition.head_length();
    made.noise_var = now.fitted.noise_var;
    // The filter is needed as soon as a clock error could turn the band's edges far.
    const double drift = 100e-6 * now.map.time(made.n_symbols - 1) * now.map.carriers().count / 2;
    made.is_causal = round == 0 && now.opt.track && drift > 0.08;
    if (round == 0 && !made.is_causal && !d_acquisition.needs_leakage())
        made.detail = kernels::symbol_detail::none;
    now.fits_leakage = round > 0 && d_acquisition.needs_leakage();
    if (now.fits_leakage || (round == 1 && d_acquisition.has_aliases()))
        made.n_leakage_symbols = made.n_symbols;
    if (round > 0)
        now.tune_if_needed();
    return made;
}

outcome head_stage::maximize(int round)
{
    frame_state& now = d_state;
    // Leakage from an offset not yet found would add to a given noise.
    if (!now.gather(false))
        return outcome::has_no_signal;
    const error_sum received{ static_cast<float>(now.statistics.total_energy()),
                              static_cast<float>(now.statistics.count()) };
    if (round == 1 && d_acquisition.has_aliases() &&
        now.offset_is_alias(1 / now.map.time(d_acquisition.head_length() - 1)))
        return outcome::offset_is_alias;
    now.add_hint();
    if (now.is_glance && is_clear_on_all_carriers()) {
        free_response();
        now.last_fit = nullptr;
        realign();
        d_result = yardstick(now, 0);
        return outcome::head_is_settled;
    }
    now.statistics.get().is_draft = now.uses_points && !d_channel_moves;
    now.fit_channel(d_paths);

    // At an alias the paths can lie outside the window. Leakage is then measured on a free
    // response.
    if (round == 0 && d_acquisition.has_aliases() && evidence_lacking(received) > 0 &&
        misfit_exceeds_scatter())
        free_response();
    const bool needs_leakage = d_acquisition.needs_leakage();
    const double track_step =
        round == 0 && !now.track.is_causal() && !needs_leakage ? realign() : now.fit_track();
    const double lacking = evidence_lacking(received);
    d_result = yardstick(now, lacking);

    const bool awaits_leakage = round == 0 && (needs_leakage || d_acquisition.has_aliases());
    const bool is_settled =
        !awaits_leakage && track_step < 0.5 && now.tuning_error() < (needs_leakage ? 0.24 : 0.4);
    const bool can_improve = now.trust_has_changed || (!is_settled && now.fitted.freedom > 0);
    if (can_improve && round + 1 < most_rounds)
        return outcome::goes_on;
    return lacking < (now.uses_points ? most_evidence_from_data : 0) ? outcome::head_is_settled
                                                                     : outcome::has_no_signal;
}

bool head_stage::is_clear_on_all_carriers() const
{
    constexpr double least_snr = 200;
    const frame_state& now = d_state;
    const carrier_statistics& seen = now.statistics.get();
    return !now.track.is_causal() && !d_acquisition.needs_leakage() &&
           !d_acquisition.has_aliases() &&
           seen.n_carriers == row_math().count_positive(now.map.is_used(), now.width()) &&
           seen.scatter_count >= 16 &&
           now.statistics.mean_energy() * seen.scatter_count > least_snr * seen.scatter;
}

bool head_stage::misfit_exceeds_scatter() const
{
    const carrier_statistics& seen = d_state.statistics.get();
    const double margin = 1.3 + 6 / std::sqrt(seen.scatter_count + 1);
    return seen.scatter_count >= 3 &&
           d_state.fitted.noise_var * seen.scatter_count > margin * seen.scatter;
}

//! Least squares on each carrier.
void head_stage::free_response()
{
    frame_state& now = d_state;
    const carrier_statistics& seen = now.statistics.get();
    for (int index = 0; index < now.width(); ++index)
        if (seen.weight[index] > 0)
            kernels::set_complex(now.response(), now.width(), index,
                                 kernels::complex_at(seen.match, now.width(), index) /
                                     seen.weight[index]);
    now.fitted = { seen.noise_var_given(0, seen.n_carriers), 0,
                   static_cast<double>(seen.n_carriers) };
}

/*!
 * Symbols with few pilots share the errors of the rough response, which would pass for those of a
 * clock; and in deep noise it may have led to a false peak. So they are aligned on the fitted one.
 */
double head_stage::realign()
{
    frame_state& now = d_state;
    const double before = now.track.cfo();
    phase_track::origin found = d_acquisition.align_symbols(now.response(), now.trust);
    const double energy =
        row_math().energy(now.response(), now.statistics.get().weight, now.width());
    const double stiffness =
        two_pi * two_pi * d_acquisition.time_variance() * energy / now.fitted.noise_var;
    found.cfo_variance = std::min(found.cfo_variance, 1 / stiffness);
    now.track.start(found);

    const double change = found.cfo - before;
    const bool is_same_peak =
        std::abs(change) * now.map.time(d_acquisition.head_length() - 1) < 0.25;
    return is_same_peak ? change * change * stiffness / now.statistics.count() : HUGE_VAL;
}

//! What searching and fitting could gain on noise alone, less the log-likelihood ratio reached.
double head_stage::evidence_lacking(error_sum received) const
{
    constexpr double log_false_alarm_odds = 12, cost_of_freedom = 4;
    const carrier_statistics& seen = d_state.statistics.get();
    const fit_summary& fitted = d_state.fitted;
    double error = (seen.scatter + fitted.misfit) / (d_state.statistics.count() - fitted.freedom);
    double count = received.count - fitted.freedom;
    double gain_by_chance =
        d_acquisition.log_search_size() + cost_of_freedom * std::max(0.0, fitted.freedom - 1.5);
    if (d_state.view->response_hint != nullptr) {
        // A hint pays for the paths. But it fits them by itself, which is no evidence.
        error = std::max(error, seen.scatter / std::max(1.0, seen.scatter_count));
        count = received.count - 1;
        gain_by_chance = d_acquisition.log_search_size();
    }
    const double gain =
        count * std::log(received.energy / (received.count * (error + seen.noise_floor)));
    if (!(count > 0) || fitted.freedom == 0 || std::isnan(gain))
        return HUGE_VAL;
    return gain_by_chance + log_false_alarm_odds - gain;
}

} // namespace gr::sparsechan::ofdm
