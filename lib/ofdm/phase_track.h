// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/cell_math.h"
#include "ofdm/cell_map.h"
#include "ofdm/line_filter.h"

namespace gr::sparsechan::ofdm {

//! A value and the inverse of its variance.
struct measurement {
    double value = 0;
    double weight = 0;
};

/*!
 * \brief The paper's epsilon: how each symbol is turned, by a phase and a slope over frequency.
 *
 * The phase, in turns at the band's middle, rises with the carrier offset and may also walk. The
 * slope, in turns a carrier, rises with the sample-clock offset. A walk or a slope that the frame
 * gives no evidence for is left out, since fitting it would only add noise.
 */
class phase_track
{
public:
    struct turn {
        double phase = 0;
        double slope = 0;
    };

    phase_track(const cell_map& map, bool follows_clocks)
        : d_map(map), d_follows_clocks(follows_clocks)
    {
    }

    //! Steady clocks, and the turn at time zero.
    struct origin {
        turn first;
        double cfo = 0;
        double cfo_variance = 0;
        double sfo = 0;
    };
    void start(const origin& from);
    origin get_origin() const { return { at_time_zero(), d_cfo, d_cfo_variance, d_applied_sfo }; }

    /*!
     * An E-step takes each symbol's turn from `predict`, and gives its sums to `observe`. When
     * \p is_causal, turns come from a filter over the symbols before, which holds lock on
     * symbols that the last fit did not cover.
     */
    void begin_sweep(int n_symbols, bool is_causal, double noise_var, bool trusts_slopes);
    //! In a causal sweep: corrects the prediction by what the symbol's known cells alone say.
    kernels::phase_ramp
    correct(int symbol, const kernels::symbol_sums& of_known_cells, float trust);
    bool is_causal() const { return d_is_causal; }
    kernels::phase_ramp predict(int symbol);
    //! Returns the squared error that is due to the phase alone.
    double observe(int symbol, const kernels::symbol_sums& sums, float trust);

    //! Replaces what the symbols from \p first to before \p end said of their slope.
    void observe_slope(int first, int end, measurement error);

    //! The squared error that is due to differences between the symbols' turns.
    double error_of_turns() const;

    /*!
     * The M-step. \p leakage measures the offset within symbols. When \p keeps_mean, the mean
     * turn is left to the channel's M-step. Returns the squared error that the change removes.
     */
    double fit(double noise_var, measurement leakage, bool keeps_mean);
    //! What the last fit added to the turns of these symbols, on average.
    turn mean_change(int first, int end) const;

    kernels::phase_ramp ramp(int symbol) const { return as_ramp(d_symbols[symbol].fitted); }
    kernels::phase_ramp as_ramp(turn given) const
    {
        return d_map.carriers().ramp(given.phase, given.slope);
    }
    turn at_time_zero() const;
    //! At the band's middle, in carrier spacings.
    double cfo() const { return d_cfo; }
    double cfo_variance() const { return std::max(d_cfo_variance, d_slip_variance); }
    //! As measured, whether or not it is large enough to be applied.
    double sfo() const { return d_sfo; }
    double sfo_variance() const { return d_sfo_variance; }
    double applied_sfo() const { return d_applied_sfo; }

private:
    struct symbol_state {
        turn fitted, used;
        //! Errors of the turn that was used. Weights are inverse variances, times noise_var.
        measurement phase_error, slope_error;
        //! The frequency at which the phase error was measured.
        double centroid = 0;
    };

    void fit_slopes(double noise_var, bool keeps_mean);
    void fit_phases(double noise_var, measurement leakage);
    void fit_walk(line<double> steady, double prior_variance);

    const cell_map& d_map;
    bool d_follows_clocks;
    std::vector<symbol_state> d_symbols;
    int d_n_swept = 0;
    double d_cfo = 0, d_cfo_variance = 0;
    double d_sfo = 0, d_sfo_variance = 0, d_applied_sfo = 0;

    bool d_is_causal = false, d_trusts_slopes = true;
    double d_inverse_noise = 0;
    int d_last_observed = 0;
    //! The doubt about the offset before a gap so long that whole turns may have been missed.
    double d_slip_variance = 0;
    line<double> d_phase_filter, d_slope_filter;
    line_covariance d_phase_covariance, d_slope_covariance;

    line_smoother d_smoother;
    std::vector<double> d_values, d_weights;
    std::vector<line<double>> d_smoothed;
};

} // namespace gr::sparsechan::ofdm
