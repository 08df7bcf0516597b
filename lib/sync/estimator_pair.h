// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan {

/*!
 * \brief The estimator that the options ask for, and one that only glances at the known cells.
 *
 * Where only bits are wanted and they can be checked, the quick one is tried first. What it
 * estimates is never published.
 */
struct estimator_pair {
    estimator_pair(const frame_format& format, const options& opt)
        : thorough(format, opt), quick(format, opt, frame_estimator::effort::glance)
    {
    }

    frame_estimator thorough;
    frame_estimator quick;
};

} // namespace gr::sparsechan
