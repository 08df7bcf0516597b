// SPDX-License-Identifier: GPL-3.0-or-later
// Free-running radios give each frame a delay, a phase and a level of its own.
#pragma once

#include "track/links.h"

namespace gr::sparsechan::tracking {

//! frame = gain * (the response of this delay) * track. The gain is at the band's middle.
struct port_offset {
    double delay = 0;
    gr_complex gain = 1;
};
//! One for each port, as ports may be separate radios.
using alignment = list<port_offset>;

/*!
 * \brief The offsets at which the frame is most like \p reference.
 *
 * Whole responses are compared: the strongest path is no landmark while others are close to it.
 * \param start Offsets to refine. If it is empty, all lags are searched.
 */
alignment align(const measurement& seen,
                const responses& reference,
                const track_grid& grid,
                alignment start = {});

/*!
 * \brief The offsets after a step, which has pulled those of least squares its way.
 *
 * Some strong path may have stayed as it was. The one is taken whose offsets leave the change
 * sparsest over delay.
 * \param own The frame's response as it came. \param paths Its paths under \p offsets.
 */
alignment anchored(const alignment& offsets,
                   const responses& own,
                   const list<traced_path>& paths,
                   const responses& reference,
                   const list<traced_path>& earlier,
                   const track_grid& grid);

//! With the offsets taken out.
measurement aligned(const measurement& seen, const alignment& offsets, const track_grid& grid);
responses aligned(const responses& rows, const alignment& offsets, const track_grid& grid);

} // namespace gr::sparsechan::tracking
