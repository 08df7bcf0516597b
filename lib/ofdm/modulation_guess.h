// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/phase_track.h"
#include "ofdm/spectra.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief Recognises a common constellation in data that were said to be Gaussian.
 *
 * It answers only when the strong cells lie on the points to within the noise, and the points are
 * so far apart that anything else would not. Deciding on data then gains up to 6 dB.
 */
class modulation_guess
{
public:
    //! The points at the scale at which they were sent, good until the next call; or null.
    const alphabet* recognise(const cell_map& map,
                              spectra& frame,
                              const phase_track& track,
                              const float* response,
                              double noise_var);

private:
    int sample_cells(const cell_map& map,
                     spectra& frame,
                     const phase_track& track,
                     const float* response,
                     float noise_var);
    std::optional<float>
    fitting_scale(const alphabet& points, float least_distance_squared, float scale);

    //! Each is studied when it is first needed.
    std::vector<std::optional<alphabet>> d_candidates;
    std::optional<alphabet> d_found;
    kernels::rows d_cells, d_rows;
    std::vector<gr_complex> d_symbol;
};

} // namespace gr::sparsechan::ofdm
