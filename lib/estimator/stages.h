// SPDX-License-Identifier: GPL-3.0-or-later
// EM on all cells of a frame, from a fit of its head. Each gives its last whole fit.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! One response for all symbols.
frame_fit
fit_still(const frame& given, const frame_fit& head, frame_model model, em::stop_rule rule);

//! The same, but with no iteration if the first E-step shows plainly that the channel moves.
frame_fit fit_unless_moving(const frame& given, const frame_fit& head, frame_model model);

//! In symbols. Segments are as short as their cells allow within these bounds.
struct segment_bounds {
    int shortest = 1, longest = 1;
};

//! A response that moves. It is measured once in each segment.
frame_fit
fit_moving(const frame& given, const frame_fit& head, frame_model model, segment_bounds bounds);

/*!
 * A step is what is left of the way to EM's fixed point, squared, in units of the estimate's own
 * variance. So by default EM leaves a twentieth of the error that the noise causes.
 */
inline em::stop_rule stop_rule_of(const options& opt)
{
    return { opt.max_iterations.value_or(12), opt.tolerance.value_or(0.05) };
}

/*!
 * An M-step is Newton's, and would be exact if it did not change the E-step. It does so as far as
 * the data are in doubt, and a little in any case. At most, it leaves this share of its own size.
 */
constexpr double most_left = 0.1, least_doubt = 0.002;
inline double doubt_of(const frame_fit& fit)
{
    return fit.model.decides() ? fit.sums.missing_share + least_doubt : most_left;
}

//! The noise variance of the options, at the estimator's own scale.
std::optional<double> given_noise_var(const frame& given, const carrier_statistics& seen);

//! Errors this far below the cells' power are the estimator's own, and no sign of interference.
inline double least_interference(const carrier_statistics& seen)
{
    constexpr double own_error = 3e-6;
    return own_error * seen.energy / std::max(1.0, seen.count());
}

//! The delays that this fit's cells tell apart, under the prior of the options.
const delay_search& search_for(const frame& given, const frame_fit& fit);

} // namespace gr::sparsechan
