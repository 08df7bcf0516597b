// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/channel_fit.h"
#include "ofdm/delay_transform.h"
#include "ofdm/phase_track.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief Follows a response that changes within the frame, as Doppler turns each path's gain.
 *
 * The change is a set of taps around the paths. Each tap is measured once in every short segment
 * of symbols, and smoothed over time as strongly as its own evidence allows.
 */
class path_motion
{
public:
    path_motion(const cell_map& map, delay_transform& transform)
        : d_map(map), d_transform(transform)
    {
    }

    //! \p delays are where the power of \p response lies.
    void start(const float* response, const std::vector<delay_window>& delays, int segment_length);
    int segment_length() const { return d_segment_length; }

    //! A complex row, good until the next call. Until the first `fit`, symbols must come in order.
    const float* response_at(int symbol)
    {
        return response_at(symbol / d_segment_length, d_map.time(symbol));
    }
    const float* response_at_time_zero() { return response_at(0, 0); }
    //! Takes the E-step's sums over one segment.
    void observe(int segment, const float* gradient, const float* weight);

    struct result {
        double removed_error;
        double freedom;
    };
    //! The M-step, after that of \p track.
    result fit(const phase_track& track, double noise_var);

    //! The information in the first \p n_symbols symbols, as a row.
    void early_weight(int n_symbols, float* weight) const;

private:
    using tap_line = line<std::complex<double>>;

    const float* response_at(int segment, double time);
    //! Writes the error of each tap; returns the inverse of its variance, times the noise's.
    double measure(const float* gradient, const float* weight);
    void smooth_taps(double noise_var, result& fitted);
    int n_segments() const { return static_cast<int>(d_times.size()); }
    tap_line& state(int segment, std::size_t tap)
    {
        return d_states[segment * d_places.size() + tap];
    }

    const cell_map& d_map;
    delay_transform& d_transform;
    int d_segment_length = 1;
    bool d_is_causal = true;
    double d_power = 0;
    std::vector<int> d_places;
    std::vector<double> d_times, d_weights;
    std::vector<tap_line> d_states, d_smoothed;
    std::vector<std::complex<double>> d_errors, d_series;
    std::vector<line_smoother> d_smoothers;
    //! For each segment, the gradient and the weight.
    kernels::rows d_sums;
    kernels::rows d_rows;
    int d_expanded = -1;
};

} // namespace gr::sparsechan::ofdm
