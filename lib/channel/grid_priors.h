// SPDX-License-Identifier: GPL-3.0-or-later
// The paper's channel: a tap at each whole delay, under the prior `none`, `ridge` or `laplace`.
#pragma once

#include "channel/channel_fit.h"

namespace gr::sparsechan {

//! Throws std::invalid_argument unless \p window holds a tap, and no more than can be listed.
void check_tap_count(delay_window window);

//! \p rough_noise_var is from an earlier fit, since as many taps as pilots leave no noise to be
//! seen.
channel_fit fit_on_sample_grid(const carrier_statistics& seen,
                               const delay_search& search,
                               const options& opt,
                               double rough_noise_var);

} // namespace gr::sparsechan
