// SPDX-License-Identifier: GPL-3.0-or-later
// Alamouti's code, as 802.11n and ac have it. In two symbols a stream sends a, b from its own port
// and -conj(b), conj(a) from the next. The first n_ports - n_streams streams are coded.
#pragma once

#include <gnuradio/gr_complex.h>

#include <vector>

namespace gr::sparsechan::wifi {

struct space_time_code {
    int n_streams, n_ports;
    std::size_t row_len;

    //! Each symbol has a row for each port, and the streams' cells are in the first ones.
    void encode(int n_symbols, gr_complex* cells) const;
    //! From the rows of one port after another, to those of one stream after another.
    void combine(std::vector<gr_complex>& cells, std::vector<float>& precisions) const;
};

} // namespace gr::sparsechan::wifi
