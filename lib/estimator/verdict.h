// SPDX-License-Identifier: GPL-3.0-or-later
// Whether a fit explains its frame, by noise that was measured without the fit's model.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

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

//! Where doubtful data alone hold the phase, they may have locked to a wrong offset. This is then
//! the variance of the offset by the known cells, and else zero.
double doubt_of_lock(const frame& given, const frame_fit& fit);

//! Whether the offset of a chirp is so unsure that its delays, which move with it, mean little.
bool trades_offset_for_delay(const frame_fit& fit);

//! Whether the fit has spent all of a few pilots, so that other responses would pass through them.
bool guesses_between_pilots(const frame& given, const frame_fit& fit);

//! Whether the response of a moving fit changes by more than errors of a still one could mimic.
bool moves_plainly(const frame& given, const frame_fit& fit);

symptoms symptoms_of(const frame& given, const frame_fit& fit, const frame_fit& head);

//! Whether the fit leaves far more of the first head than that head's own did. Noise that begins
//! later does not do so, but a channel that has outrun the fit does.
bool misses_head(const frame& given, const frame_fit& fit);

//! For the best fit there is: whether some known cells are not there, or lock was lost.
bool is_poor_fit(const frame& given, const frame_fit& fit);

//! Of a cell of unit power.
inline double snr_of(const frame_fit& fit)
{
    return row_math().energy(fit.channel.response, fit.seen.weight) /
           (fit.seen.total_weight * fit.noise_var);
}

//! The weights of the fit, and those of symbols whose noise only the empty carriers can tell.
noise_weights final_weights(const frame& given, const frame_fit& fit);

} // namespace gr::sparsechan
