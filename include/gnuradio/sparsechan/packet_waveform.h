// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/waveform.h>

namespace gr::sparsechan {

//! How `digital.ofdm_tx` was set up. The defaults are its own.
struct packet_settings {
    //! `constellation` is the payload's, indexed by its bits; empty means that of `bps_payload`.
    frame_format::arguments layout;
    //! Bits per cell: 1 to 4 for GNU Radio's BPSK, QPSK, 8PSK and 16-QAM.
    int bps_header = 1;
    //! Unset: what the layout's constellation carries, or else 1.
    std::optional<int> bps_payload;
    bool scramble_bits = false;
};

/*!
 * \brief The packets of `digital.ofdm_tx`: sync words, one symbol of header, the payload and its
 * CRC.
 *
 * Throws std::invalid_argument, with the name of the first wrong setting and the reason.
 */
SPARSECHAN_API waveform::sptr packet_waveform(const packet_settings& settings = {});

} // namespace gr::sparsechan
