// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/waveform.h>

namespace gr::sparsechan {

/*!
 * \brief 802.11a, g and p. A frame starts at its long training field, read as two sync words.
 * \param samp_rate  the channel's width in Hz, which scales the bit rates that are reported.
 */
SPARSECHAN_API waveform::sptr wifi_waveform(double samp_rate = 20e6);

} // namespace gr::sparsechan
