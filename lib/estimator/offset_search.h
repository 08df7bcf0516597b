// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimator/band_occupancy.h"
#include "estimator/shift_score.h"
#include "grid/cell_map.h"

namespace gr::sparsechan {

//! Where the offset may be, in carrier spacings.
struct offset_range {
    double middle = 0;
    double reach = 0;
};

//! Finds the offset to a fraction of a carrier, with no knowledge of the channel.
class offset_search
{
public:
    /*!
     * The parts of \p whole in which the offset may lie, the likeliest first. There is one when it
     * is beyond doubt. \p symbols are those with known cells, the same in each call.
     */
    list<offset_range> find(const cell_map& cells,
                            const list<int>& symbols,
                            const demodulator& received,
                            offset_range whole) const;
    struct shifts {
        list<double> offsets;
        //! Many more fit the known cells and the band as well, and more cells would not change
        //! that.
        bool are_too_many = false;
    };
    //! The likeliest offsets in \p whole that lie whole carriers from that of \p band.
    shifts whole_shifts(const cell_map& cells,
                        const list<int>& symbols,
                        const demodulator& received,
                        offset_range whole,
                        const band_occupancy& band) const;

private:
    //! A few pairs settle most frames; the rest get further looks, with more.
    struct look {
        cell_pairs pairs;
        int n_symbols = 0;
    };
    static look plan_look(const cell_map& cells, const list<int>& symbols, int budget);

    //! Each is planned when it is first needed.
    mutable list<look> d_looks;
};

//! Small offsets are the likelier: each octave of them is as likely as the next.
inline double offset_log_prior(double cfo, double middle)
{
    return -std::log1p(std::abs(cfo - middle));
}

} // namespace gr::sparsechan
