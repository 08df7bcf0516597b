// SPDX-License-Identifier: GPL-3.0-or-later
// The runs of symbols in which a response that moves is measured.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

/*!
 * Where the segments of about \p length symbols end. All links share one filter, which would run
 * away on those that a snapshot has not seen; and no snapshot can stand for both sides of a pause.
 */
list<int> segment_ends(const cell_map& cells, const frame_model& model, int length);

//! For how many symbols the response stays all but still, by the sums of a \p still fit.
int steady_symbols(const frame& given, const frame_fit& head, const frame_fit& still);

} // namespace gr::sparsechan
