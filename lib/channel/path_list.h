// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/channel_fit.h"

namespace gr::sparsechan {

/*!
 * \brief The paths of an adaptive fit that can be believed, by delay.
 *
 * The list is stricter than the fit: a path must stand out from noise at a low false-alarm rate,
 * and must be more than a part of some shape, such as a filter's. What that loses is diffuse.
 */
list<path>
list_paths(const channel_fit& fit, const carrier_statistics& seen, const delay_search& search);

//! The rms spread of the delays, by their power.
double delay_spread_of(const list<path>& paths);

} // namespace gr::sparsechan
