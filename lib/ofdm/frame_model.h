// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/acquisition.h"
#include "ofdm/adaptive_fit.h"
#include "ofdm/expectation.h"
#include "ofdm/frame_statistics.h"
#include "ofdm/modulation_guess.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief One OFDM frame as a model for the EM loop.
 *
 * It opens the frame in stages. First come the known cells of its head, since decisions on data
 * would lock in a wrong offset. Then come all cells, with one response. Only when parts of the
 * frame disagree on that response is it allowed to move.
 */
class frame_model
{
public:
    frame_model(const frame_format& format, const options& opt);

    void set_frame(const frame_view& frame) { d_view = &frame; }
    bool acquire();
    void expect();
    double maximize();
    //! After the loop: settles the response at time zero, and lists its paths.
    void finish();

    //! When this is neither `ok` nor a doubt about a finished estimate, nothing below has meaning.
    frame_status status() const { return d_status; }
    bool has_estimate() const { return d_has_estimate; }

    const cell_map& map() const { return d_map; }
    spectra& cells() { return d_cells; }
    const phase_track& track() const { return d_track; }
    const interference& trust() const { return d_trust; }
    //! The response and its paths lack the turn that the track has at time zero.
    const float* response() const { return d_responses[0]; }
    const std::vector<path>& paths() const { return d_paths; }
    bool is_moving() const { return d_stage == stage::moving; }
    const float* response_at(int symbol)
    {
        return is_moving() ? d_motion.response_at(symbol) : response();
    }
    double noise_var() const { return d_fitted.noise_var; }

private:
    enum class stage { head, still, moving };

    bool start_head();
    void enter(stage next);
    bool sums_are_spoilt();
    double maximize_head();
    double maximize_still();
    double maximize_moving();
    void start_fit(bool is_head);
    //! Each of these returns the size of its step.
    double fit_channel();
    double realign();
    double fit_track();
    measurement leakage() const;
    double tuning_error() const;
    double response_power() const;
    double decision_noise_var() const;

    bool offset_is_alias(double least_spacing);
    bool decisions_may_slip() const;
    double evidence_lacking(error_sum received) const;
    double evidence_of_data() const;
    bool channel_moves() const;
    bool signal_ends_early();
    double rescaling_by_data() const;
    bool points_are_wrong() const;
    double restart_without_points();
    bool guess_points();
    void start_motion();

    options d_options;
    cell_map d_map;
    spectra d_cells;
    delay_transform d_transform;
    interference d_trust;
    phase_track d_track;
    acquisition d_acquisition;
    expectation d_expectation;
    frame_statistics d_statistics;
    path_motion d_motion;
    modulation_guess d_guess;
    adaptive_fit d_adaptive_fit;
    std::unique_ptr<channel_fit> d_tap_fit;
    //! The one used last. Whatever the prior, the head is acquired with paths.
    channel_fit* d_fit = nullptr;

    const frame_view* d_view = nullptr;
    frame_status d_status = frame_status::ok;
    bool d_has_estimate = false;
    stage d_stage = stage::head;
    int d_round = 0; //!< Iterations done in this stage.
    int d_n_spoilt = 0;
    bool d_uses_points = false;
    bool d_may_guess_points = false;
    bool d_trust_changed = false;
    bool d_fits_leakage = false;
    //! In nats, how far the head is from standing out from noise; the data may make it good.
    double d_evidence_lacking = 0;
    double d_data_energy = 1;
    fit_summary d_fitted;
    //! The current response and the one before it.
    kernels::rows d_responses;
    std::vector<path> d_paths;
    //! Where the offset is, when the head is acquired a second time.
    std::optional<offset_range> d_known_range;
    bool d_will_move = false;
    int d_motion_starts = 0;
    std::vector<double> d_moving_delays;

    //! What the known cells of the head gave: the yardstick for what the data give.
    struct {
        phase_track::origin origin;
        double noise_var, count;
        double power, signal; //!< Of the response, and of a known cell.
    } d_head{};
};

} // namespace gr::sparsechan::ofdm
