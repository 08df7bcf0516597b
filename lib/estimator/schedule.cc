// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/schedule.h"

#include "estimator/acquisition.h"
#include "estimator/delay_aliases.h"
#include "estimator/head_stage.h"
#include "estimator/objective.h"
#include "estimator/segments.h"
#include "estimator/stages.h"
#include "estimator/symptoms.h"
#include "estimator/verdict.h"

namespace gr::sparsechan {
namespace {

//! The whole frame is fitted at no more offsets than this.
constexpr int most_whole_fits = 7;
//! A segment of the moving response is first tried at up to this many symbols.
constexpr int longest_first_segment = 16;
//! Paths that turn further than this from one segment to the next need shorter ones.
constexpr double most_turns = 0.03;
//! In resolution cells over the frame: a response that moves follows so slight a drift by itself.
constexpr double least_drift = 0.05;

//! A still fit that will beat plain motion shows it within so many. Others would never settle.
constexpr int iterations_against_motion = 3;

//! The best fit so far from one head. The objective is worked out only once there is a rival.
class contest
{
public:
    contest(const frame& given, const frame_fit& head) : d_frame(given), d_head(head) {}

    //! Returns what is wrong with \p fit, whether or not it has won.
    symptoms enter(frame_fit fit)
    {
        const symptoms found = symptoms_of(d_frame, fit, d_head);
        d_doubts_points |= data_differ_in_size(fit);
        if (d_best) {
            const posterior own = posterior_of(d_frame, fit);
            // Where no fit can follow the data, one that follows the known cells is of more use.
            const auto outlasts = [&](const frame_fit& one, const frame_fit& other) {
                return one.noise_var < other.noise_var && misses_head(d_frame, other) &&
                       !misses_head(d_frame, one);
            };
            const bool is_sounder =
                           (d_symptoms.is_lost && !found.misfits) || outlasts(fit, *d_best),
                       is_less_sound =
                           (found.is_lost && !d_symptoms.misfits) || outlasts(*d_best, fit);
            if (is_less_sound || !(is_sounder || own.log_density > score().log_density))
                return found;
            d_score = own;
        }
        d_best = std::move(fit);
        d_symptoms = found;
        return found;
    }

    //! Tries ever freer clocks and channels with these data, until one explains the frame.
    void enter_all(frame_model model)
    {
        frame_fit still = fit_unless_moving(d_frame, d_head, model);
        const bool is_moving = still.run.iterations == 0;
        const int n_steady = steady_symbols(d_frame, d_head, still);
        // A path that the head has missed can look like motion.
        if (is_moving && !enter_moving(model, 0, n_steady).misfits && model.decides() &&
            moves_plainly(d_frame, best()))
            return;
        em::stop_rule rule = stop_rule_of(d_frame.opt);
        if (is_moving && moves_plainly(d_frame, best()))
            rule.max_iterations = std::min(rule.max_iterations, iterations_against_motion);
        if (is_moving)
            still = fit_still(d_frame, d_head, model, rule);
        const double sfo = still.clocks.sfo;
        const symptoms found = enter(std::move(still));
        if (!(found.any() || found.is_restless) || !d_frame.opt.track)
            return;
        // Over a long frame, even a still fit tells the clock's drift from the paths' fading.
        const double drift =
            std::abs(sfo) * d_frame.cells.time(model.n_symbols - 1) * d_frame.carriers().count;
        const bool may_move =
            model.n_symbols >= least_moving_symbols && (!is_moving || drift > least_drift);
        if (may_move && is_moving && !enter_moving(model, sfo, n_steady).misfits)
            return;
        // Symbols that seem noisy to a still fit are no news if motion explains them.
        if (best().motion && is_settled() && !d_symptoms.is_restless)
            return;
        frame_model agile = model;
        agile.is_agile = true;
        // What looks like motion, and is not, may be a jump that turns the points onto each other.
        if ((found.misfits || found.is_restless || is_moving) && model.decides() &&
            !enter(fit_still(d_frame, d_head, agile, rule)).any())
            return;
        if (may_move && !is_moving && found.any())
            enter_moving(model, sfo, n_steady);
    }

    symptoms enter_moving(frame_model model, double sfo, int n_steady)
    {
        frame_fit start = refit_shortest_head(d_frame, d_head);
        if (sfo != 0)
            start.clocks.sfo = start.clocks.measured_sfo = sfo;
        // Symbols that were left out take time too.
        const std::vector<int>& numbers = d_frame.view.symbol_numbers;
        const int n_spanned = numbers.empty() ? model.n_symbols : numbers[model.n_symbols - 1] + 1;
        frame_fit slow = fit_moving(
            d_frame, start, model,
            { n_steady, std::max(1, longest_first_segment * model.n_symbols / n_spanned) });
        const int n_knots = size_of(slow.motion->knots);
        const bool is_too_slow =
            2 * n_knots <= (model.decides() ? model.n_symbols : size_of(d_frame.pilots.symbols)) &&
            slow.motion->doppler_spread * d_frame.cells.time(model.n_symbols - 1) >
                most_turns * n_knots;
        // A drift of the delays is read from many snapshots.
        const bool has_drifted = n_steady > 1 && slow.clocks.sfo != 0 && sfo == 0;
        const symptoms found = enter(std::move(slow));
        return is_too_slow || has_drifted ? enter(fit_moving(d_frame, start, model, {})) : found;
    }

    const frame_fit& best() const { return *d_best; }
    bool is_settled() const { return !d_symptoms.misfits && !d_doubts_points; }
    const posterior& score()
    {
        if (!d_score)
            d_score = posterior_of(d_frame, *d_best);
        return *d_score;
    }
    frame_fit take() { return std::move(*d_best); }

private:
    const frame& d_frame;
    const frame_fit& d_head;
    std::optional<frame_fit> d_best;
    std::optional<posterior> d_score;
    symptoms d_symptoms;
    bool d_doubts_points = false;
};

//! The turns by which the frame's stated points repeat; zero if it has none.
int stated_symmetry(const frame& given)
{
    int symmetry = 0;
    for (int symbol = 0; symbol < given.cells.n_symbols(); ++symbol)
        if (const alphabet* points =
                given.cells[symbol].n_data > 0 ? given.cells.alphabet_at(symbol) : nullptr)
            symmetry = std::max(symmetry, points->symmetry);
    return symmetry;
}

bool are_stated(const frame& given, const alphabet& points)
{
    // In nepers of power: the error of a scale that was fitted to a sample of the cells.
    constexpr double same_size = 0.12;
    for (int symbol = 0; symbol < given.cells.n_symbols(); ++symbol) {
        const alphabet* own = given.cells.alphabet_at(symbol);
        if (given.cells[symbol].n_data > 0 &&
            (own == nullptr || own->points.size() != points.points.size() ||
             own->is_grid != points.is_grid ||
             std::abs(std::log(own->mean_energy / points.mean_energy)) > same_size))
            return false;
    }
    return true;
}

//! Points against Gaussian data, each with any clocks and channel.
frame_fit best_data_from(const frame& given, const frame_fit& head, modulation_finder& modulations)
{
    contest fits(given, head);
    const int n_symbols = given.cells.n_symbols();
    const bool has_points = stated_symmetry(given) > 0;
    if (has_points) {
        fits.enter_all({ n_symbols, data_model::stated_points });
        if (fits.is_settled())
            return fits.take();
    }
    // Points are recognised under a fit that no wrong ones have bent.
    contest without_points(given, head);
    without_points.enter_all({ n_symbols, data_model::gaussian });
    const alphabet* points = modulations.recognise(given, without_points.best());
    fits.enter(without_points.take());
    if (points != nullptr && !are_stated(given, *points))
        fits.enter_all({ n_symbols, data_model::recognised_points, points });
    return fits.take();
}

//! The same, and with the head's paths against their aliases.
frame_fit best_from(const frame& given, const frame_fit& head, modulation_finder& modulations)
{
    frame_fit fit = best_data_from(given, head, modulations);
    const bool has_aliases = head.search->window.latest < given.pilots.by_all.usual.latest;
    // An alias turns the data from carrier to carrier, so that they can pass for other points,
    // or for the same ones through further paths.
    const list<path>& paths = fit.channel.sparse.paths;
    const bool is_proven =
        !paths.empty() && paths.back().delay <= given.pilots.by_pilots.window.latest &&
        fit.model.data == data_model::stated_points && fit.channel.remainder == 0;
    if (!has_aliases || (is_proven && !symptoms_of(given, fit, head).misfits))
        return fit;
    if (const std::optional<frame_fit> later = at_later_aliases(given, head)) {
        frame_fit other = best_data_from(given, *later, modulations);
        if (posterior_of(given, other).log_density >
            posterior_of(given, fit).log_density + decisive_lead)
            return other;
    }
    return fit;
}

/*!
 * After one known symbol the data could lock to an offset that turns their points onto each other.
 * These are the other offsets to start from, half such a turn apart.
 */
list<rival> slipped(const frame& given, const rival& head, const frame_fit& fit)
{
    const cell_map& cells = given.cells;
    const alphabet* points = fit.model.points_at(cells, cells.n_symbols() - 1);
    if (points == nullptr || cells.n_symbols() < 2)
        return {};
    const double step = 1 / (2 * std::max(points->symmetry, 4) * (cells.time(1) - cells.time(0)));
    const double reach =
        std::sqrt(em::squared_deviations(em::one_in::ten_thousand) * head.fit.clocks.cfo_variance);
    const int each_way =
        std::min(most_whole_fits / 2,
                 static_cast<int>(std::lround(std::min<double>(reach / step, most_whole_fits))));
    list<rival> starts;
    for (int index = -each_way; index <= each_way; ++index) {
        if (index == 0)
            continue;
        frame_fit start = head.fit;
        start.clocks.cfo += index * step;
        start.other_clocks.clear();
        start.clocks.cfo_variance = square(step / 4);
        starts.push_back({ std::move(start), 0, head.log_prior });
    }
    return starts;
}

//! \p first and the whole frame's fits from the other \p heads: those that are not beaten.
list<rival> whole_frame_rivals(const frame& given,
                               rival first,
                               const list<rival>& heads,
                               modulation_finder& modulations)
{
    list<rival> rivals;
    rivals.push_back(std::move(first));
    for (const rival& head : heads)
        rivals.push_back({ best_from(given, head.fit, modulations), 0, head.log_prior });
    if (heads.empty())
        return rivals;
    for (rival& own : rivals)
        own.log_odds = posterior_of(given, own.fit).log_odds();
    return contenders(std::move(rivals), decisive_lead);
}

//! Data that are decided on may tell offsets apart that the known cells cannot.
list<rival> by_their_data(const frame& given,
                          frame_fit first,
                          const list<rival>& heads,
                          modulation_finder& modulations)
{
    list<rival> rivals = whole_frame_rivals(given, { std::move(first), 0, heads.front().log_prior },
                                            { heads.begin() + 1, heads.end() }, modulations);
    if (rivals.size() > 1)
        return rivals;
    const auto distance = [cfo = rivals.front().fit.clocks.cfo](const rival& head) {
        return std::abs(head.fit.clocks.cfo - cfo);
    };
    const rival& nearest =
        *std::min_element(heads.begin(), heads.end(), [&](const rival& a, const rival& b) {
            return distance(a) < distance(b);
        });
    const list<rival> starts = slipped(given, nearest, rivals.front().fit);
    rivals.front().log_prior = nearest.log_prior;
    return whole_frame_rivals(given, std::move(rivals.front()), starts, modulations);
}

} // namespace

explanation explain(const frame& given, acquisition found, modulation_finder& modulations)
{
    if (!(found.evidence > 0))
        return {};

    list<rival> heads = contenders(std::move(found.rivals), decisive_lead);
    const bool is_crowded =
        found.is_crowded || given.pilots.mixes_ports || size_of(heads) > most_whole_fits;
    heads.resize(std::min(size_of(heads), most_whole_fits));
    frame_fit best = best_from(given, heads.front().fit, modulations);
    const bool has_wrong_alias = is_scrambled(given, heads.front().fit, best);
    bool has_rivals = heads.size() > 1;
    if (best.model.decides() || stated_symmetry(given) > 0) {
        list<rival> rivals = by_their_data(given, std::move(best), heads, modulations);
        has_rivals = rivals.size() > 1;
        best = std::move(rivals.front().fit);
    }
    const frame_status status = is_crowded || has_wrong_alias || has_rivals
                                    ? frame_status::ambiguous
                                    : status_of(given, best);
    return { status, std::move(best) };
}

} // namespace gr::sparsechan
