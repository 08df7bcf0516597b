// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/cell_map.h"
#include "ofdm/channel_fit.h"
#include "ofdm/spectra.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief The E-step for Gaussian data, which is the paper's case.
 *
 * Such cells tell nothing of phase. Their power on each carrier tells the shape of |response|,
 * given the data's variance beta, which is estimated too: equation (39).
 */
class gaussian_data
{
public:
    void measure(const cell_map& map, spectra& frame);

    /*!
     * Adds the cells' evidence to the rows \p match and \p weight. Where their power is not the
     * same on all carriers, as when some are left empty, it adds nothing and returns false.
     */
    bool
    add_evidence(const float* response, const fit_summary& last_fit, float* match, float* weight);

private:
    int d_width = 0;
    kernels::rows d_rows;
};

} // namespace gr::sparsechan::ofdm
