// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/head_stage.h"

#include "estimator/expectation.h"
#include "estimator/leakage.h"
#include "estimator/objective.h"
#include "estimator/stages.h"

namespace gr::sparsechan {
namespace {

constexpr int most_iterations = 10, most_unmixings = 8;
//! A clock error that the search has found is held this firmly until it can be measured.
constexpr double held_sfo_std = 1e-6;
//! In carriers: so much leakage does the first fit no harm.
constexpr double harmless_offset = 0.015;

//! The known cells of a head, as a model for em::run.
struct head_model {
    const frame& given;
    frame_fit fit;
    fit_effort effort;
    bool channel_is_current = false;

    double tolerance() const
    {
        return effort == fit_effort::draft ? draft_share * fit.seen.count() : exact_nats;
    }

    bool acquire()
    {
        if (!fit.channel.response.empty())
            return true;
        const complex_row nothing = complex_row::zeros(fit.weights.of_links().width());
        fit.noise_var = 1;
        fit.seen = gather(given, fit, expect_still(given, fit, nothing, false), nothing);
        if (has_few_repeats(fit.seen) && fit.tuned.cfo != fit.clocks.cfo) {
            fit.tuned.cfo = fit.clocks.cfo;
            return acquire();
        }
        if (!(fit.seen.energy > 0))
            return false;
        fit_channel();
        // Each port was measured as if the others were silent. Now they can be taken out.
        for (int round = 0; round < most_unmixings && given.pilots.ports_overlap; ++round)
            if (row_math().energy(refit(expect_still(given, fit, fit.channel.response, false)),
                                  fit.seen.weight) < fit.noise_var * fit.channel.freedom)
                break;
        channel_is_current = true;
        return true;
    }

    //! Returns the change of the response.
    complex_row refit(const frame_sums& sums)
    {
        const complex_row before = fit.channel.response;
        fit.seen = gather(given, fit, sums, before);
        fit_channel();
        return row_math().plus(fit.channel.response, before, -1);
    }

    void expect()
    {
        if (!channel_is_current) {
            const double most_error = needs_leakage(fit) ? 0 : tolerance() / (2 * fit.seen.count());
            // Paths that were fitted to leakage would outlast it.
            if (tuning_error(given, fit) > 1) {
                fit.channel.sparse.paths.clear();
                fit.channel.diffuse_up_to = 0;
            }
            fit.tuned = tuning_for(given, fit, most_error);
        }
        fit.sums = expect_still(given, fit, fit.channel.response, false);
    }

    //! Returns the nats that the step has gained or that tuning anew would, over the tolerance.
    double maximize()
    {
        const complex_row change = std::exchange(channel_is_current, false)
                                       ? complex_row::zeros(fit.seen.match.width())
                                       : refit(fit.sums);

        leakage_result leakage;
        if (needs_leakage(fit))
            leakage = measure_leakage(given, fit);
        fit.delay_coupling = leakage.absorbed;
        const double cfo_before = fit.clocks.cfo;
        // The two leak alike, so the sample clock waits for the carrier.
        if (square(leakage.offsets.cfo.value - fit.clocks.cfo) * leakage.offsets.cfo.weight >
            fit.seen.count())
            leakage.offsets.sfo = {};
        if (leakage.offsets.cfo.weight > 0 && leakage.offsets.sfo.weight == 0 &&
            fit.clocks.sfo != 0)
            leakage.offsets.sfo = { fit.clocks.sfo, 1 / square(held_sfo_std) };
        std::tie(fit.clocks, fit.other_clocks) = fit_port_clocks(given, fit, leakage.offsets);
        const double within_symbols =
            square(fit.clocks.cfo - cfo_before) * leakage.offsets.cfo.weight / 2;
        double step = std::max(energy_of_change(fit) / fit.noise_var,
                               tuning_error(given, fit) * fit.seen.count()) /
                      tolerance();
        step = std::max(step, within_symbols / exact_nats);
        if (tuning_error(given, fit) > 1)
            return step;
        if (auto weights = judge_carriers(fit.weights, fit.sums.carriers,
                                          given.radios.applied_to(change), given.carriers().width(),
                                          fit.noise_var, least_interference(fit.seen))) {
            fit.weights = std::move(*weights);
            step = std::max(step, 1.0);
        }
        return fit.channel.freedom > 0 ? step : 0;
    }

    void fit_channel()
    {
        fit.channel = fit_adaptive(fit.channel, fit.seen, *fit.search, effort);
        fit.noise_var = fit.channel.noise_var;
        fit.noise_count = std::max(0.5, fit.seen.count() - fit.channel.freedom);
    }
};

frame_fit start_at(
    const frame& given, int head_length, offset_peak peak, noise_weights weights, fit_effort effort)
{
    frame_fit fit;
    fit.model.n_symbols = given.pilots.symbols[head_length - 1] + 1;
    fit.tuned = rough_tuning(given, peak.cfo,
                             head_length > 1 && effort == fit_effort::draft ? harmless_offset : 0);
    fit.clocks.cfo = peak.cfo;
    fit.clocks.sfo = peak.sfo;
    fit.weights = std::move(weights);
    // A hint covers every carrier, so the spacing of the pilots does not bound the delays.
    fit.search =
        given.view.response_hint != nullptr ? &given.pilots.by_all : &given.pilots.by_pilots;
    return fit;
}

//! What the head's model has left is taken for the response, and no longer for noise.
void follow_each_carrier(frame_fit& fit, const noise_weights& weights)
{
    // The data soon tell the noise. Anything from a tenth to a thousandth starts them as well.
    constexpr double noise_share = 0.03;
    fit.channel.response = row_math().plus_weighted(
        fit.channel.response, fit.seen.misfit_of(fit.channel.response).residual,
        row_math().inverses(fit.seen.weight));
    fit.weights = weights;
    fit.noise_var *= noise_share;
}

} // namespace

rival fit_head(const frame& given,
               int head_length,
               offset_peak start,
               const noise_weights& weights,
               fit_effort effort)
{
    head_model model{ given, start_at(given, head_length, start, weights, effort), effort };
    if (em::run(model, { most_iterations, 1 }).iterations == 0 || model.fit.channel.freedom == 0)
        return { {}, -HUGE_VAL, 0, -HUGE_VAL };
    const posterior judged = posterior_of(given, model.fit);
    if (given.view.is_precoded)
        follow_each_carrier(model.fit, weights);
    return { std::move(model.fit), judged.log_odds(), 0, judged.signal_evidence() };
}

frame_fit refit_shortest_head(const frame& given, const frame_fit& start)
{
    const int head_length = given.pilots.head_lengths.front();
    if (given.pilots.symbols[head_length - 1] + 1 == start.model.n_symbols)
        return start;
    rival found = fit_head(given, head_length, { start.clocks.cfo, start.clocks.sfo },
                           start.weights, fit_effort::final);
    found.fit.first = start.first;
    if (found.evidence > 2 * decisive_lead)
        return std::move(found.fit);
    return start;
}

} // namespace gr::sparsechan
