// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/sounding.h"

namespace gr::sparsechan {

/*!
 * \brief How well the known cells match at each whole carrier offset, all at once.
 *
 * Known cells that are neighbours differ by a turn that is much the same all over the band. Their
 * products are correlated with those that were sent. Returns fft_len values; negative offsets are
 * at the end.
 */
std::vector<float> match_shifts(const sounded_cells& received, symbol_cutter& cutter);

} // namespace gr::sparsechan
