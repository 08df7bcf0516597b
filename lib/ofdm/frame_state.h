// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/expectation.h"
#include "ofdm/frame_statistics.h"
#include "ofdm/offset_search.h"

namespace gr::sparsechan::ofdm {

//! What a round of EM leads to.
struct outcome {
    enum verdict {
        goes_on,
        has_no_signal,
        head_is_settled,
        offset_is_alias, //!< `frame_state::known_range` now says where to look.
        points_are_wrong,
        points_are_guessed,
        channel_moves,
        paths_are_missing,
    };

    outcome(verdict given) : next(given) {}
    //! \p step is the error that the round leaves, as a share of the noise.
    outcome(double step) : step(step) {}

    verdict next = goes_on;
    double step = HUGE_VAL;
};

//! One frame and the current estimate of it, with the steps that all stages of EM share.
class frame_state
{
public:
    frame_state(const frame_format& format, const options& given);
    frame_state(const frame_state&) = delete;

    //! Gives `ok`, or why the frame cannot be estimated.
    frame_status load(const frame_view& frame);

    //! A complex row. It lacks the turn that the track has at time zero.
    float* response() { return d_responses[0]; }
    const float* response() const { return d_responses[0]; }
    double response_power() const;
    int width() const { return map.carriers().width(); }

    //! To a decision, the error of the response is more noise.
    double decision_noise_var() const;
    //! The error from leakage between carriers that tuning anew would remove, in noise variances.
    double tuning_error() const;
    void tune_if_needed();
    //! The offset as the last E-step saw it within the symbols.
    measurement leakage() const;
    //! If that leakage speaks for an offset \p least_spacing or more away, notes it in
    //! `known_range`.
    bool offset_is_alias(double least_spacing);

    //! Makes the statistics of the last E-step. False when there is nothing to fit.
    bool gather(bool takes_given_noise);
    void add_hint();
    //! The M-step for the channel. Returns its change, in the variances of its own error.
    double fit_channel(channel_fit& fit);
    //! The M-step for the turns. Returns the error that it removes, as a share of the noise.
    double fit_track(bool keeps_mean = true);

    const options opt;
    cell_map map;
    spectra cells;
    delay_transform transform;
    interference trust;
    phase_track track;
    expectation sums;
    frame_statistics statistics;

    const frame_view* view = nullptr;
    fit_summary fitted;
    //! The fit that made the response; null for a glance that needed none.
    channel_fit* last_fit = nullptr;
    //! Where the offset is, when the head is to be acquired again.
    std::optional<offset_range> known_range;
    //! Of the strongest kind of cell in the frame.
    double cell_energy = 1;
    //! Only equalized cells are wanted, so a clear frame need not be explained by paths.
    bool is_glance = false;
    bool uses_points = false;
    bool fits_leakage = false;
    bool trust_has_changed = false;

private:
    //! The response, and the one before it.
    kernels::rows d_responses;
};

} // namespace gr::sparsechan::ofdm
