// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "track/alignment.h"
#include "track/movers.h"
#include "track/path_association.h"
#include "track/sparse_fit.h"

namespace gr::sparsechan::tracking {

//! One frame of the air's channel.
struct observation {
    measurement seen;
    //! The estimator's fit of it.
    responses own;
    list<float> delays;
    double time;
};

struct tracked_frame {
    alignment offsets;
    responses response;
    //! By delay.
    list<traced_path> paths;
};

/*!
 * \brief One sender's channel: a still part, and paths that move.
 *
 * The still part is the mean of the aligned frames, under the estimator's prior. Whatever a frame
 * shows beyond both is taken from the frame's own fit, so the result is never stale.
 */
class track
{
public:
    //! It takes the delay, phase and level of its first frame.
    explicit track(track_grid grid) : d_grid(std::move(grid)) {}

    //! None if the frame is of another channel altogether. \p last_id counts the paths' ids.
    std::optional<tracked_frame> update(const observation& frame, int& last_id);

    const track_grid& grid() const { return d_grid; }
    std::int64_t n_frames() const { return d_n_frames; }
    //! The most that one will ever hold.
    static std::size_t bytes(const band& carriers, int n_links);

private:
    //! A frame beside what the track expects of it.
    struct comparison {
        alignment offsets;
        measurement seen;
        responses own, moving, expected;
        //! How much better the frame's own fit explains it, in noise variances.
        double excess_misfit = 0;

        void move_to(alignment found, const observation& frame, const track_grid& grid);
    };
    //! The latest snapshots of one length, and the next one so far.
    struct history {
        std::deque<snapshot> run;
        snapshot next;
        int n_unsearched = 0;
    };
    static constexpr int n_histories = 3;

    comparison compare(const observation& frame, const responses& still, alignment start) const;
    comparison follow_movers(const observation& frame, const comparison& predicted);
    //! Three degrees of an excess misfit: beyond chance; beyond the usual model error too; beyond
    //! aligning.
    bool exceeds_chance(const comparison& now) const;
    bool is_jump(const comparison& now) const;
    bool is_another_channel(const comparison& now) const;
    responses blended(const comparison& now) const;
    void update_model_error(double excess, bool is_step);
    void learn(const snapshot& latest, const list<traced_path>& own);
    double noise_var() const;
    void learn_still(const snapshot& latest);
    void add_to_still(const responses& change);
    void replace_still(snapshot by);
    void remember(const snapshot& latest);
    //! All paths by delay. Those of \p still are given their ids too.
    list<traced_path> with_movers(list<traced_path>& still, int& last_id);

    track_grid d_grid;
    std::int64_t d_n_frames = 0;
    double d_time = 0;

    snapshot d_still;
    sparse_fit d_fit;
    int d_frames_unfitted = 0;
    bool d_needs_fit = true;
    mover_filter d_movers;
    std::array<history, n_histories> d_histories;
    path_association d_association;

    //! Of one frame's own fit: its excess misfit when the track is right.
    double d_frame_freedom = 0;
    //! The recent mean of the excess misfit beyond that: what changes too fast to be followed.
    double d_model_error = 0;
    std::int64_t d_calm_from = 0;
};

} // namespace gr::sparsechan::tracking
