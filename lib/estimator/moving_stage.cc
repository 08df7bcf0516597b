// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/expectation.h"
#include "estimator/leakage.h"
#include "estimator/segments.h"
#include "estimator/stages.h"

namespace gr::sparsechan {
namespace {

//! A segment has this many cells for each parameter of its snapshot, where the motion allows.
constexpr double cells_per_parameter = 15;
//! In resolution cells. Rays that are not resolved make a delay profile wander this far; and a
//! drift that stays below the second needs no following before it is measured.
constexpr double profile_wander = 0.05, harmless_drift = 0.3;
//! The start of the frame is known this much less well than its first segment.
constexpr double extrapolation_loss = 2;
//! If the clocks' step removes more of what was taken for noise, that is measured again.
constexpr double most_of_clocks = 0.2;

//! The frame with a response that moves, as a model for em::run.
class moving_model
{
public:
    moving_model(const frame& given,
                 const frame_fit& head,
                 frame_model model,
                 segment_bounds bounds)
        : d_frame(given), d_head(head), d_prior(prior_of(head.channel, head.seen, *head.search)),
          fit(head)
    {
        fit.model = model;
        // Ports that drift apart are then more motion.
        fit.other_clocks.clear();
        double n_cells = 0;
        for (int symbol = 0; symbol < model.n_symbols; ++symbol) {
            d_has_data |= given.cells[symbol].n_data > 0;
            n_cells +=
                given.cells[symbol].n_known() +
                (model.points_at(given.cells, symbol) != nullptr ? given.cells[symbol].n_data : 0);
        }
        const double n_segments =
            n_cells * given.shape().antennas / (cells_per_parameter * 2 * head.channel.freedom);
        const int length = std::clamp(static_cast<int>(model.n_symbols / std::max(2.0, n_segments)),
                                      std::min(bounds.shortest, bounds.longest), bounds.longest);
        d_ends = segment_ends(given.cells, model, length);
    }

    bool acquire()
    {
        if (d_frame.opt.prior != prior::adaptive)
            d_prior = prior_of(
                fit_channel(d_head.channel, d_head.seen, search_for(d_frame, fit), d_frame.opt),
                d_head.seen, *fit.search);
        // In noise variances: a tap that could explain less over the whole frame only takes time.
        constexpr double least_explained = 0.1;
        const double least = least_explained * d_head.noise_var * d_head.model.n_symbols *
                             d_head.seen.n_links / (d_head.seen.total_weight * fit.model.n_symbols);
        for (int tap = 0; tap < d_prior.variances.width(); ++tap)
            d_prior.variances[tap] *= d_prior.variances[tap] > least;
        return true;
    }

    void expect()
    {
        fit.tuned = tuning_for(d_frame, fit, stop_rule_of(d_frame.opt).tolerance);
        std::optional<motion_filter> filter;
        if (!fit.motion)
            filter.emplace(d_head.channel.response, d_head.seen.power());
        const auto response_at = [&](double time) {
            return filter ? filter->response_at(time) : fit.motion->response_at(time);
        };
        expectation pass(d_frame, fit,
                         filter && d_has_data
                             ? std::optional(filter_for(d_frame, fit, slope_walk()))
                             : std::nullopt);
        double noise_var = filter ? decision_noise_var(d_frame, fit) : fit.noise_var;

        tap_filter taps(d_prior, fit.noise_var);
        d_snapshots.clear();
        d_segments.clear();
        int next = 0;
        for (const int end : d_ends) {
            const int first = std::exchange(next, end);
            double time = 0, count = 0;
            for (int symbol = first; symbol < end; ++symbol) {
                const symbol_map& map = d_frame.cells[symbol];
                const alphabet* points = fit.model.points_at(d_frame.cells, symbol);
                const double energy =
                    map.known_energy +
                    (points != nullptr ? points->mean_energy * static_cast<float>(map.n_data) : 0);
                const complex_row response = response_at(d_frame.cells.time(symbol));
                if (symbol == first)
                    pass.assume(response, noise_var);
                else
                    pass.follow(response);
                pass.add(symbol);
                time += energy * d_frame.cells.time(symbol);
                count += energy;
            }
            const carrier_statistics gradient = pass.close_segment();
            if (gradient.n_carriers == 0)
                continue;
            d_snapshots.push_back(
                take_snapshot(time / count, response_at(time / count), gradient, taps));
            d_segments.emplace_back(first, end);
            if (filter) {
                const symbol_turn taken = pass.last_correction();
                const double share = 1.0 / (end - first);
                filter->add(without_turn(d_snapshots.back(),
                                         { share * taken.phase, share * taken.slope, 1 }),
                            fit.noise_var);
                // The prediction's error is more noise to the next decisions.
                noise_var = fit.noise_var +
                            d_snapshots.back().explained / (gradient.n_carriers * (end - first));
            }
        }
        fit.sums = std::move(pass).finish();
    }

    double maximize()
    {
        const bool is_first = !fit.motion;
        const kernels::carrier_sums& sums = fit.sums.carriers;
        error_sum left{ row_math().dot(sums.residual, fit.weights.carriers),
                        row_math().total(sums.count) };
        const double error_before = left.energy;
        for (const snapshot& own : d_snapshots)
            left += { -own.explained, -own.freedom };
        // Where the snapshots leave few cells, the head's noise counts too.
        constexpr double least_left = 0.02;
        left = { std::max(left.energy, least_left * error_before), std::max(left.count, 0.0) };
        error_sum noise = left;
        noise += d_head.noise();
        fit.noise_var = given_noise_var(d_frame, fit.seen)
                            .value_or(std::max(noise.variance(), fit.seen.noise_floor));
        fit.noise_count = noise.count;

        measure_drift();
        // A forecast that lags within each segment must not pass for a gain that wanders.
        if (is_first && 2 * size_of(d_ends) <= fit.model.n_symbols)
            for (turn_error& own : fit.sums.turns)
                own.gain.value = 0;
        fit.clocks = is_first && !d_has_data
                         ? steady_clocks()
                         : fit_clocks(fit.sums.turns, fit.clocks, {}, fit.noise_var, true,
                                      d_frame.known_clocks());
        const bool is_noise_stale =
            energy_of_change(fit.sums.turns, fit.clocks) > most_of_clocks * left.energy;
        follow_clocks();
        fit.motion = fit_motion(d_snapshots, fit.noise_var);
        // The smoother takes only a part of what the snapshots find.
        constexpr double left_by_smoothing = 0.3;
        const double excess = error_before - left.energy - fit.motion->misfit;
        // Some of that stays for good, so its change is the step. Decisions may improve by that
        // much for a few steps more.
        constexpr double further_steps = 3;
        // Decisions that swing to and fro have settled too.
        const double change =
            std::min(std::abs(excess - d_excesses[0]), std::abs(excess - d_excesses[1]));
        d_excesses = { excess, d_excesses[0] };
        const double removed =
            fit.model.decides() ? std::min(std::abs(excess), further_steps * change) : change;
        const double step = removed / (fit.noise_var * (fit.motion->freedom + 1)) *
                            std::min(most_left, doubt_of(fit)) * left_by_smoothing;
        return std::max(step, is_first || is_noise_stale ? 1 : tuning_error(d_frame, fit));
    }

    //! Fits the channel, under its prior, to the response at time zero.
    void finish()
    {
        const motion_fit& motion = *fit.motion;
        const double total =
            1 / (extrapolation_loss / motion.first_weight +
                 motion.doubt_at(0) / (fit.noise_var * d_snapshots.front().freedom + 1e-30));
        real_row weight =
            d_frame.radios.air_weights(product(fit.sums.carriers.weight, fit.weights.of_links()));
        const auto factor = static_cast<float>(total / row_math().total(weight));
        for (int k = 0; k < weight.width(); ++k)
            weight[k] *= factor;
        fit.seen = {
            d_frame.carriers(), row_math().weighted(motion.response_at(0), weight), weight, {}
        };
        fit.seen.noise_var = fit.noise_var;
        fit.search = &search_for(d_frame, fit);
        fit.channel = fit_channel(d_head.channel, fit.seen, *fit.search, d_frame.opt);
        // The offset is that of one path or another.
        fit.clocks.cfo_variance += square(motion.doppler_spread);
    }

private:
    //! Known cells that come seldom are forecast badly. That error must not pass for a wander of
    //! the clocks, which the response would then undo for good.
    clock_fit steady_clocks() const
    {
        const auto fitted = [&](bool tracks) {
            return fit_clocks(fit.sums.turns, fit.clocks, {}, fit.noise_var, tracks,
                              d_frame.known_clocks());
        };
        clock_fit clocks = fitted(true);
        const clock_fit line = fitted(false);
        clocks.cfo = line.cfo;
        for (std::size_t symbol = 0; symbol < line.turns.size(); ++symbol)
            clocks.turns[symbol] = { line.turns[symbol].phase, clocks.turns[symbol].slope, 1 };
        return clocks;
    }

    double slope_walk() const
    {
        const double duration = d_frame.cells.time(fit.model.n_symbols - 1),
                     count = d_frame.carriers().count;
        const double sfo = d_frame.known_clocks().sfo_std;
        return sfo * duration * count > harmless_drift ? square(sfo) * duration / 4 : 0;
    }

    //! Paths that turn mimic a slope, so the clock's drift is read from the delay profile instead.
    void measure_drift()
    {
        const band& carriers = d_frame.carriers();
        const delay_grid& grid = d_head.search->fine;
        for (turn_error& own : fit.sums.turns)
            own.slope = {};
        // A clock that has been followed over many frames is known better than the profile tells.
        if (d_frame.view.sfo_std && slope_walk() == 0)
            return;
        const real_row reference = grid.tapered_profile(d_snapshots.front().response);
        // The wander is as slow as the fading, so the frame holds only a few independent values of
        // it.
        const double wander =
            square(profile_wander / carriers.count) * std::max(1.0, size_of(d_snapshots) / 4.0);
        const double spread = 2 * square(two_pi * carriers.count) / 12;
        for (std::size_t index = 0; index < d_snapshots.size(); ++index) {
            const snapshot& own = d_snapshots[index];
            const auto [first, end] = d_segments[index];
            const double slope = -delay_drift(own.response, reference, grid) / carriers.fft_len;
            const double weight =
                1 / (wander / fit.noise_var + 4 / (spread * own.weight * d_head.seen.power()));
            for (int symbol = first; symbol < end; ++symbol)
                fit.sums.turns[symbol].slope = { slope, weight / (end - first) };
        }
    }

    snapshot without_turn(snapshot seen, symbol_turn turn) const
    {
        seen.response = turned(seen.response, d_frame.carriers().width(), 1 / turn.gain,
                               d_frame.carriers().ramp(-turn.phase, -turn.slope));
        return seen;
    }

    //! What the clocks have taken over is no longer the snapshots'.
    void follow_clocks()
    {
        for (std::size_t index = 0; index < d_snapshots.size(); ++index) {
            symbol_turn change{ 0, 0, 0 };
            double total = 1e-30;
            for (int symbol = d_segments[index].first; symbol < d_segments[index].second;
                 ++symbol) {
                const turn_error& own = fit.sums.turns[symbol];
                const symbol_turn& now = fit.clocks.turns[symbol];
                change.phase += own.phase.weight * (now.phase - own.used.phase);
                change.slope += own.phase.weight * (now.slope - own.used.slope);
                change.gain += own.phase.weight * (now.gain / own.used.gain - 1);
                total += own.phase.weight;
            }
            d_snapshots[index] = without_turn(
                std::move(d_snapshots[index]),
                { change.phase / total, change.slope / total, 1 + change.gain / total });
        }
    }

    const frame& d_frame;
    const frame_fit& d_head;
    tap_prior d_prior;
    list<int> d_ends;
    bool d_has_data = false;
    //! Of the last two steps.
    std::array<double, 2> d_excesses{};
    list<snapshot> d_snapshots;
    list<std::pair<int, int>> d_segments;

public:
    frame_fit fit;
};

} // namespace

frame_fit
fit_moving(const frame& given, const frame_fit& head, frame_model model, segment_bounds bounds)
{
    moving_model stage(given, head, model, bounds);
    stage.fit.run = em::run(stage, stop_rule_of(given.opt));
    stage.finish();
    return std::move(stage.fit);
}

} // namespace gr::sparsechan
