// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/stages.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief One OFDM frame as a model for the EM loop.
 *
 * It opens the frame in stages: the known cells of its head, then all cells with one response,
 * and last, only if parts of the frame disagree on that, a response that moves.
 */
class frame_model
{
public:
    frame_model(const frame_format& format, const options& opt);

    void set_frame(const frame_view& frame) { d_view = &frame; }
    bool acquire();
    void expect();
    double maximize();
    //! After the loop: settles the response at time zero, lists its paths and gives the status.
    frame_status finish();

    //! Without one, nothing else has meaning.
    bool has_estimate() const { return d_has_estimate; }
    const std::vector<path>& paths() const { return d_paths; }
    frame_state& state() { return d_state; }
    const frame_format& format() const { return d_state.map.format(); }
    bool is_moving() const { return d_stage == &d_moving; }
    const float* response_at(int symbol)
    {
        return is_moving() ? d_moving.response_at(symbol) : d_state.response();
    }

private:
    bool start_head();
    void enter(stage& next);
    bool sums_are_spoilt();

    frame_state d_state;
    head_stage d_head;
    //! The M-step of a prior on the sample grid; null for `adaptive`.
    std::unique_ptr<channel_fit> d_tap_fit;
    still_stage d_still;
    moving_stage d_moving;

    const frame_view* d_view = nullptr;
    frame_status d_status = frame_status::ok;
    stage* d_stage = nullptr;
    int d_round = 0, d_n_spoilt = 0;
    bool d_channel_moves = false, d_has_estimate = false;
    std::vector<path> d_paths;
};

} // namespace gr::sparsechan::ofdm
