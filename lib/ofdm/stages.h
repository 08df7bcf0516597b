// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/acquisition.h"
#include "ofdm/adaptive_fit.h"
#include "ofdm/modulation_guess.h"
#include "ofdm/yardstick.h"

namespace gr::sparsechan::ofdm {

//! A part of EM on one frame: what its E-step looks at, and what its M-step fits.
class stage
{
public:
    virtual ~stage() = default;

    //! \p round counts from 0 in each stage.
    virtual expectation::plan plan(int round) = 0;
    virtual outcome maximize(int round) = 0;
};

//! The known cells of the frame's head alone, since decisions on data would lock in a wrong offset.
class head_stage : public stage
{
public:
    explicit head_stage(frame_state& state);

    //! Gives `ok`, or why the frame cannot be estimated.
    frame_status start(bool channel_moves);
    expectation::plan plan(int round) override;
    outcome maximize(int round) override;

    const acquisition& acquired() const { return d_acquisition; }
    //! Whatever the prior, the head is fitted with paths.
    adaptive_fit& paths() { return d_paths; }
    //! As of the last round.
    const yardstick& result() const { return d_result; }

private:
    bool is_clear_on_all_carriers() const;
    bool misfit_exceeds_scatter() const;
    void free_response();
    double realign();
    double evidence_lacking(error_sum received) const;

    frame_state& d_state;
    acquisition d_acquisition;
    adaptive_fit d_paths;
    bool d_channel_moves = false;
    yardstick d_result;
};

//! All cells of the frame, with one response.
class still_stage : public stage
{
public:
    still_stage(frame_state& state, head_stage& head, channel_fit& fit)
        : d_state(state), d_head(head), d_fit(fit)
    {
    }

    void start_frame() { d_may_guess_points = d_state.opt.prior == prior::adaptive; }
    expectation::plan plan(int round) override;
    outcome maximize(int round) override;

private:
    void complete_statistics();
    bool decisions_may_slip() const;
    bool channel_moves(double noise_var) const;
    bool first_data_fit() const;
    outcome blame_misfit() const;
    bool guess_points();
    double error_left(int round, double channel_step, double track_step, double noise_fall) const;

    frame_state& d_state;
    head_stage& d_head;
    channel_fit& d_fit;
    modulation_guess d_guess;
    bool d_may_guess_points = false;
    bool d_first_data_fit = false;
};

//! All cells, with a response that moves: for frames whose parts disagree on a still one.
class moving_stage : public stage
{
public:
    moving_stage(frame_state& state, head_stage& head, channel_fit& fit)
        : d_state(state), d_head(head), d_fit(fit), d_motion(state.map, state.transform)
    {
    }

    //! From the head's paths.
    void start();
    //! From those and the paths that were found to be missing.
    void restart();
    expectation::plan plan(int round) override;
    outcome maximize(int round) override;
    //! Fits the state's response, and its paths, to the start of the frame.
    void finish();

    const float* response_at(int symbol) { return d_motion.response_at(symbol); }

private:
    frame_state& d_state;
    head_stage& d_head;
    channel_fit& d_fit;
    path_motion d_motion;
    std::vector<double> d_delays;
    int d_n_starts = 0;
    kernels::rows d_weight;
};

} // namespace gr::sparsechan::ofdm
