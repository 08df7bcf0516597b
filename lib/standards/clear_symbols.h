// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/waveform.h>

namespace gr::sparsechan {

/*!
 * \brief Divides the first \p n_rows symbols after the sync words by the last sync word's channel.
 *
 * Signalling is sent to be robust, so most of it can be read from one antenna, without an estimate.
 * This fills `cells` and `precisions`, and returns whether the cells lie so close to \p points that
 * an estimate would read them no differently. If not, both are of no use: call `equalize`.
 */
bool read_clear_symbols(received_frame& frame,
                        const frame_format& format,
                        int n_rows,
                        const std::vector<gr_complex>& points);

} // namespace gr::sparsechan
