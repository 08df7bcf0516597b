// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/path_math.h"
#include "ofdm/channel_fit.h"
#include "ofdm/delay_transform.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief Explains a response by a few paths at any delay, each with its own prior variance.
 *
 * Paths are born at the peaks of what is unexplained, moved together by Gauss-Newton steps, and
 * dropped or merged when they explain less than noise alone could.
 */
class path_fit
{
public:
    struct member : path {
        float variance;
        //! The squared error that the others could not take over from it.
        float worth;
    };

    explicit path_fit(delay_transform& transform) : d_transform(transform) {}

    void start(const band& carriers, delay_window window);
    fit_summary fit(const carrier_statistics& seen);
    //! Takes these paths at their delays.
    void refit_gains(const carrier_statistics& seen, const std::vector<member>& paths);
    //! After a fit: drops close paths while the others can make up for all but this much.
    void simplify(double share_of_price);

    //! By delay.
    const std::vector<member>& paths() const { return d_paths; }
    //! Complex rows.
    const float* response() const { return d_rows[0]; }
    const float* residual() const { return d_rows[1]; }
    //! What a path must be worth, in noise variances.
    double price() const { return d_price; }
    bool is_full() const { return static_cast<int>(d_paths.size()) >= d_max_paths; }

private:
    void set_statistics(const carrier_statistics& seen);
    bool add_paths();
    void settle();
    void refine();
    double step(bool moves);
    double move_delays();
    bool drop_or_merge();
    bool does_without_weakest(double share_of_price);
    float weakest_neighbour(std::size_t p, double reach) const;
    void evaluate();

    double freedom() const { return 1.5 * static_cast<double>(d_paths.size()); }
    double noise_var() const;

    delay_transform& d_transform;
    band d_band;
    delay_window d_window;
    double d_price = 0;
    const carrier_statistics* d_seen = nullptr;
    int d_max_paths = 0;
    float d_total_weight = 0;
    float d_power = 0;
    //! Of the last step, in resolutions.
    float d_longest_move = 0;
    float d_reach = 0;
    double d_misfit = 0;
    //! In prices, what it was found to cost to do without the weakest path.
    double d_least_loss = 0;

    std::vector<member> d_paths, d_candidates, d_before_step, d_before_round;
    std::vector<gr_complex> d_gains;
    std::vector<kernels::phase_ramp> d_phases;
    std::vector<float> d_pivots, d_profile, d_curvatures, d_pulls;
    std::vector<int> d_peaks;
    kernels::rows d_rows, d_steering;
    kernels::matrix d_system;
};

} // namespace gr::sparsechan::ofdm
