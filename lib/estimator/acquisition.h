// SPDX-License-Identifier: GPL-3.0-or-later
// The paper's step (i): where EM starts, from the known cells of the frame's head. Decisions on
// data would lock in a wrong offset, and within a short head clocks and paths have not moved far.
#pragma once

#include "estimator/head_stage.h"

namespace gr::sparsechan {

struct acquisition {
    //! The offsets that the known cells do not tell apart, the likeliest first.
    list<rival> rivals;
    //! By how many nats the first stands out further than noise does once in ten thousand frames.
    double evidence = -HUGE_VAL;
    //! There are more such offsets than could be fitted.
    bool is_crowded = false;
};

acquisition acquire(const frame& given);

//! Where the offset is sought.
offset_range search_range(const frame& given);

//! Sorts by the posterior, and drops those that are beaten by \p margin or have the offset of a
//! better one.
list<rival> contenders(list<rival> rivals, double margin);

} // namespace gr::sparsechan
