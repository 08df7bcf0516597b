// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

#include <algorithm>
#include <vector>

namespace gr::sparsechan {

inline int shortest_prefix(const frame_format& format)
{
    return *std::min_element(format.cp_len().begin(), format.cp_len().end());
}

//! One port's sync words as they are sent, and what the stages of detection need to know of them.
struct preamble {
    //! samples[n + lag] = +-samples[n] for `length` values of n, from `first`.
    struct repeat {
        int lag = 0;
        int first = 0;
        int length = 0;
    };

    //! Throws std::invalid_argument when the format has no sync word, or only zeros in them.
    explicit preamble(const frame_format& format);
    //! With these \p cells in place of a port's own.
    preamble(const frame_format& format, int of_port, symbol_sets cells);

    int length() const { return static_cast<int>(samples.size()); }

    int port, n_ports;
    int fft_len;
    //! The shortest prefix of the format.
    int cp_len;
    //! The cells of each word.
    symbol_sets words;
    //! The words' samples with their prefixes, at any scale.
    std::vector<gr_complex> samples;
    //! Where each word's FFT window starts in `samples`.
    std::vector<int> window_starts;
    //! The carriers that are not zero in every word, rising.
    std::vector<int> carriers;
    //! They all lie a multiple of this apart: 2 for one word with repeating halves.
    int carrier_step = 0;
    //! Products of cells this far apart keep the words' pattern, whatever the channels.
    int product_step = 0;
    //! The cells of all words that are not zero.
    int n_cells = 0;
    //! None among several ports, whose words may cancel each other's repeats.
    repeat longest_repeat;
};

//! Those of the ports whose words can be told from the others', each less what it shares with
//! those before it. There is at least one.
std::vector<preamble> distinct_preambles(const frame_format& format);

} // namespace gr::sparsechan
