// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/standard.h"

namespace gr::sparsechan {

//! How the frames of a user's format are received.
struct layout_reception {
    //! \p samp_rate is the input's.
    layout_reception(const frame_format& format,
                     int frame_len,
                     bool zero_padded,
                     std::optional<double> samp_rate,
                     const tuning& wanted);

    std::unique_ptr<continuous_standard> standard;
    //! For the tuner.
    tuning stream;
};

} // namespace gr::sparsechan
