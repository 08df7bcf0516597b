// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/lte/lte_broadcast.h"
#include "standards/lte/lte_frame.h"
#include "standards/lte/lte_identity.h"

namespace gr::sparsechan::lte {

//! Until the echoes are known, windows begin this share of the prefix before the strongest path's.
constexpr double lead_share = 0.25;

//! A cell whose MIB has been read.
struct found_cell : located_cell {
    //! `place` is that of the first frame whose broadcast channel was heard, and this its MIB.
    master_information mib;
    pilot_odds odds;
    //! Of its last frame.
    double snr_db = 0;
};

//! Finds the cells of one carrier in samples at `least_rate`. It goes from the primary signal to
//! the secondary, the reference signals and the MIB, each dearer and with fewer candidates.
class cell_search
{
public:
    cell_search(const std::vector<gr_complex>& samples, frame_tools& tools);

    //! The cells at any offset up to \p reach_hz.
    std::vector<found_cell> anywhere(double reach_hz);
    //! The cells of a carrier whose offset is known.
    std::vector<found_cell> at_offset(double cfo_hz);

private:
    //! Adds the likeliest cell at \p candidate that is new and has a MIB, if there is one.
    bool try_candidate(const sync_candidate& candidate);
    std::optional<found_cell> read_mib(const located_cell& cell);

    stream_span d_stream;
    frame_tools& d_tools;
    primary_search d_primary;
    std::vector<found_cell> d_found;
    std::vector<located_cell> d_tried;
};

} // namespace gr::sparsechan::lte
