// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/expectation.h"
#include "estimator/gaussian_data.h"
#include "estimator/leakage.h"
#include "estimator/response_jumps.h"
#include "estimator/stages.h"
#include "estimator/symptoms.h"

namespace gr::sparsechan {
namespace {

//! The share of the tolerance that leakage may take before the frame is tuned anew.
constexpr double tuning_share = 0.3;
//! How often an E-step is taken again because it has found symbols with more noise than it assumed.
constexpr int most_retakes = 2;
//! Weights that still change after so many steps are at the edge of chance, and either will do.
constexpr int most_reweighings = 3;
//! Data that give this share of the information tell delays apart that the pilots cannot.
constexpr double least_data_share = 0.5;

//! The frame with one response, as a model for em::run.
struct still_model {
    const frame& given;
    const frame_fit& head;
    frame_fit fit;
    double tolerance;
    bool gives_way_to_motion;
    int n_steps = 0, n_noisy_in_fit = 0;
    //! Whether the last E-step has weighed the symbols anew.
    bool has_new_weights = false;
    //! The response at which the E-step is taken, and the last M-step's change to it.
    complex_row assumed{}, change{};

    bool acquire()
    {
        assumed = head.channel.response;
        fit.first = head.first;
        fit.search = head.search;
        fit.clocks = head.clocks;
        fit.other_clocks = head.other_clocks;
        fit.weights = head.weights;
        fit.noise_var = head.noise_var;
        fit.noise_count = head.noise_count;
        fit.channel.freedom = head.channel.freedom;
        fit.seen.total_weight = head.seen.total_weight;
        take_sums();
        // With no pilots beside them, data of the wrong size would pass for motion.
        return !gives_way_to_motion || !shows_motion(given, fit, head) ||
               (data_differ_in_size(fit) && !has_pilots_among_data(fit));
    }

    void expect()
    {
        if (n_steps > 0)
            take_sums();
    }

    void take_sums()
    {
        // Until the first M-step the parameters are the head's.
        const frame_fit& now = n_steps == 0 ? head : fit;
        // Leakage is measured against exact tuning, but data that are decided on soon replace it.
        const bool is_exact =
            needs_leakage(now) && (n_steps > 0 || fit.model.n_symbols <= 2 || !fit.model.decides());
        fit.tuned = tuning_for(given, now, is_exact ? 0 : tuning_share * tolerance);
        const bool is_causal =
            n_steps == 0 && (head.model.n_symbols < fit.model.n_symbols || fit.model.is_agile);
        for (int retakes = 0;; ++retakes) {
            has_new_weights = retakes > 0;
            fit.sums = expect_still(given, fit, assumed, is_causal);
            auto weights =
                retakes < most_retakes && !is_mostly_motion()
                    ? judge_symbols(fit.weights, fit.sums.errors, least_interference(now.seen))
                    : std::nullopt;
            if (!weights)
                return;
            fit.weights = std::move(*weights);
        }
    }

    //! Then the symbols far from the head only seem noisy.
    bool is_mostly_motion() const
    {
        // On each carrier of a segment. With fewer, much of any noise is disagreement too.
        constexpr double least_cells = 4;
        const frame_sums& sums = fit.sums;
        return gives_way_to_motion && n_steps == 0 && given.opt.track &&
               least_cells * sums.disagreement.count < row_math().total(sums.carriers.count) &&
               2 * sums.disagreement.energy > row_math().total(sums.carriers.residual);
    }

    double maximize()
    {
        const channel_fit& before = (n_steps == 0 ? head : fit).channel;
        const double noise_before = fit.noise_var;
        fit.seen = statistics(before);
        fit.search = &search_for(given, fit);
        // What was fitted to an interferer would outlast it.
        const bool starts_afresh = fit.weights.n_noisy_carriers > n_noisy_in_fit &&
                                   given.opt.prior == prior::adaptive && is_interfered();
        if (starts_afresh)
            n_noisy_in_fit = fit.weights.n_noisy_carriers;
        static const channel_fit none;
        fit.channel = fit_channel(starts_afresh ? none : before, fit.seen, *fit.search, given.opt);
        move_towards(fit.channel.response);
        fit.noise_var = fit.channel.noise_var;

        // A dense set of taps mimics leakage, and the two would chase each other.
        leakage_result leakage;
        if (needs_leakage(fit) && given.opt.prior == prior::adaptive)
            leakage = measure_leakage(given, fit);
        else if (needs_leakage(fit))
            leakage = { { { head.clocks.cfo, 1 / head.clocks.cfo_variance }, {} },
                        head.delay_coupling };
        fit.delay_coupling = leakage.absorbed;
        const double cfo_before = fit.clocks.cfo;
        std::tie(fit.clocks, fit.other_clocks) = fit_port_clocks(given, fit, leakage.offsets);

        auto weights =
            judge_carriers(fit.weights, fit.sums.carriers, given.radios.applied_to(change),
                           given.carriers().width(), fit.noise_var, least_interference(fit.seen));
        double of_weights = 0;
        if (weights) {
            of_weights = change_of_noise(fit.weights.carriers, weights->carriers);
            fit.weights = std::move(*weights);
        }
        const bool is_cleared = (weights || n_steps < most_reweighings) && clear_carriers();
        const double of_offset = square(fit.clocks.cfo - cfo_before) * leakage.offsets.cfo.weight;
        const bool is_reweighed =
            (of_weights > tolerance || is_cleared || has_new_weights) && n_steps < most_reweighings;
        const double step = std::max({ way_left(noise_before), most_left * of_offset,
                                       is_reweighed ? 1.0 : 0.0, tuning_error(given, fit) });
        ++n_steps;
        return fit.channel.freedom > 0 ? step : 0;
    }

    //! Between two sets of the carriers' weights, as a share of one antenna's usual noise.
    double change_of_noise(const real_row& before, const real_row& after) const
    {
        return row_math().distance(row_math().inverses(before), row_math().inverses(after)) /
               static_cast<float>(given.carriers().count);
    }

    //! Whether the noisy carriers add enough to all the noise to have passed for paths.
    bool is_interfered() const
    {
        constexpr float least_share = 0.5f;
        const real_row& weights = fit.weights.carriers;
        return change_of_noise(real_row(weights.width(), 1), weights) > least_share;
    }

    //! Returns whether some carriers were noisy only to the fit.
    bool clear_carriers()
    {
        std::optional<cleared_carriers> cleared = find_response_jumps(given, fit, assumed);
        if (!cleared)
            return false;
        fit.weights = std::move(cleared->weights);
        assumed = std::move(cleared->response);
        return true;
    }

    //! From how far the last M-step has moved channel, clocks and noise.
    double way_left(double noise_before) const
    {
        // Decisions on one carrier err alike, which leaves this many times what doubt alone would.
        constexpr double shared_errors = 12;
        // In nepers: a change of the noise that moves no decision, and one that voids them all.
        constexpr double harmless_change = 0.3, voiding_change = 0.7;
        // Each port's step takes the others as they were, which leaves this share of theirs.
        constexpr double port_coupling = 0.02;
        const double of_ports = given.pilots.ports_overlap || fit.model.decides()
                                    ? port_coupling * (given.cells.n_ports() - 1)
                                    : 0;
        // Noisy symbols weigh little in the frame's doubt, but their own gains settle slowly.
        const double doubt =
                         std::max(doubt_of(fit), fit.weights.n_noisy_symbols > 0 ? most_left : 0),
                     left = std::min(doubt, most_left);
        const double unit = fit.noise_var * (fit.channel.freedom + 1);
        const double of_noise = std::abs(std::log(noise_before / fit.noise_var));
        const double left_of_clocks = fit.model.decides() ? least_doubt + square(doubt) : most_left;
        return std::max({ (shared_errors * left * doubt + of_ports) *
                              row_math().energy(change, fit.seen.weight) / unit,
                          left_of_clocks * energy_of_change(fit) / unit,
                          of_noise > voiding_change ? 1 : left * (of_noise - harmless_change) });
    }

    //! Doubtful data pin the response's size harder than the M-step knows, so it can overshoot.
    void move_towards(const complex_row& response)
    {
        const complex_row earlier = std::exchange(change, row_math().plus(response, assumed, -1));
        const bool swings = !earlier.empty() && 2 * row_math().inner(earlier, change).real() <
                                                    -row_math().inner(change, change).real();
        assumed = swings ? row_math().plus(assumed, change, 0.5f) : response;
    }

    carrier_statistics statistics(const channel_fit& before)
    {
        carrier_statistics seen = gather(given, fit, fit.sums, assumed);
        fit.noise_count = std::max(0.5, seen.count() - before.freedom);
        // Doubtful decisions made at one noise level say little about a far lower one.
        constexpr double steepest_fall = 0.4;
        if (fit.model.decides())
            seen.noise_floor =
                std::max(seen.noise_floor,
                         std::min(steepest_fall, doubt_of(fit) / most_left) * fit.noise_var);
        seen.noise_var = given_noise_var(given, seen);
        if (fit.model.data != data_model::gaussian || n_steps == 0 || before.remainder > 0 ||
            seen.n_links > 1 || given.radios.is_known())
            return seen;
        channel_fit current = before;
        current.noise_var =
            seen.noise_var_given(seen.misfit_of(before.response).energy, before.freedom);
        return with_gaussian_data(seen, measure_data_power(given, fit), current).value_or(seen);
    }
};

frame_fit run_still(const frame& given,
                    const frame_fit& head,
                    frame_model model,
                    em::stop_rule rule,
                    bool gives_way_to_motion)
{
    still_model stage{ given, head, {}, rule.tolerance, gives_way_to_motion };
    stage.fit.model = model;
    stage.fit.run = em::run(stage, rule);
    return std::move(stage.fit);
}

} // namespace

std::optional<double> given_noise_var(const frame& given, const carrier_statistics& seen)
{
    // Beyond this, its inverse would leave a float's range.
    constexpr double loudest = 1e20;
    if (!given.opt.noise_var)
        return std::nullopt;
    return std::min(loudest,
                    std::max(*given.opt.noise_var * square<double>(given.antennas.front().scale),
                             seen.noise_floor));
}

const delay_search& search_for(const frame& given, const frame_fit& fit)
{
    const bool sees_all = fit.search == &given.pilots.by_all ||
                          fit.search == &given.pilots.prior_by_all ||
                          fit.sums.data_share > least_data_share;
    return sees_all ? given.pilots.prior_by_all : given.pilots.prior_by_pilots;
}

frame_fit
fit_still(const frame& given, const frame_fit& head, frame_model model, em::stop_rule rule)
{
    return run_still(given, head, model, rule, false);
}

frame_fit fit_unless_moving(const frame& given, const frame_fit& head, frame_model model)
{
    return run_still(given, head, model, stop_rule_of(given.opt), true);
}

} // namespace gr::sparsechan
