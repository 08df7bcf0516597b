// SPDX-License-Identifier: GPL-3.0-or-later
// The tracker's use of the estimator's path fit and prior.
#pragma once

#include "track/links.h"

namespace gr::sparsechan::tracking {

struct sparse_fit {
    responses response;
    //! Those that can be believed, by delay.
    list<traced_path> paths;
    //! The complex parameters that it has used, on all links together.
    double freedom = 0;
};

/*!
 * \brief The sum of \p n_frames under the `adaptive` prior, from the \p earlier delays on.
 *
 * The noise is taken to be \p noise_var times what the weights say.
 */
sparse_fit fit_sparse(const measurement& seen,
                      int n_frames,
                      double noise_var,
                      const track_grid& grid,
                      const list<traced_path>& earlier);

//! Whether the \p known responses leave more than that noise, at one delay or in all.
bool holds_more(const measurement& seen,
                const responses& known,
                double noise_var,
                const track_grid& grid);

//! The rms spread of the delays, by their power on all links.
double delay_spread_of(const list<traced_path>& paths);

} // namespace gr::sparsechan::tracking
