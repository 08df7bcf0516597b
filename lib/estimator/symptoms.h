// SPDX-License-Identifier: GPL-3.0-or-later
// What a fit shows of the need for a freer model.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! Amplifiers and phase noise make a good frame's data this much noisier than its head.
constexpr double harmless_excess = 1.5;
//! With fewer symbols, motion cannot be told from noise in the turns.
constexpr int least_moving_symbols = 2;

//! Signs that a freer model would do better.
struct symptoms {
    //! The frame is noisier than its head, or its data and its known cells disagree.
    bool misfits = false;
    //! Its segments disagree on the response, by enough to matter.
    bool moves = false;

    //! A symbol or two are noisy, or the phase jumps once.
    bool is_restless = false;
    //! EM has not come to rest, so that the fit is no maximum of anything.
    bool is_lost = false;

    bool any() const { return misfits || moves; }
};

//! From the fit's sums alone.
bool shows_motion(const frame& given, const frame_fit& fit, const frame_fit& head);

//! Whether the data are larger or smaller than their points, by the known cells among them.
bool data_differ_in_size(const frame_fit& fit);

//! Whether some symbol holds both known cells and data that were decided on.
bool has_pilots_among_data(const frame_fit& fit);

//! Whether the response of a moving fit changes by more than errors of a still one could mimic.
bool moves_plainly(const frame& given, const frame_fit& fit);

symptoms symptoms_of(const frame& given, const frame_fit& fit, const frame_fit& head);

} // namespace gr::sparsechan
