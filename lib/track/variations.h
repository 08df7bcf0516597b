// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "track/doppler_search.h"

#include <array>

namespace gr::sparsechan::tracking {

using run_iterator = std::deque<snapshot>::const_iterator;

//! The snapshots of a run about their mean, less what each one's delay and gain could explain.
class variations
{
public:
    variations(run_iterator first, run_iterator end, const track_grid& grid);

    int count() const { return size_of(times); }
    double span() const { return times.back() - times.front(); }
    //! For each snapshot, the turn that undoes this shift.
    list<gr_complex> undoing(double doppler) const;
    //! The mean of that tone, which the run's mean has taken from it.
    std::complex<double> constant_part(const list<gr_complex>& turns) const;

    snapshot total;
    list<float> link_weights;
    list<double> times, shares;
    list<responses> matches;
    //! For each port, orthonormal: what a change of gain, or of delay, does to the mean.
    std::array<responses, 2> offset_axes, weighted_axes;

private:
    //! For each port, the sum over its links of conj(rows) others.
    list<gr_complex> by_port(const responses& rows, const responses& others) const;
    void remove(const responses& measure, const responses& direction, responses& rows) const;
    void span_offsets(const responses& mean);

    const track_grid& d_grid;
};

} // namespace gr::sparsechan::tracking
