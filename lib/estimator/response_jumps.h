// SPDX-License-Identifier: GPL-3.0-or-later
// Carriers that seem noisy only because the response jumps there.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

struct cleared_carriers {
    noise_weights weights;
    //! With what the known cells have measured on those carriers.
    complex_row response;
};

/*!
 * Decides the data of each noisy carrier under what its own known cells have measured, in place of
 * \p response. Under interference they stay noisy. None if that clears no carrier.
 */
std::optional<cleared_carriers>
find_response_jumps(const frame& given, const frame_fit& fit, const complex_row& response);

} // namespace gr::sparsechan
