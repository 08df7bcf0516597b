// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/options.h>

namespace gr::sparsechan::wifi {

/*!
 * \brief A receiver's options, for its frames of this \p width and number of ports.
 *
 * Delays and noise are given as for a frame that fills the channel of \p n_subchannels, and only
 * such frames are calibrated. A port that the calibration lacks is taken to be like its first.
 * Throws std::invalid_argument if the calibration is for another channel.
 */
options options_for(const options& given, int n_subchannels, int width, int n_ports);

} // namespace gr::sparsechan::wifi
