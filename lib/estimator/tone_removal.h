// SPDX-License-Identifier: GPL-3.0-or-later
// Which tones a frame holds.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! The frame's samples without the tones that are too strong to be carriers; none if it has none.
list<gr_complex> without_strong_tones(const frame& given);

//! The frame's samples without the tone that \p fit leaves unexplained; none if there is none.
list<gr_complex> without_residual_tone(const frame& given, const frame_fit& fit);

} // namespace gr::sparsechan
