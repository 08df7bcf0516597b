// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimator/frame.h"

namespace gr::sparsechan {

//! In carriers: so much leakage does the search for the offset no harm.
constexpr double harmless_to_search = 0.12;

//! Noise never makes a peak this high.
constexpr double clear_height = 32;

struct offset_peak {
    double cfo = 0, sfo = 0;
    //! About the log-likelihood ratio of a signal there, or less.
    double height = 0;
};

/*!
 * \brief The offsets in \p range at which the known cells of a head add up at a few delays.
 *
 * The head is the first \p head_length symbols that have known cells. Pilots that recur seldom, or
 * that move from carrier to carrier, give several peaks.
 */
list<offset_peak> find_offset_peaks(const frame& given,
                                    int head_length,
                                    offset_range range,
                                    const real_row& noise_weights);

//! A tuning near \p cfo. A whole number of carriers costs no FFTs.
tuning rough_tuning(const frame& given, double cfo, double slack = harmless_to_search);

} // namespace gr::sparsechan
