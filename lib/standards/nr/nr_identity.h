// SPDX-License-Identifier: GPL-3.0-or-later
// From a place where a primary signal may be, to the cells that are there.
#pragma once

#include "standards/nr/nr_band_scan.h"
#include "standards/nr/nr_block.h"

namespace gr::sparsechan::nr {

//! A block whose MIB has been read.
struct found_block {
    block_format format;
    //! Its offset is the frequency at which the carriers leak least into each other.
    signal_place place;
    double cfo_std_hz = 0;
    int dmrs_index = 0;
    master_information mib;
};

//! The blocks of all cells that share this primary signal, in a stream of one antenna.
std::vector<found_block> identify_blocks(const stream_span& stream,
                                         const cellular::numerology& symbols,
                                         const sync_candidate& candidate,
                                         frame_tools& tools);

} // namespace gr::sparsechan::nr
