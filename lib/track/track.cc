// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/track.h"

#include "em/significance.h"

namespace gr::sparsechan::tracking {
namespace {

// In frames.
constexpr int most_still_frames = 1024;
//! The still part is fitted again after so many, or when it has grown by half.
constexpr int frames_between_fits = 32;
constexpr int frames_between_freedoms = 64;
constexpr double model_error_frames = 16;
//! Jumps this close together are the channel's habit, and not a step.
constexpr int frames_to_calm = 64;

//! Each history's snapshots are this many times as long as those of the one before, so that slow
//! motion is found at any frame rate.
constexpr int history_ratio = 8;
constexpr int least_snapshots = 16, most_snapshots = 64, snapshots_between_searches = 24;
//! Large formats keep fewer snapshots, to stay near this.
constexpr std::size_t history_bytes = 8 << 20;

//! A step is this many times the usual model error.
constexpr double step_factor = 10;
//! A frame with more of its energy unexplained is of another channel: at a step, and at any time.
constexpr double most_unexplained_step = 0.5, most_unexplained = 0.8;
//! With more than this unexplained, the frame's own paths are listed in place of the still ones.
constexpr double most_unlisted = 0.03;
//! Motion is relative. With movers of this many times the power, the wrong paths count as still.
constexpr double most_moving = 2;
//! Of all carriers of an aligned frame together.
constexpr double least_snr = 1e-6;
//! In resolution cells.
constexpr double association_gate = 0.5;

std::size_t snapshot_bytes(const band& carriers, int n_links)
{
    const std::size_t row = sizeof(float) * carriers.width();
    return n_links * (3 * (std::size_t{ 1 } << kernels::log_size(row)) + sizeof(link_sums));
}

std::size_t history_length(const band& carriers, int n_links)
{
    return std::clamp<std::size_t>(history_bytes / snapshot_bytes(carriers, n_links),
                                   least_snapshots, most_snapshots);
}

//! Where the estimator found paths. It has seen the data too, and so tells aliases apart.
list<traced_path> own_paths(const observation& frame, const alignment& offsets)
{
    list<traced_path> paths(frame.delays.size());
    for (int p = 0; p < size_of(paths); ++p)
        paths[p].delay = frame.delays[p] - offsets.front().delay;
    return paths;
}

//! Levels or times that jump by many orders of magnitude can overflow.
bool is_finite(const tracked_frame& frame)
{
    double total = 0;
    for (const complex_row& row : frame.response)
        total += row_math().inner(row, row).real();
    for (const port_offset& offset : frame.offsets)
        total += offset.delay + std::norm(offset.gain) + 1 / std::norm(offset.gain);
    for (const traced_path& own : frame.paths)
        total += own.delay + own.delay_variance + own.doppler + mean_power(own.gains);
    return std::isfinite(total);
}

} // namespace

std::size_t track::bytes(const band& carriers, int n_links)
{
    // The still part, its fit and the grid take about as much as three more.
    return (n_histories * (history_length(carriers, n_links) + 1) + 3) *
           snapshot_bytes(carriers, n_links);
}

//! The model error lies at the channel's own delays, where it acts as further noise.
double track::noise_var() const { return 1 + std::max(0.0, d_model_error) / d_frame_freedom; }

track::comparison
track::compare(const observation& frame, const responses& still, alignment start) const
{
    comparison now;
    now.moving = d_movers.response(d_grid);
    now.expected = d_n_frames > 0 ? plus(still, now.moving, 1) : frame.own;
    now.move_to(d_n_frames > 0 ? align(frame.seen, now.expected, d_grid, std::move(start))
                               : alignment(d_grid.n_ports),
                frame, d_grid);
    return now;
}

void track::comparison::move_to(alignment found, const observation& frame, const track_grid& grid)
{
    offsets = std::move(found);
    seen = aligned(frame.seen, offsets, grid);
    own = aligned(frame.own, offsets, grid);
    excess_misfit = misfit_of(seen, expected) - misfit_of(seen, own);
}

bool track::is_jump(const comparison& now) const
{
    return now.excess_misfit > em::most_by_chance(d_frame_freedom, em::one_in::million) +
                                   step_factor * std::max(0.0, d_model_error);
}

//! A jump that the movers cannot explain is the still part's, and must not mislead them.
track::comparison track::follow_movers(const observation& frame, const comparison& predicted)
{
    const mover_filter before = d_movers;
    for (const bool has_jumped : { false, true }) {
        if (has_jumped)
            d_movers.forget_gains();
        const responses change = d_movers.update(predicted.seen, predicted.expected,
                                                 noise_var() + 1.0 / d_still.n_frames,
                                                 std::max(0.0, d_model_error), d_grid);
        comparison now = compare(frame, plus(d_fit.response, change, 1), predicted.offsets);
        if (!is_jump(now)) {
            add_to_still(change);
            return now;
        }
        d_movers = before;
    }
    return predicted;
}

void track::replace_still(snapshot by)
{
    d_still = std::move(by);
    d_needs_fit = true;
}

void track::add_to_still(const responses& change)
{
    for (int link = 0; link < d_grid.n_links(); ++link) {
        link_sums& sums = d_still.sums[link];
        sums.match = row_math().plus_weighted(sums.match, change[link], sums.weight);
    }
    d_fit.response = plus(d_fit.response, change, 1);
}

void track::learn_still(const snapshot& latest)
{
    const bool is_full = d_still.n_frames >= most_still_frames;
    accumulate(d_still.sums, latest.sums, is_full ? 1 - 1.0f / most_still_frames : 1);
    d_still.n_frames += !is_full;
    ++d_frames_unfitted;
    d_needs_fit |= d_frames_unfitted >= std::min(frames_between_fits, d_still.n_frames / 3);
}

void track::remember(const snapshot& latest)
{
    int length = 1;
    for (history& own : d_histories) {
        own.next.add(latest);
        const bool is_complete = own.next.n_frames == length;
        length *= history_ratio;
        if (!is_complete)
            continue;
        // A change too small for one frame to show.
        if (own.next.n_frames > 1 && own.next.n_frames < d_still.n_frames && !d_needs_fit &&
            holds_more(own.next.sums, d_fit.response, noise_var(), d_grid))
            replace_still(own.next);

        own.run.push_back(std::exchange(own.next, {}));
        if (own.run.size() > history_length(d_grid.carriers, d_grid.n_links()))
            own.run.pop_front();
        if (2 * ++own.n_unsearched < static_cast<int>(own.run.size()) &&
            own.n_unsearched < snapshots_between_searches)
            continue;
        own.n_unsearched = 0;
        std::optional<mover_detection> found = find_mover(own.run, d_grid);
        if (found && d_movers.add(*found, d_time - found->time, d_grid)) {
            replace_still(std::move(found->still));
            d_histories = {};
            return;
        }
    }
}

list<traced_path> track::with_movers(list<traced_path>& still, int& last_id)
{
    list<traced_path> paths = d_movers.paths();
    const int n_moving = size_of(paths);
    paths.insert(paths.end(), still.begin(), still.end());
    d_association.assign_ids(paths, association_gate * d_grid.carriers.resolution(), last_id);
    d_movers.take_ids(paths);
    std::copy(paths.begin() + n_moving, paths.end(), still.begin());
    std::sort(paths.begin(), paths.end(),
              [](const traced_path& a, const traced_path& b) { return a.delay < b.delay; });
    return paths;
}

bool track::exceeds_chance(const comparison& now) const
{
    return now.excess_misfit > em::most_by_chance(d_frame_freedom, em::one_in::thousand);
}

bool track::is_another_channel(const comparison& now) const
{
    // A track that has learnt a NaN, or lies at a level far from the frame's, would never recover.
    if (!std::isfinite(now.excess_misfit + d_model_error) || !(total_weight(now.seen) > least_snr))
        return true;
    const double most = is_jump(now) ? most_unexplained_step : most_unexplained;
    return (exceeds_chance(now) && now.excess_misfit > most * energy_of(now.own, now.seen)) ||
           (!d_movers.empty() &&
            energy_of(now.moving, now.seen) > most_moving * energy_of(d_fit.response, now.seen));
}

void track::update_model_error(double excess, bool is_step)
{
    // Once its cause has been found, it must not linger.
    const bool has_ended = d_model_error > step_factor * std::max(excess, d_frame_freedom);
    const bool was_calm = d_n_frames >= d_calm_from;
    if (!is_step || !was_calm)
        d_model_error += (excess - d_model_error) / (has_ended ? 2 : model_error_frames);
    if (is_step && was_calm)
        d_histories = {};
    if (is_step)
        d_calm_from = d_n_frames + frames_to_calm;
}

//! The track's error beside the frame's own decides how much of the latter to take.
responses track::blended(const comparison& now) const
{
    const double error = std::max(
        { 0.0, d_model_error, exceeds_chance(now) ? now.excess_misfit - d_frame_freedom : 0 });
    return plus(now.expected, plus(now.own, now.expected, -1),
                static_cast<float>(error / (error + d_frame_freedom)));
}

void track::learn(const snapshot& latest, const list<traced_path>& own)
{
    learn_still(latest);
    remember(latest);
    if (const responses at_rest = d_movers.retire(d_grid); !at_rest.empty()) {
        add_to_still(at_rest);
        d_needs_fit = true;
        d_histories = {};
    }
    if (std::exchange(d_needs_fit, false)) {
        d_fit = fit_sparse(d_still.sums, d_still.n_frames, noise_var(), d_grid,
                           d_still.n_frames > 1 ? d_fit.paths : own);
        d_frames_unfitted = 0;
    }
}

std::optional<tracked_frame> track::update(const observation& frame, int& last_id)
{
    const double elapsed = frame.time - std::exchange(d_time, frame.time);
    if (elapsed < 0)
        d_histories = {};
    d_movers.predict(elapsed);
    comparison now = compare(frame, d_fit.response, {});
    if (!d_movers.empty())
        now = follow_movers(frame, now);
    if (is_another_channel(now))
        return std::nullopt;

    const bool is_step = is_jump(now);
    if (is_step || d_n_frames % frames_between_freedoms == 0) {
        const sparse_fit own = fit_sparse(now.seen, 1, 1, d_grid, own_paths(frame, now.offsets));
        d_frame_freedom = std::max(1.0, own.freedom);
        if (is_step && d_n_frames >= d_calm_from)
            now.move_to(
                anchored(now.offsets, frame.own, own.paths, now.expected, d_fit.paths, d_grid),
                frame, d_grid);
    }
    const double excess = now.excess_misfit - d_frame_freedom;
    update_model_error(excess, is_step);
    if (is_step)
        replace_still({});

    tracked_frame made{ now.offsets, blended(now), {} };
    const snapshot latest{ without(now.seen, now.moving), frame.time, total_weight(now.seen), 1 };
    list<traced_path> own = own_paths(frame, now.offsets);
    learn(latest, own);
    const bool lists_own =
        exceeds_chance(now) && !is_step && excess > most_unlisted * energy_of(now.own, now.seen);
    if (lists_own)
        own = fit_sparse(latest.sums, 1, 1, d_grid, own).paths;
    made.paths = with_movers(lists_own ? own : d_fit.paths, last_id);
    ++d_n_frames;
    return is_finite(made) ? std::optional(std::move(made)) : std::nullopt;
}

} // namespace gr::sparsechan::tracking
