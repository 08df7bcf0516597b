// SPDX-License-Identifier: GPL-3.0-or-later
// From a fit to what the user gets.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! Fills all of \p result but its status. False when a value is out of a float's range.
bool report(const frame& given, const frame_fit& fit, channel_estimate& result);

} // namespace gr::sparsechan
