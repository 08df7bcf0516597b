// SPDX-License-Identifier: GPL-3.0-or-later
// The E-step for Gaussian data, which is the paper's case. Such cells tell nothing of phase. Their
// power on each carrier tells the shape of |response|, given the data's variance beta.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! For each carrier, the sum of its data cells' power at each antenna, and their number.
struct data_power {
    real_row power, count;
};

data_power measure_data_power(const frame& given, const frame_fit& fit);

//! Equation (39).
double data_variance(const data_power& data, const complex_row& response, double noise_var);
double data_variance(const frame& given, const frame_fit& fit);

//! For one link: \p seen with the data's evidence added. None where their power is not the same on
//! all carriers, as when some are left empty, or when the response is wrong.
std::optional<carrier_statistics> with_gaussian_data(const carrier_statistics& seen,
                                                     const data_power& data,
                                                     const channel_fit& channel);

} // namespace gr::sparsechan
