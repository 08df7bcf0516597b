// SPDX-License-Identifier: GPL-3.0-or-later
// Whether a fit explains its frame, by noise that was measured without the fit's model.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! Where doubtful data alone hold the phase, they may have locked to a wrong offset. This is then
//! the variance of the offset by the known cells, and else zero.
double doubt_of_lock(const frame& given, const frame_fit& fit);

//! Whether the fit leaves far more of the first head than that head's own did. Noise that begins
//! later does not do so, but a channel that has outrun the fit does.
bool misses_head(const frame& given, const frame_fit& fit);

/*!
 * Under a wrong alias the data are decided a turn of their points away on some carriers. The
 * response then fits every cell, but is far from the head's, and no longer sparse as that is.
 */
bool is_scrambled(const frame& given, const frame_fit& head, const frame_fit& fit);

//! Of the best fit there is, if no rival comes near it.
frame_status status_of(const frame& given, const frame_fit& fit);

//! Of a cell of unit power.
inline double snr_of(const frame_fit& fit)
{
    return row_math().energy(fit.channel.response, fit.seen.weight) /
           (fit.seen.total_weight * fit.noise_var);
}

} // namespace gr::sparsechan
