// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimator/demodulator.h"
#include "grid/cell_map.h"

namespace gr::sparsechan {

//! What the band's place says of the offset: its carriers should not be empty, and others should.
class band_occupancy
{
public:
    /*!
     * The edges are sharp if \p cfo is a whole number of carriers from the true offset. Without
     * it, they are blurred by a carrier or two.
     */
    band_occupancy(const cell_map& cells, const demodulator& received, std::optional<double> cfo);

    double cfo() const { return d_cfo; }
    //! Up to a constant.
    double log_likelihood(double cfo) const;

private:
    band d_band;
    double d_cfo;
    //! The running sum over bins, twice round, of the log-odds that a bin holds a carrier.
    list<double> d_odds;
    //! Of carriers that are in use.
    list<std::pair<int, int>> d_runs;
};

} // namespace gr::sparsechan
