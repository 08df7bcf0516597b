// SPDX-License-Identifier: GPL-3.0-or-later
// The noise of symbols that have too few known or decided cells to tell their own.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! The weights of the fit, and those of symbols whose noise only the empty carriers can tell.
noise_weights final_weights(const frame& given, const frame_fit& fit);

} // namespace gr::sparsechan
