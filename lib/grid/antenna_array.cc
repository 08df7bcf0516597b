// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"
#include "grid/space.h"

#include <gnuradio/sparsechan/antenna_array.h>
#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

using position = antenna_array::position;

//! In wavelengths. An antenna this far off a line or a plane turns a gain by a third of a degree.
constexpr double negligible_distance = 1e-3;

int checked_count(int count)
{
    require(count >= 1 && count <= limits::max_antennas, "antennas", "must be from 1 to ",
            limits::max_antennas, ", not ", count);
    return count;
}

//! Gram-Schmidt, each time on the antenna that the axes so far explain least.
std::vector<position> spanning_axes(std::vector<position> rest)
{
    const position origin = rest.front();
    for (position& place : rest)
        place = plus(place, origin, -1);
    std::vector<position> axes;
    while (true) {
        const position farthest = *std::max_element(
            rest.begin(), rest.end(), [](auto& a, auto& b) { return dot(a, a) < dot(b, b); });
        const double distance = std::sqrt(dot(farthest, farthest));
        if (distance <= negligible_distance)
            return axes;
        require(distance <= limits::max_aperture, "positions", "must lie within ",
                limits::max_aperture, " wavelengths of the first, not ", distance);
        axes.push_back(facing(plus({}, farthest, 1 / distance), { 0, 1, 2 }));
        for (position& place : rest)
            place = plus(place, axes.back(), -dot(place, axes.back()));
    }
}

} // namespace

antenna_array::antenna_array(int count) : d_size(checked_count(count)) {}

antenna_array::antenna_array(std::vector<position> positions, std::vector<gr_complex> gains)
    : d_size(checked_count(static_cast<int>(positions.size()))), d_positions(std::move(positions)),
      d_gains(std::move(gains))
{
    for (const position& place : d_positions)
        require(std::isfinite(dot(place, place)), "positions", "has a value that is not finite");
    d_axes = spanning_axes(d_positions);
    require(d_size == 1 || !d_axes.empty(), "positions", "are all the same");
    require(d_axes.size() <= 2, "positions", "must lie in one line or one plane");
    require(d_gains.empty() || d_gains.size() == d_positions.size(), "gains", "has ",
            d_gains.size(), " values for ", d_size, " antennas");
    for (const gr_complex gain : d_gains)
        require(std::norm(gain) >= limits::min_cell_power &&
                    std::norm(gain) <= limits::max_cell_power,
                "gains", "must have magnitudes from 1e-6 to 1e6");
}

antenna_array antenna_array::line(const std::vector<double>& places, std::vector<gr_complex> gains)
{
    std::vector<position> positions(places.size());
    std::transform(places.begin(), places.end(), positions.begin(), [](double x) {
        return position{ x, 0, 0 };
    });
    return antenna_array(std::move(positions), std::move(gains));
}

bool antenna_array::operator==(const antenna_array& other) const
{
    return d_size == other.d_size && d_positions == other.d_positions && d_gains == other.d_gains;
}

} // namespace gr::sparsechan
