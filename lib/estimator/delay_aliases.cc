// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/delay_aliases.h"

#include "estimator/objective.h"

#include <numeric>

namespace gr::sparsechan {
namespace {

//! The head's clocks hold for this many symbols more.
constexpr int symbols_beyond_head = 4;
//! Each path's best place depends on the others', and among more they cannot be told.
constexpr int n_rounds = 2, most_paths = 8;

//! The likeliest places found so far, under one model of the data.
class placement
{
public:
    placement(const frame& given, frame_fit start, data_model data)
        : d_frame(given), d_best(std::move(start))
    {
        d_best.model = {
            std::min(given.cells.n_symbols(), d_best.model.n_symbols + symbols_beyond_head), data
        };
        d_score = posterior_of(given, d_best).log_density;
    }

    //! Tries the paths from \p first up to \p end at each of their later aliases, together. One
    //! that has no later alias stays, as it may be noise.
    bool move(int first, int end)
    {
        list<path> paths = d_best.channel.sparse.paths;
        const double period = d_frame.pilots.delay_period,
                     last_to_move = d_frame.pilots.by_all.usual.latest - period;
        bool has_moved = false;
        while (paths[first].delay <= last_to_move) {
            for (int p = first; p < end; ++p)
                paths[p].delay += paths[p].delay <= last_to_move ? period : 0;
            has_moved |= enter(paths);
        }
        return has_moved;
    }

    //! Takes back the periods that all paths have moved alike. Returns whether any path is left
    //! beyond the delays that the known cells tell apart.
    bool move_back()
    {
        const delay_window unaliased = d_frame.pilots.by_pilots.window;
        const double period = d_frame.pilots.delay_period;
        list<path> paths = d_best.channel.sparse.paths;
        if (const double shared =
                period * std::floor((paths.front().delay - unaliased.earliest) / period);
            shared > 0) {
            for (path& own : paths)
                own.delay -= shared;
            d_score = -HUGE_VAL;
            enter(paths);
        }
        return paths.back().delay > unaliased.latest;
    }

    frame_fit take() { return std::move(d_best); }

private:
    bool enter(list<path> paths)
    {
        frame_fit trial = d_best;
        trial.channel.sparse = fit_gains(evaluate_paths(std::move(paths), trial.seen), trial.seen);
        // The first step has taken the gains' error for noise.
        trial.channel.sparse = fit_gains(std::move(trial.channel.sparse), trial.seen);
        trial.channel.response = trial.channel.sparse.response;
        trial.channel.diffuse_share = trial.channel.diffuse_up_to = 0;
        const double score = posterior_of(d_frame, trial).log_density;
        if (!(score > d_score + em::one_in::ten_thousand))
            return false;
        d_best = std::move(trial);
        d_score = score;
        return true;
    }

    const frame& d_frame;
    frame_fit d_best;
    double d_score;
};

} // namespace

list<path> without_aliases(const frame& given, const frame_fit& fit, const list<path>& paths)
{
    // Data in less doubt see all carriers. An alias is this near its place, in resolution cells.
    constexpr double least_doubt = 0.3, same_place = 0.08;
    if (fit.model.decides() && fit.sums.missing_share < least_doubt)
        return paths;
    const auto& pilots = given.cells[given.pilots.symbols.back()].known_indices;
    int spacing = 0;
    for (const int index : pilots)
        spacing = std::gcd(spacing, index - pilots.front());
    if (spacing < 2)
        return paths;
    const double period = 1.0 * given.carriers().fft_len / spacing;
    list<path> kept;
    for (const path& own : paths) {
        const auto is_source = [&](const path& other) {
            const double apart = std::abs(other.delay - own.delay);
            return other.gains.power() > own.gains.power() && 2 * apart > period &&
                   std::abs(std::remainder(apart, period)) <
                       same_place * given.carriers().resolution();
        };
        if (std::none_of(paths.begin(), paths.end(), is_source))
            kept.push_back(own);
    }
    return kept;
}

std::optional<frame_fit> at_later_aliases(const frame& given, const frame_fit& head)
{
    const int n_paths = size_of(head.channel.sparse.paths);
    if (n_paths == 0 || n_paths > most_paths ||
        head.channel.sparse.paths.front().delay + given.pilots.delay_period >
            given.pilots.by_all.usual.latest)
        return std::nullopt;

    // The data's power on each carrier places the paths against each other; points place them all.
    bool has_moved = false;
    placement apart(given, head, data_model::gaussian);
    for (int round = 0; round < n_rounds && (round == 0 || has_moved); ++round)
        for (int p = n_paths - 1; p >= 0; --p)
            has_moved |= apart.move(p, p + 1) || (p > 0 && p + 1 < n_paths && apart.move(0, p + 1));
    has_moved = has_moved && apart.move_back();
    placement together(given, apart.take(), data_model::stated_points);
    if (!together.move(0, n_paths) && !has_moved)
        return std::nullopt;

    frame_fit found = together.take();
    found.model = head.model;
    found.search = &given.pilots.by_all;
    return found;
}

} // namespace gr::sparsechan
