// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "track/links.h"

namespace gr::sparsechan::tracking {

//! Gives paths their ids. One that fades for a while, or starts or stops moving, keeps its own.
class path_association
{
public:
    /*!
     * For those of this frame's paths that have none.
     * \param reach In samples: how far a path may be from where it was last seen.
     * \param last_id Counts the ids given, of all tracks.
     */
    void assign_ids(list<traced_path>& paths, double reach, int& last_id);

private:
    struct known_path {
        int id;
        double delay;
        bool moves;
        int frames_unseen;
    };
    std::vector<known_path> d_known;
};

} // namespace gr::sparsechan::tracking
