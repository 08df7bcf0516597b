// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/stages.h"

namespace gr::sparsechan::ofdm {

void moving_stage::start()
{
    d_head.paths().all_delays(d_delays);
    d_n_starts = 0;
    restart();
}

void moving_stage::restart()
{
    frame_state& now = d_state;
    double n_cells = 0;
    for (int symbol = 0; symbol < now.map.n_symbols(); ++symbol)
        n_cells += now.map[symbol].n_known() + (now.uses_points ? now.map[symbol].n_data : 0);
    d_motion.start(now.response(), d_delays, n_cells);
    now.track.start(d_head.result().origin());
    now.fitted.noise_var = d_head.result().noise_var();
    ++d_n_starts;
}

expectation::plan moving_stage::plan(int round)
{
    frame_state& now = d_state;
    expectation::plan made{};
    made.n_symbols = now.map.n_symbols();
    made.uses_points = now.uses_points;
    made.noise_var = now.decision_noise_var();
    made.is_causal = round == 0;
    made.motion = &d_motion;
    now.fits_leakage = false;
    now.tune_if_needed();
    return made;
}

outcome moving_stage::maximize(int round)
{
    constexpr int most_starts = 3;
    frame_state& now = d_state;
    if (!now.gather(true))
        return outcome::has_no_signal;
    const carrier_statistics& seen = now.statistics.get();
    const kernels::carrier_sums sums = now.sums.per_carrier();
    const double error =
        kernels::row_math().dot(sums.residual, now.trust.carrier_trust(), now.width());
    now.fitted.noise_var =
        seen.noise_var_given(error - seen.scatter, round == 0 ? 0 : now.fitted.freedom);
    if (round == 0 && d_n_starts < most_starts &&
        d_motion.find_missing_paths(d_head.acquired().window(), now.fitted.noise_var, d_delays))
        return outcome::paths_are_missing;
    if (round > 0 && d_head.result().points_are_wrong(now, true))
        return outcome::points_are_wrong;

    const double track_step = now.fit_track(false);
    const path_motion::result moved = d_motion.fit(now.track, now.fitted.noise_var);
    now.fitted.freedom = std::min(moved.freedom, now.statistics.count() / 2);
    if (round == 0)
        return outcome::goes_on;

    const float* errors = now.statistics.carrier_errors(now.sums, now.response(), now.response());
    if (now.trust.judge_carriers(errors, sums.count, static_cast<float>(now.fitted.noise_var), 1) &&
        round < 4)
        return outcome::goes_on;
    const double motion_step =
        moved.removed_error / (now.fitted.noise_var * now.statistics.count());
    return std::max({ 5 * motion_step, track_step, now.tuning_error() });
}

void moving_stage::finish()
{
    // The start of the frame is known less well than its first symbols would be, if still.
    constexpr double extrapolation_loss = 4;
    frame_state& now = d_state;
    d_weight.resize(1, now.width());
    d_motion.early_weight(d_head.acquired().head_length(), d_weight[0]);
    now.statistics.assume(d_motion.response_at_time_zero(), d_weight[0],
                          extrapolation_loss * now.fitted.noise_var);
    d_fit.start(now.map.carriers(), d_head.acquired().window());
    d_fit.fit(now.statistics.get(), now.response());
    now.last_fit = &d_fit;
}

} // namespace gr::sparsechan::ofdm
