// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/frame_model.h"

#include "em/require.h"
#include "ofdm/tap_fit.h"

namespace gr::sparsechan::ofdm {
namespace {

using kernels::row_math;

// A step is measured by the error that it leaves, as a share of the noise.
constexpr double unfinished = HUGE_VAL, finished = -HUGE_VAL;
//! Symbols are tuned anew when the leakage between carriers is above this share of the noise.
constexpr double most_leakage = 0.03;
constexpr int most_head_rounds = 6;
//! In nats. Noise seldom comes this near to standing out, so it seldom costs a pass over the data.
constexpr double most_evidence_from_data = 12;
constexpr int symbols_to_check_slip = 16;
//! Offsets this far apart turn 8PSK, and so most constellations, alike from symbol to symbol.
constexpr double slip_spacing = 0.1;

enum response_row { current, previous, n_response_rows };

//! Checks the options, and gives the M-step of a prior on the sample grid; null for `adaptive`.
std::unique_ptr<channel_fit> make_tap_fit(const frame_format& format, const options& opt)
{
    opt.check();
    const delay_window window = widest_window(format, opt);
    require(window.span() < format.fft_len() && std::abs(window.earliest) <= format.fft_len(),
            "delay_range", "must span less than fft_len = ", format.fft_len(),
            " samples, and start no further than that from zero");
    if (opt.prior != prior::adaptive) {
        check_tap_count(window);
        return std::make_unique<tap_fit>(opt);
    }
    return nullptr;
}

} // namespace

frame_model::frame_model(const frame_format& format, const options& opt)
    : d_options(opt), d_map(format), d_cells(format.fft_len()), d_track(d_map, opt.track),
      d_acquisition(d_map, d_cells, d_transform, d_options),
      d_expectation(d_map, d_cells, d_track, d_trust), d_motion(d_map, d_transform),
      d_adaptive_fit(d_transform), d_tap_fit(make_tap_fit(format, opt))
{
}

bool frame_model::acquire()
{
    d_has_estimate = false;
    d_status = d_map.describe(*d_view);
    if (d_status == frame_status::ok)
        d_status = d_cells.load(*d_view, d_map.carriers(), d_map.uses_dc());
    if (d_status != frame_status::ok)
        return false;
    d_uses_points = false;
    d_data_energy = 0;
    for (int symbol = 0; symbol < d_map.n_symbols(); ++symbol) {
        const symbol_map& cells = d_map[symbol];
        if (const alphabet* points = d_map.alphabet_at(symbol);
            points != nullptr && cells.n_data > 0) {
            d_uses_points = true;
            d_data_energy = std::max<double>(d_data_energy, points->mean_energy);
        } else if (cells.n_known() > 0) {
            d_data_energy = std::max<double>(
                d_data_energy, cells.known_energy / static_cast<float>(cells.n_known()));
        }
    }
    d_will_move = false;
    d_known_range.reset();
    d_may_guess_points = d_options.prior == prior::adaptive;
    return start_head();
}

bool frame_model::start_head()
{
    const band& carriers = d_map.carriers();
    d_transform.set_band(carriers);
    d_trust.start(carriers.width(), d_map.n_symbols());
    d_responses.resize(n_response_rows, 2 * carriers.width());
    if (d_known_range)
        d_acquisition.rerun(*d_view, *d_known_range, d_will_move, d_trust, d_responses[current]);
    else
        d_status = d_acquisition.run(*d_view, d_trust, d_responses[current]);
    if (d_status != frame_status::ok)
        return false;
    d_track.start(d_acquisition.origin());
    start_fit(true);
    // Until there is a fit, the noise only sets how quickly the phase track follows.
    const double power = row_math().energy(response(), d_trust.carrier_trust(), carriers.width()) /
                         std::max(1, row_math().count_positive(response(), 2 * carriers.width()));
    d_trust.set_signal_power(2 * power * d_data_energy);
    d_fitted = { 0.05 * power * d_data_energy + 1e-20, 0, 0 };
    enter(stage::head);
    return true;
}

void frame_model::start_fit(bool is_head)
{
    d_fit = is_head || !d_tap_fit ? &d_adaptive_fit : d_tap_fit.get();
    d_fit->start(d_map.carriers(), d_acquisition.window());
}

void frame_model::enter(stage next)
{
    d_stage = next;
    d_round = d_n_spoilt = 0;
}

void frame_model::expect()
{
    expectation::plan plan{};
    plan.noise_var = d_fitted.noise_var;
    plan.response = response();
    if (d_stage == stage::head) {
        // The filter is needed as soon as a clock error could turn the band's edges far.
        const int length = d_acquisition.head_length();
        const double drift = 100e-6 * d_map.time(length - 1) * d_map.carriers().count / 2;
        plan.n_symbols = length;
        plan.is_causal = d_round == 0 && d_options.track && drift > 0.08;
        d_fits_leakage = d_round > 0 && d_acquisition.needs_leakage();
        plan.n_leakage_symbols =
            d_fits_leakage || (d_round == 1 && d_acquisition.has_aliases()) ? length : 0;
    } else {
        plan.n_symbols = d_map.n_symbols();
        // Known cells right through the frame may already have given every symbol's phase.
        const double phase_doubt =
            d_track.cfo_variance() * std::pow(d_map.time(plan.n_symbols - 1), 2);
        plan.is_causal =
            d_round == 0 &&
            (is_moving() || d_acquisition.head_length() < plan.n_symbols || phase_doubt > 2e-4);
        plan.uses_points = d_uses_points;
        // A dense set of taps mimics leakage, and the two would chase each other.
        d_fits_leakage =
            !d_tap_fit && (d_uses_points ? d_map.n_symbols() <= 2 : d_acquisition.needs_leakage());
        plan.n_leakage_symbols = d_fits_leakage         ? plan.n_symbols
                                 : decisions_may_slip() ? symbols_to_check_slip
                                                        : 0;
        plan.motion = is_moving() ? &d_motion : nullptr;
        plan.noise_var = decision_noise_var();
    }
    if ((d_stage != stage::head || d_round > 0) && tuning_error() > most_leakage &&
        std::abs(d_track.cfo()) < 2 * d_map.carriers().fft_len) {
        d_cells.tune(d_track.cfo());
    }
    d_expectation.run(plan);
}

double frame_model::maximize()
{
    if (sums_are_spoilt())
        return unfinished;
    d_statistics.gather(d_map.carriers(), d_expectation, response(), d_trust);
    // Leakage from an offset not yet found adds to a given noise.
    if (d_options.noise_var && d_stage != stage::head)
        d_statistics.get().noise_var =
            std::min(1e20, std::max(*d_options.noise_var * d_cells.scale() * d_cells.scale(),
                                    d_statistics.get().noise_floor));
    if (!(d_statistics.total_weight() > 0) || !std::isfinite(d_statistics.total_energy())) {
        d_status = frame_status::no_signal;
        d_has_estimate = false;
        return finished;
    }
    ++d_round;
    if (d_stage == stage::head)
        return maximize_head();
    // A doubtful path or cell can flip for ever, and by then either answer is as good.
    const double patience = 1 + 2 * std::pow(std::max(0, d_round - (is_moving() ? 4 : 2)), 3);
    return (is_moving() ? maximize_moving() : maximize_still()) / patience;
}

//! Sums that gave a bad symbol its full weight are not fitted, but taken again.
bool frame_model::sums_are_spoilt()
{
    // In these first rounds the response is rough, or lags, so that good symbols can look bad.
    const bool can_judge = d_round > 0 || d_stage == stage::still;
    return can_judge && d_trust.judge_symbols(d_expectation.per_symbol()) && ++d_n_spoilt <= 2;
}

double frame_model::maximize_head()
{
    const error_sum received{ static_cast<float>(d_statistics.total_energy()),
                              static_cast<float>(d_statistics.count()) };
    if (d_view->response_hint != nullptr)
        d_statistics.add_hint(d_view->response_hint, d_cells.scale(), d_map.is_used());
    d_statistics.get().is_draft = d_uses_points && !d_will_move;
    fit_channel();
    if (d_round == 2 && d_acquisition.has_aliases() &&
        offset_is_alias(1 / d_map.time(d_acquisition.head_length() - 1)))
        return start_head() ? unfinished : finished;
    // Against the rough response, symbols with few pilots share its errors, which would pass for
    // those of a clock; and in deep noise it may have led to a false peak. So they are aligned
    // anew.
    const bool was_rough = d_round == 1 && !d_track.is_causal() && !d_acquisition.needs_leakage();
    const double track_step = was_rough ? realign() : fit_track();
    d_evidence_lacking = evidence_lacking(received);
    d_has_estimate = d_evidence_lacking < (d_uses_points ? most_evidence_from_data : 0);
    d_status = d_has_estimate ? frame_status::ok : frame_status::no_signal;
    if (d_fitted.freedom == 0 && !d_trust_changed)
        return finished;

    const bool is_settled =
        !d_trust_changed && (d_round > 1 || !d_acquisition.has_aliases()) && track_step < 0.5 &&
        tuning_error() < 0.4 &&
        (!d_acquisition.needs_leakage() || (d_round > 1 && tuning_error() < 8.0 * most_leakage));
    if (!is_settled && d_round < most_head_rounds)
        return unfinished;
    if (!d_has_estimate)
        return finished;
    d_head = { d_track.get_origin(), d_fitted.noise_var,
               std::max(1.0, d_statistics.count() - d_fitted.freedom), response_power(),
               d_statistics.total_energy() / d_statistics.count() };
    if (d_will_move) {
        d_moving_delays = d_adaptive_fit.delays();
        d_motion_starts = 0;
        start_motion();
    } else {
        enter(stage::still);
    }
    return unfinished;
}

double frame_model::maximize_still()
{
    if (d_round > 1 && ((!d_trust_changed && d_n_spoilt == 0) || d_round > 3) && points_are_wrong())
        return restart_without_points();
    if (!d_uses_points) {
        if (d_view->response_hint != nullptr)
            d_statistics.add_hint(d_view->response_hint, d_cells.scale(), d_map.is_used());
        d_statistics.add_gaussian_data(d_map, d_cells, response(), d_fitted);
    }
    if (d_tap_fit && d_fit != d_tap_fit.get())
        start_fit(false);
    // Doubtful decisions made at one noise level say little about a far lower one.
    const double noise_before = d_fitted.noise_var;
    double& noise_floor = d_statistics.get().noise_floor;
    if (d_uses_points)
        noise_floor = std::max(
            noise_floor, noise_before * std::min(0.4, 10.0 * d_expectation.missing_share() + 0.02));
    const double channel_step = fit_channel();
    const double track_step = fit_track();
    const bool noise_has_fallen = 2 * d_fitted.noise_var < noise_before;
    if (decisions_may_slip() && offset_is_alias(slip_spacing))
        return start_head() ? unfinished : finished;
    if (d_options.track && !noise_has_fallen && tuning_error() < 0.3 && channel_moves()) {
        constexpr double doppler_reach = 0.03;
        d_will_move = true;
        d_known_range = { d_head.origin.cfo - doppler_reach, d_head.origin.cfo + doppler_reach };
        return start_head() ? unfinished : finished;
    }
    const double rescaling = rescaling_by_data();
    if (rescaling > 1.5)
        return restart_without_points();
    if (!d_uses_points && !d_trust_changed && guess_points())
        return unfinished;
    if ((d_trust_changed && d_round < 5) || (rescaling > 0.3 && d_round < 4) || noise_has_fallen ||
        d_fitted.noise_var > 2 * noise_before)
        return unfinished;
    // The turns' own M-step has taken some more of the error away.
    if (!d_options.noise_var)
        d_fitted.noise_var *= 1 - std::min(track_step, 0.4);
    // Had every cell been certain, the M-step would have been exact.
    const double doubt = d_uses_points ? d_expectation.missing_share() + 0.002 : 0.1;
    return std::max({ (d_round == 1 ? 4.0 * std::min(doubt, 0.1) : 8.0) * doubt * channel_step,
                      doubt * (noise_before / d_fitted.noise_var - 1.3),
                      track_step * (!d_uses_points ? 30.0
                                    : d_round == 1 ? 0.12
                                                   : 4.0),
                      tuning_error() });
}

double frame_model::maximize_moving()
{
    const kernels::carrier_sums sums = d_expectation.per_carrier();
    const carrier_statistics& seen = d_statistics.get();
    const double error = row_math().dot(sums.residual, d_trust.carrier_trust(), seen.band.width());
    d_fitted.noise_var =
        seen.noise_var_given(error - seen.scatter, d_round == 1 ? 0 : d_fitted.freedom);
    if (d_round == 1 && d_motion_starts < 3 &&
        d_motion.find_missing_paths(d_acquisition.window(), d_fitted.noise_var, d_moving_delays)) {
        start_motion();
        return unfinished;
    }
    if (d_round > 1 && points_are_wrong())
        return restart_without_points();
    const double track_step = fit_track();
    const path_motion::result moved = d_motion.fit(d_track, d_fitted.noise_var);
    d_fitted.freedom = std::min(moved.freedom, d_statistics.count() / 2);
    d_trust_changed =
        d_round > 1 &&
        d_trust.judge_carriers(d_statistics.carrier_errors(d_expectation, response(), response()),
                               sums.count, static_cast<float>(d_fitted.noise_var), 1);
    if (d_round == 1 || (d_trust_changed && d_round < 5))
        return unfinished;
    const double motion_step = moved.removed_error / (d_fitted.noise_var * d_statistics.count());
    return std::max({ 5.0 * motion_step, track_step, tuning_error() });
}

double frame_model::fit_channel()
{
    const carrier_statistics& seen = d_statistics.get();
    const int width = seen.band.width();
    std::copy_n(response(), 2 * width, d_responses[previous]);
    d_fitted = d_fit->fit(seen, d_responses[current]);

    const auto unfitted_share =
        static_cast<float>(std::max(0.2, 1 - d_fitted.freedom / d_statistics.count()));
    d_trust_changed = d_trust.judge_carriers(
        d_statistics.carrier_errors(d_expectation, d_responses[previous], response()),
        d_expectation.per_carrier().count, static_cast<float>(d_fitted.noise_var), unfitted_share);

    row_math().add_scaled(d_responses[previous], response(), -1, 2 * width, d_responses[previous]);
    return row_math().energy(d_responses[previous], seen.weight, width) /
           (d_fitted.noise_var * (d_fitted.freedom + 1));
}

double frame_model::response_power() const
{
    const int width = d_map.carriers().width();
    return row_math().energy(response(), d_map.is_used(), width) /
           row_math().total(d_map.is_used(), width);
}

double frame_model::realign()
{
    const double before = d_track.cfo();
    phase_track::origin found = d_acquisition.align_symbols(response(), d_trust);
    const double energy =
        row_math().energy(response(), d_statistics.get().weight, d_map.carriers().width());
    const double stiffness =
        two_pi * two_pi * d_acquisition.time_variance() * energy / d_fitted.noise_var;
    found.cfo_variance = std::min(found.cfo_variance, 1 / stiffness);
    d_track.start(found);
    const bool is_same_peak =
        std::abs(found.cfo - before) * d_map.time(d_acquisition.head_length() - 1) < 0.25;
    return is_same_peak ? std::pow(found.cfo - before, 2) * stiffness / d_statistics.count()
                        : unfinished;
}

double frame_model::fit_track()
{
    return d_track.fit(d_fitted.noise_var, d_fits_leakage ? leakage() : measurement{},
                       !is_moving()) /
           (d_fitted.noise_var * d_statistics.count());
}

//! The offset as the last E-step saw it within the symbols.
measurement frame_model::leakage() const
{
    // The channel's fit has taken up its share of the leakage, and noise is no part of it.
    const double unfitted = std::max(0.5, 1 - d_fitted.freedom / d_statistics.count());
    const double signal =
        std::max(0.2, 1 - d_fitted.noise_var * d_statistics.count() / d_statistics.total_energy());
    const measurement left = d_expectation.leakage();
    return { d_cells.tuning() + left.value / (unfitted * signal),
             unfitted * signal * signal * left.weight / d_fitted.noise_var };
}

/*!
 * An offset of d carriers leaks (pi d)^2 / 3 of each cell's power into the others. Where the
 * offset is measured by that leakage, it must also be small beside its own uncertainty.
 */
double frame_model::tuning_error() const
{
    const carrier_statistics& seen = d_statistics.get();
    const double power = d_data_energy *
                         row_math().energy(response(), seen.weight, seen.band.width()) /
                         d_statistics.total_weight();
    const double offset = d_track.cfo() - d_cells.tuning();
    const double sensitivity = std::max(two_pi * two_pi / 12 * power,
                                        d_fits_leakage ? 0.1 * d_expectation.leakage().weight : 0);
    return offset * offset * sensitivity / d_fitted.noise_var;
}

//! After one short known symbol, the data could lock to an offset that turns them onto themselves.
bool frame_model::decisions_may_slip() const
{
    return d_uses_points && d_stage == stage::still && d_acquisition.needs_leakage() &&
           d_map.n_symbols() > 2 && d_head.origin.cfo_variance > std::pow(slip_spacing / 8, 2);
}

//! If the leakage within symbols speaks against the offset found, notes where to look instead.
bool frame_model::offset_is_alias(double least_spacing)
{
    const auto [measured, weight] = leakage();
    const double deviation = 1 / std::sqrt(weight);
    if (!(std::abs(measured - d_track.cfo()) > std::max(2.5 * deviation, least_spacing / 3)) ||
        d_known_range)
        return false;
    const double reach = std::max(2 * deviation, std::abs(measured - d_track.cfo()) / 2);
    d_known_range = { measured - reach, measured + reach };
    return true;
}

//! A likelihood ratio against noise alone, less what searching and fitting would gain on noise.
double frame_model::evidence_lacking(error_sum received) const
{
    // A hint is no evidence. It does pay for the paths, and it fits them by itself.
    constexpr double log_false_alarm_odds = 12, cost_of_freedom = 4;
    const carrier_statistics& seen = d_statistics.get();
    const bool is_hinted = d_view->response_hint != nullptr;
    const double count = received.count - (is_hinted ? 1 : d_fitted.freedom);
    const double noise_left =
        (seen.scatter + d_fitted.misfit) / (d_statistics.count() - d_fitted.freedom);
    const double error =
        is_hinted ? std::max(noise_left, seen.scatter / std::max(1.0, seen.scatter_count))
                  : noise_left;
    const double gain =
        count * std::log(received.energy / (received.count * (error + seen.noise_floor)));
    const double freedom_used = is_hinted ? 0 : cost_of_freedom * (d_fitted.freedom - 1.5);
    if (!(count > 0) || d_fitted.freedom == 0)
        return HUGE_VAL;
    return d_acquisition.log_search_size() + log_false_alarm_odds + std::max(0.0, freedom_used) -
           gain;
}

//! Data that lie on their points far more closely than the number of points explains.
double frame_model::evidence_of_data() const
{
    if (!d_uses_points || d_stage == stage::head)
        return 0;
    std::size_t most_points = 1;
    for (int symbol = 0; symbol < d_map.n_symbols(); ++symbol)
        if (const alphabet* points = d_map.alphabet_at(symbol))
            most_points = std::max(most_points, points->points.size());
    const double snr = d_statistics.total_energy() / (d_statistics.count() * d_fitted.noise_var);
    const double n_data = d_statistics.count() - d_head.count - 2 * d_fitted.freedom;
    return std::max(0.0, n_data) * (std::log(snr / static_cast<double>(most_points)) - 1);
}

//! True when the change is both certain and large enough to matter beside the noise.
bool frame_model::channel_moves() const
{
    const error_sum seen = d_expectation.disagreement();
    const double excess =
        (seen.energy - d_track.error_of_turns()) / d_fitted.noise_var - seen.count;
    return d_map.n_symbols() >= 4 &&
           excess > std::max(8.0 * std::sqrt(seen.count + 4), 0.05 * d_statistics.count());
}

//! Points at the wrong scale fit well, and outvote the known cells on the size of the response.
//! Gives the error that this makes in a known cell, in noise variances.
double frame_model::rescaling_by_data() const
{
    const double growth = std::sqrt(response_power() / d_head.power) - 1;
    const double error = growth * growth * d_head.signal;
    return d_uses_points && std::abs(growth) > 0.04 ? error / d_head.noise_var - 20 / d_head.count
                                                    : 0;
}

//! With the wrong points, decisions either fit badly or drag the response off the known cells.
bool frame_model::points_are_wrong() const
{
    if (!d_uses_points)
        return false;
    const double margin = 1 + 5 / std::sqrt(d_head.count);
    const double signal = d_statistics.total_energy() / d_statistics.count();
    const expectation::known_fit known =
        d_expectation.known_cells(is_moving() && d_expectation.known_cells(true).error > 0);
    const double expected = margin * d_head.noise_var;
    return (known.error > 1.5 * expected && known.error > expected + 2e-3 * signal) ||
           (std::abs(known.amplitude) > 0.04 &&
            known.amplitude * known.amplitude * known.energy > 15 * known.error) ||
           (d_fitted.noise_var > 3 * expected && d_expectation.missing_share() > 0.25);
}

//! True when the known cells of the frame's last third have all but vanished.
bool frame_model::signal_ends_early()
{
    const int width = d_map.carriers().width();
    int n_silent = 0;
    for (int symbol = d_map.n_symbols() - 1; symbol >= 2 * d_map.n_symbols() / 3; --symbol) {
        if (d_map[symbol].n_known() == 0)
            continue;
        double received = 0, expected = 0;
        for (int index : d_map[symbol].known_indices) {
            received += std::norm(kernels::complex_at(d_cells.cells(symbol), width, index));
            expected += std::norm(kernels::complex_at(d_map[symbol].known(), width, index) *
                                  kernels::complex_at(response(), width, index));
        }
        if (received > 0.05 * expected)
            return false;
        ++n_silent;
    }
    return n_silent > 0;
}

double frame_model::restart_without_points()
{
    d_uses_points = d_will_move = false;
    return start_head() ? unfinished : finished;
}

bool frame_model::guess_points()
{
    if (!std::exchange(d_may_guess_points, false))
        return false;
    const alphabet* points =
        d_guess.recognise(d_map, d_cells, d_track, response(), decision_noise_var());
    if (points == nullptr)
        return false;
    d_map.assume(points);
    d_uses_points = true;
    d_data_energy = points->mean_energy;
    enter(stage::still);
    return true;
}

//! To a decision, the error of the response is more noise.
double frame_model::decision_noise_var() const
{
    return d_fitted.noise_var *
           (1 + std::min(1.0, d_data_energy * d_fitted.freedom / d_statistics.total_weight()));
}

void frame_model::start_motion()
{
    double n_known = 0, n_data = 0;
    for (int symbol = 0; symbol < d_map.n_symbols(); ++symbol) {
        n_known += d_map[symbol].n_known();
        n_data += d_uses_points ? d_map[symbol].n_data : 0;
    }
    d_motion.start(response(), d_moving_delays, n_known + n_data);
    ++d_motion_starts;
    d_track.start(d_head.origin);
    d_fitted.noise_var = d_head.noise_var;
    enter(stage::moving);
}

void frame_model::finish()
{
    // The last iteration allowed may have been one that called for a new start.
    if (d_has_estimate && d_stage == stage::head && d_round == 0) {
        expect();
        maximize();
    }
    if (d_has_estimate && d_evidence_lacking > 0 &&
        !(evidence_of_data() > d_evidence_lacking + 5)) {
        d_has_estimate = false;
        d_status = frame_status::no_signal;
    }
    if (!d_has_estimate)
        return;
    if (is_moving() && d_round > 0) {
        // The start of the frame is known less well than its first symbols would be, if still.
        float* weight = d_responses[previous];
        d_motion.early_weight(d_acquisition.head_length(), weight);
        d_statistics.assume(d_motion.response_at_time_zero(), weight, 4 * d_fitted.noise_var);
        start_fit(false);
        d_fit->fit(d_statistics.get(), d_responses[current]);
    }
    d_fit->list(d_statistics.get(), d_paths);
    if (d_paths.empty() || !(response_power() > 0)) {
        d_has_estimate = false;
        d_status = frame_status::no_signal;
    } else if (d_acquisition.is_ambiguous())
        d_status = frame_status::ambiguous;
    else if (d_stage != stage::head && signal_ends_early())
        d_status = frame_status::poor_fit;
}

} // namespace gr::sparsechan::ofdm
