// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/variations.h"

#include "track/alignment.h"

namespace gr::sparsechan::tracking {
namespace {

responses mean_of(const measurement& sums)
{
    responses mean;
    for (const link_sums& link : sums)
        mean.push_back(divided(link.match, link.weight));
    return mean;
}

//! While the still part chases a path that moves, the frames' alignment wanders with it.
list<snapshot> realigned(run_iterator first, run_iterator end, const track_grid& grid)
{
    list<snapshot> run(first, end);
    measurement sums;
    for (const snapshot& each : run)
        accumulate(sums, each.sums);
    const responses mean = mean_of(sums);
    for (snapshot& each : run) {
        each.sums = aligned(each.sums, align(each.sums, mean, grid, alignment(grid.n_ports)), grid);
        each.weight = total_weight(each.sums);
    }
    return run;
}

} // namespace

variations::variations(run_iterator first, run_iterator end, const track_grid& grid) : d_grid(grid)
{
    const list<snapshot> run = realigned(first, end, grid);
    for (const snapshot& each : run)
        total.add(each);
    for (const link_sums& link : total.sums)
        link_weights.push_back(std::max(row_math().total(link.weight), 1e-30f));
    const responses mean = mean_of(total.sums);
    span_offsets(mean);
    for (const snapshot& each : run) {
        times.push_back(each.time - total.time);
        shares.push_back(each.weight / total.weight);
        responses& rows = matches.emplace_back();
        for (link_sums& link : without(each.sums, mean))
            rows.push_back(std::move(link.match));
        for (int axis = 0; axis < 2; ++axis)
            remove(offset_axes[axis], weighted_axes[axis], rows);
    }
}

list<gr_complex> variations::undoing(double doppler) const
{
    list<gr_complex> turns(times.size());
    for (int at = 0; at < count(); ++at)
        turns[at] = phasor(-two_pi * doppler * times[at]);
    return turns;
}

std::complex<double> variations::constant_part(const list<gr_complex>& turns) const
{
    std::complex<double> mean = 0;
    for (int at = 0; at < count(); ++at)
        mean += shares[at] * std::complex<double>(std::conj(turns[at]));
    return mean;
}

list<gr_complex> variations::by_port(const responses& rows, const responses& others) const
{
    list<gr_complex> sums(d_grid.n_ports);
    for (int link = 0; link < d_grid.n_links(); ++link)
        sums[d_grid.port_of(link)] += row_math().inner(rows[link], others[link]);
    return sums;
}

void variations::remove(const responses& measure, const responses& direction, responses& rows) const
{
    const list<gr_complex> along = by_port(measure, rows);
    for (int link = 0; link < d_grid.n_links(); ++link)
        row_math().add_scaled(direction[link], -along[d_grid.port_of(link)], rows[link]);
}

void variations::span_offsets(const responses& mean)
{
    offset_axes[0] = mean;
    for (const complex_row& row : mean)
        offset_axes[1].push_back(row_math().times(row, d_grid.places));
    for (int axis = 0; axis < 2; ++axis) {
        responses &rows = offset_axes[axis], &weighted = weighted_axes[axis];
        if (axis == 1)
            remove(weighted_axes[0], offset_axes[0], rows);
        for (int link = 0; link < d_grid.n_links(); ++link)
            weighted.push_back(row_math().weighted(rows[link], total.sums[link].weight));
        const list<gr_complex> energies = by_port(rows, weighted);
        for (int link = 0; link < d_grid.n_links(); ++link) {
            const float energy = energies[d_grid.port_of(link)].real();
            const float factor = energy > 0 ? 1 / std::sqrt(energy) : 0;
            rows[link] = row_math().turned(rows[link], factor, {});
            weighted[link] = row_math().turned(weighted[link], factor, {});
        }
    }
}

} // namespace gr::sparsechan::tracking
