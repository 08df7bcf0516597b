// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <optional>

namespace gr::sparsechan::dab {

//! What a frame's Fast Information Channel says of the ensemble.
struct information {
    //! All its twelve blocks have a right CRC.
    bool crc_ok = true;
    //! From FIG 0/0. The count is of 24 ms frames, modulo 5,000.
    std::optional<int> ensemble_id, cif_count;
};

//! \p cells holds antennas x frame_len x fft_len values as received, DC in the middle.
information read_information(const gr_complex* cells, int n_antennas);

} // namespace gr::sparsechan::dab
