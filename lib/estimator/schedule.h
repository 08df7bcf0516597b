// SPDX-License-Identifier: GPL-3.0-or-later
// Which explanations of a frame are tried, and in which order.
#pragma once

#include "estimator/acquisition.h"
#include "estimator/modulation.h"

namespace gr::sparsechan {

struct explanation {
    frame_status status = frame_status::no_signal;
    //! The best there is; none with no signal.
    std::optional<frame_fit> fit;
};

explanation explain(const frame& given, acquisition found, modulation_finder& modulations);

} // namespace gr::sparsechan
