// SPDX-License-Identifier: GPL-3.0-or-later
// A response that changes within the frame, as Doppler turns each path's gain.
#pragma once

#include "channel/line_filter.h"
#include "channel/tap_fit.h"

namespace gr::sparsechan {

//! The response as one short segment of symbols measures it, under the channel's prior.
struct snapshot {
    double time = 0;
    complex_row response;
    real_row weights;
    double weight = 0; //!< Their sum.
    double freedom = 0;
    double explained = 0; //!< The squared error that it removes.
};

//! \p gradient and \p weight are the E-step's sums over the segment, taken at \p assumed.
snapshot take_snapshot(double time,
                       const complex_row& assumed,
                       const carrier_statistics& gradient,
                       tap_filter& filter);

//! Predicts the response from the snapshots so far, so that data can be decided as they come.
class motion_filter
{
public:
    motion_filter(const complex_row& start, double power);

    complex_row response_at(double time) const { return d_filter.state.at(time - d_time); }
    void add(const snapshot& seen, double noise_var);

private:
    line_filter<complex_row> d_filter;
    double d_time = 0, d_walk = 0;
};

//! A cubic spline through the snapshots, as smooth as their evidence allows.
struct motion_fit {
    complex_row response_at(double time) const;
    //! The mean square error of that, on a carrier, from what the snapshots cannot have seen.
    double doubt_at(double time) const;

    list<double> times;
    list<line<complex_row>> knots;
    //! The variance that the rate of change gains in unit time, on a carrier.
    double walk = 0;
    double power = 0;
    //! In complex parameters, and what they cost in the log-posterior.
    double freedom = 0, complexity = 0;
    //! The squared error that smoothing adds to what the snapshots leave.
    double misfit = 0;
    //! Of the first knot, as the weight of cells that would measure a still response as well.
    double first_weight = 0;
    //! The rms shift of the paths, in carrier spacings.
    double doppler_spread = 0;
};

motion_fit fit_motion(const list<snapshot>& snapshots, double noise_var);

//! By how many samples the delay profile of \p response lies after \p reference, which is a
//! profile of a tapered response. Paths may fade meanwhile.
double delay_drift(const complex_row& response, const real_row& reference, const delay_grid& grid);

} // namespace gr::sparsechan
