// SPDX-License-Identifier: GPL-3.0-or-later
// Which antennas count, and how much. Each is scaled so that all have the same noise.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

struct live_antennas {
    list<antenna_input> inputs;
    //! Why there are none.
    frame_status fault = frame_status::silent;
};

//! Those whose samples are finite and not all zero. Each is brought to about unit level.
live_antennas find_live_antennas(const frame_view& view, const options& opt, int fft_len);

//! The antennas scaled anew, and without the saturated; none if their noise under \p fit is even.
std::optional<list<antenna_input>> with_even_noise(const frame& given, const frame_fit& fit);

//! At the estimator's scale.
struct antenna_level {
    //! Its noise over the mean of all.
    double noise_share = 1;
    //! The mean of |response|^2.
    double power = 0;
    //! It hears nothing, where others do.
    bool is_dead = false;
};

list<antenna_level> levels_of(const frame& given, const frame_fit& fit);

} // namespace gr::sparsechan
