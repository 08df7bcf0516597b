// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/dvbt/dvbt_format.h"

namespace gr::sparsechan::dvbt {

//! A frame's Transmission Parameter Signalling.
struct parameters {
    //! Within the superframe, from 0.
    int frame_number = 0;
    modulation data;
    bool is_hierarchical = false;
    //! Such as "2/3". The second is that of a hierarchy's low-priority stream.
    const char *code_rate = "", *low_code_rate = "";
    int guard_divisor = 0, fft_len = 0;
    //! If it is sent: the cell identifier's high byte in an even frame, its low byte in an odd one.
    std::optional<int> cell_byte;
};

//! Whether the frame begins with a transport packet, as the first of a superframe always does.
bool starts_a_packet(const parameters& said);

//! The bits that have been heard up to the end of the synchronisation word.
constexpr int sync_symbols = 17;

//! A soft bit for each symbol, positive for a zero. \p cells holds antennas x \p n_symbols x
//! \p fft_len values, DC in the middle. The first symbol has none before it, and gets 0.
std::vector<double> soft_bits(const std::vector<gr_complex>& cells, int n_symbols, int fft_len);

//! Whether the sync_symbols \p soft bits begin a frame with this number.
bool has_sync_word(const double* soft, int frame_number);
//! From frame_len \p soft bits. None unless they are a frame's, with no more than one error.
std::optional<parameters> read_parameters(const double* soft);

} // namespace gr::sparsechan::dvbt
