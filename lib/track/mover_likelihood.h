// SPDX-License-Identifier: GPL-3.0-or-later
// The measurement equations of the movers' Kalman filter.
#pragma once

#include "track/mover.h"

#include <Eigen/Core>

namespace gr::sparsechan::tracking {

/*!
 * A mover's states. A frame shows the first three. The last two are the error of the still part at
 * its delay, which it would otherwise take for a wobble of its own, and so hide for ever.
 */
namespace mover_state {
enum { real_part, imag_part, delay, speed, acceleration, still_real, still_imag, n_states };
constexpr int n_seen = speed, n_moving = still_real;
} // namespace mover_state

//! What a frame says of the states that it shows: the log-likelihood's curvature and slope.
struct mover_likelihood {
    Eigen::MatrixXd information;
    Eigen::VectorXd gradient;
};

//! \p left is what the frame leaves of the \p expected responses, which include the movers'.
mover_likelihood likelihood_of(const std::vector<mover>& movers,
                               const measurement& left,
                               const responses& expected,
                               const track_grid& grid);

} // namespace gr::sparsechan::tracking
