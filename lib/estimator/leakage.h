// SPDX-License-Identifier: GPL-3.0-or-later
// Leakage between carriers: what an offset does within a symbol.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! Whether so few carriers are seen twice that other delays could stand in for another offset.
bool has_few_repeats(const carrier_statistics& seen);

//! Whether the turns from symbol to symbol cannot give the offset alone: the symbols lie too close
//! in time, or on different carriers.
bool needs_leakage(const frame_fit& fit);

struct leakage_result {
    leakage_measurement offsets;
    //! The share of the offset's leakage that the channel's parameters can mimic.
    double absorbed = 0;
};

//! A Gauss-Newton step on the offsets, in which the channel follows them: the paper's step (iii).
leakage_result measure_leakage(const frame& given, const frame_fit& fit);

//! The leakage that tuning anew would remove, as a share of the noise.
double tuning_error(const frame& given, const frame_fit& fit);

//! The fit's own tuning, unless that leaves more than this share of the noise.
tuning tuning_for(const frame& given, const frame_fit& fit, double most_error);

//! Whether the known cells sweep the band as time passes, so that delays take up most of an offset.
inline bool is_chirp(double absorbed) { return absorbed > 0.5; }

} // namespace gr::sparsechan
