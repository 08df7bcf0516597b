// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/delay_transform.h"
#include "ofdm/motion_basis.h"
#include "ofdm/phase_track.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief Follows a response that changes within the frame, as Doppler turns each path's gain.
 *
 * The coefficient of each shape of change is measured once in every short segment of symbols, and
 * smoothed over time as strongly as its own evidence allows.
 */
class path_motion
{
public:
    path_motion(const cell_map& map, delay_transform& transform)
        : d_map(map), d_transform(transform)
    {
    }

    //! \p n_cells is how many of the frame's cells the E-step will use.
    void start(const float* response, const std::vector<double>& delays, double n_cells);
    int segment_length() const { return d_segment_length; }

    //! A complex row, good until the next call. Until the first `fit`, symbols must come in order.
    const float* response_at(int symbol)
    {
        return response_at(symbol / d_segment_length, d_map.time(symbol));
    }
    const float* response_at_time_zero() { return response_at(0, 0); }

    /*!
     * Takes the E-step's sums over one segment. Returns the error of the slope that its symbols
     * were turned by, as far as paths cannot mimic it; the weight is times the noise variance.
     */
    measurement observe(int segment, const float* gradient, const float* weight);

    struct result {
        double removed_error;
        double freedom;
    };
    //! The M-step, after that of \p track.
    result fit(const phase_track& track, double noise_var);

    //! Appends the delays at which the last E-step left errors that no shape can follow.
    bool find_missing_paths(delay_window window, double noise_var, std::vector<double>& delays);

    //! The information in the first \p n_symbols symbols, as a row.
    void early_weight(int n_symbols, float* weight) const;

private:
    using coefficient = line<std::complex<double>>;

    const float* response_at(int segment, double time);
    float measure(int segment);
    void design_smoothers();
    int n_segments() const { return static_cast<int>(d_times.size()); }
    coefficient& state(int segment, int shape)
    {
        return d_states[static_cast<std::size_t>(segment) * d_basis.size() + shape];
    }

    const cell_map& d_map;
    delay_transform& d_transform;
    motion_basis d_basis;
    int d_segment_length = 1, d_n_seen = 0;
    bool d_is_causal = true;
    double d_power = 0, d_last_seen = 0, d_start_slope = 0;
    std::vector<double> d_times, d_weights, d_freedoms;
    std::vector<coefficient> d_states, d_smoothed;
    std::vector<gr_complex> d_start, d_values;
    std::vector<std::complex<double>> d_series;
    std::vector<line_smoother> d_smoothers;
    std::vector<float> d_profile;
    //! For each segment, the gradient and the weight.
    kernels::rows d_sums;
    kernels::rows d_rows;
    int d_expanded = -1;
};

} // namespace gr::sparsechan::ofdm
