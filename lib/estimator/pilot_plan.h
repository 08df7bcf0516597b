// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/delay_profile.h"
#include "estimator/offset_search.h"
#include "grid/cell_map.h"

namespace gr::sparsechan {

//! Where paths are sought under \p kind of prior, when the pilots set no bound.
delay_window widest_window(const frame_format& format, const options& opt, prior kind);

//! What follows from where a frame's known cells lie. Frames of one layout share it.
struct pilot_plan {
    pilot_plan(const cell_map& cells, const options& opt, fft_plans& plans);

    //! Whether there are enough known cells to try.
    bool is_usable() const { return !head_lengths.empty(); }

    //! Those that have known cells.
    list<int> symbols;
    //! The heads on which acquisition may work, as numbers of those symbols, the shortest first.
    list<int> head_lengths;
    //! Delays this far apart look alike to the known cells.
    double delay_period = 0;
    //! The delays that the known cells tell apart, and those that all carriers do.
    delay_search by_pilots, by_all;
    //! The same for the prior of the options.
    delay_search prior_by_pilots, prior_by_all;
    //! Some known cells hold several ports; and so alike that they do not tell them apart.
    bool ports_overlap = false, mixes_ports = false;
    offset_search offsets;
};

} // namespace gr::sparsechan
