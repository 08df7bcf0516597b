// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/antenna_array.h>
#include <gnuradio/sparsechan/channel_estimate.h>

namespace gr::sparsechan {

/*!
 * \brief Sets each path's direction, and its error bars, from the `gains` of an estimate.
 *
 * A path is taken for one plane wave, with a gain of its own from each port. Its direction is the
 * most likely one. The error bars also cover other directions that fit as well, as they do when
 * antennas stand far apart, and grow when no plane wave fits. Of a direction and its mirror image
 * in the antennas' plane, it gives the one ahead, or else the one above.
 *
 * \param gain_variances Shaped as `gains`. Those of an antenna that was not used are not read.
 */
void find_angles(const antenna_array& antennas,
                 const float* gain_variances,
                 channel_estimate& estimate);

} // namespace gr::sparsechan
