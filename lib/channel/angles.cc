// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/angles.h"

#include "grid/space.h"
#include "kernels/rows.h"

#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <numeric>

namespace gr::sparsechan {
namespace {

using complex = std::complex<double>;
//! Along the array's two axes, as the real and the imaginary part: a place in wavelengths, or the
//! cosines of a direction. On a line the second is zero.
using point = std::complex<double>;
template <class Value>
using per_antenna = std::array<Value, limits::max_antennas>;

constexpr double degrees = 180 / M_PI;
//! Steps of the search in a main lobe's half width. Between two, a lobe loses at most 15% an axis.
constexpr double steps_per_lobe = 4;
//! So a lobe that the search finds lower than this, against the highest, is truly lower.
constexpr double rival_height = 0.7;
constexpr std::size_t most_lobes = 64;
constexpr int most_newton_steps = 12;
//! Of a cosine of which nothing is known but that it lies from -1 to 1.
constexpr double prior_precision = 3;
//! In nats: it only decides between lobes that are equal, for the one nearer to broadside.
constexpr double broadside_bonus = 0.01;

double along(point one, point other) { return (one * std::conj(other)).real(); }

//! A symmetric matrix: M x = mean x + skew conj(x). Its eigenvalues are mean +- |skew|.
struct curvature {
    double mean = 0;
    complex skew;

    void add_outer(point arm, double weight)
    {
        mean += weight * std::norm(arm) / 2;
        skew += weight * arm * arm / 2.0;
    }
    double towards(point unit) const { return mean + along(skew, unit * unit); }
    point solve(point slope) const
    {
        return (mean * slope - skew * std::conj(slope)) / (mean * mean - std::norm(skew));
    }
};

//! How well a plane wave from one direction explains a path's gains.
struct lobe {
    point direction;
    //! The log-likelihood over that of no wave, and its derivatives.
    double height = 0;
    point slope;
    curvature bend;
    //! Chi-squared of the phases that it leaves. Levels may differ for reasons of the antennas'
    //! own.
    double misfit = 0;

    double rank() const { return height - broadside_bonus * std::norm(direction); }
};

//! The antennas in their own line or plane, and a grid of directions that misses no lobe.
struct geometry {
    explicit geometry(const antenna_array& antennas);
    point at(int column, int row) const
    {
        return { step * (column - reach), n_rows > 1 ? step * (row - reach) : 0 };
    }
    //! The angle and the elevation, in degrees.
    std::array<double, 2> bearing(point direction) const;

    const std::vector<vector3>& axes;
    int size;
    per_antenna<point> places;
    int reach, n_columns, n_rows;
    double step;
    //! What undoes each antenna's turn, for each column and then for each row.
    std::vector<complex> turns;
};

geometry::geometry(const antenna_array& antennas) : axes(antennas.axes()), size(antennas.size())
{
    const bool is_plane = axes.size() == 2;
    double span = 1;
    for (int antenna = 0; antenna < size; ++antenna) {
        const vector3 place = plus(antennas.positions()[antenna], antennas.positions()[0], -1);
        places[antenna] = { dot(place, axes[0]), is_plane ? dot(place, axes[1]) : 0 };
        for (int other = 0; other < antenna; ++other)
            span = std::max(span, std::sqrt(std::norm(places[antenna] - places[other])));
    }
    reach = static_cast<int>(std::ceil(steps_per_lobe * span));
    step = 1.0 / reach;
    n_columns = 2 * reach + 1;
    n_rows = is_plane ? n_columns : 1;
    turns.resize(static_cast<std::size_t>(n_columns + n_rows) * size);
    for (int antenna = 0; antenna < size; ++antenna) {
        const auto fill = [&](int first, int count, double place) {
            const complex factor = std::polar(1.0, -two_pi * place * step);
            complex turn = std::polar(1.0, count > 1 ? two_pi * place : 0);
            for (int index = first; index < first + count; ++index, turn *= factor)
                turns[index * size + antenna] = turn;
        };
        fill(0, n_columns, places[antenna].real());
        fill(n_columns, n_rows, places[antenna].imag());
    }
}

point within_sight(point direction)
{
    return std::norm(direction) > 1 ? direction / std::abs(direction) : direction;
}

std::array<double, 2> geometry::bearing(point direction) const
{
    direction = within_sight(direction);
    if (axes.size() == 1)
        return { degrees * std::asin(std::clamp(direction.real(), -1.0, 1.0)), 0 };
    vector3 unit = plus({}, facing(cross(axes[0], axes[1]), { 1, 2, 0 }),
                        std::sqrt(std::max(0.0, 1 - std::norm(direction))));
    unit = plus(plus(unit, axes[0], direction.real()), axes[1], direction.imag());
    return { degrees * std::atan2(unit[0], unit[1]),
             degrees * std::asin(std::clamp(unit[2], -1.0, 1.0)) };
}

//! One path's gains at the antennas, and the directions that they may have come from.
class wavefront
{
public:
    wavefront(const geometry& array, int n_ports) : d_array(array), d_ports(n_ports) {}

    //! A \p precision of 0 leaves the gain out.
    void set(int antenna, int port, complex gain, double precision)
    {
        d_ports[port].precisions[antenna] = precision;
        d_ports[port].weighted[antenna] = precision * gain;
    }
    //! The likeliest comes first.
    const std::vector<lobe>& lobes();
    //! How many times the gains' errors exceed their stated variance, if they surely do.
    double excess(const lobe& best) const;

private:
    struct port_gains {
        per_antenna<double> precisions;
        per_antenna<complex> weighted;
        double total;
    };

    void scan();
    lobe fit(point direction) const;
    lobe climb(point direction) const;

    const geometry& d_array;
    std::vector<port_gains> d_ports;
    std::vector<double> d_heights;
    std::vector<lobe> d_lobes;
};

void wavefront::scan()
{
    const int size = d_array.size;
    d_heights.assign(static_cast<std::size_t>(d_array.n_rows) * d_array.n_columns, 0);
    for (port_gains& port : d_ports) {
        port.total = std::accumulate(port.precisions.begin(), port.precisions.begin() + size, 0.0);
        for (int row = 0; row < d_array.n_rows && port.total > 0; ++row) {
            per_antenna<complex> turned;
            for (int antenna = 0; antenna < size; ++antenna)
                turned[antenna] = port.weighted[antenna] *
                                  d_array.turns[(d_array.n_columns + row) * size + antenna];
            for (int column = 0; column < d_array.n_columns; ++column)
                if (std::norm(d_array.at(column, row)) < 1 + 2 * d_array.step)
                    d_heights[row * d_array.n_columns + column] +=
                        std::norm(std::inner_product(
                            turned.begin(), turned.begin() + size,
                            &d_array.turns[static_cast<std::size_t>(column) * size], complex{})) /
                        port.total;
        }
    }
}

lobe wavefront::fit(point direction) const
{
    const int size = d_array.size;
    per_antenna<complex> turns, parts;
    for (int antenna = 0; antenna < size; ++antenna)
        turns[antenna] = std::polar(1.0, -two_pi * along(d_array.places[antenna], direction));
    lobe found{ direction, 0, 0, { prior_precision, 0 }, 0 };
    for (const port_gains& port : d_ports) {
        std::transform(turns.begin(), turns.begin() + size, port.weighted.begin(), parts.begin(),
                       std::multiplies<>());
        const complex sum = std::accumulate(parts.begin(), parts.begin() + size, complex{});
        if (std::norm(sum) == 0)
            continue;
        const complex gain = sum / port.total;
        found.height += std::norm(sum) / port.total;
        // The wave's own phase is free, so only places about the antennas' middle count.
        point middle;
        double pull = 0;
        for (int antenna = 0; antenna < size; ++antenna) {
            parts[antenna] *= std::conj(gain);
            pull += std::max(parts[antenna].real(), 0.0);
            middle += std::max(parts[antenna].real(), 0.0) * d_array.places[antenna];
        }
        for (int antenna = 0; antenna < size; ++antenna) {
            const point arm = two_pi * (d_array.places[antenna] - middle / pull);
            const double across = parts[antenna].imag();
            found.slope += 2 * across * arm;
            found.bend.add_outer(arm, 2 * std::max(parts[antenna].real(), 0.0));
            if (port.precisions[antenna] > 0)
                found.misfit += 2 * across * across / (std::norm(gain) * port.precisions[antenna]);
        }
    }
    return found;
}

//! Newton's method, which goes along the edge of the visible directions once it has met it.
lobe wavefront::climb(point direction) const
{
    lobe found = fit(within_sight(direction));
    for (int round = 0; round < most_newton_steps; ++round) {
        point step = found.bend.solve(found.slope);
        if (std::norm(found.direction) > 1 - 1e-9 && along(step, found.direction) > 0) {
            const point edge = found.direction * point(0, 1);
            step = edge * (along(found.slope, edge) / found.bend.towards(edge));
        }
        if (along(step, found.slope) < broadside_bonus / 100)
            break;
        step *= std::min(1.0, d_array.step / std::sqrt(std::norm(step)));
        found = fit(within_sight(found.direction + step));
    }
    return found;
}

const std::vector<lobe>& wavefront::lobes()
{
    scan();
    const int n_columns = d_array.n_columns, n_rows = d_array.n_rows;
    const double top = *std::max_element(d_heights.begin(), d_heights.end());
    // Of a weak path, a much lower lobe is still within a few nats.
    constexpr double few_nats = 10;
    const double least = std::min(rival_height * top, top - few_nats);
    d_lobes.clear();
    for (int row = 0; row < n_rows; ++row) {
        for (int column = 0; column < n_columns; ++column) {
            const double height = d_heights[row * n_columns + column];
            bool is_peak = height > 0 && height >= least;
            for (int near = std::max(row - 1, 0); is_peak && near <= std::min(row + 1, n_rows - 1);
                 ++near)
                for (int beside = std::max(column - 1, 0);
                     beside <= std::min(column + 1, n_columns - 1); ++beside)
                    is_peak &= d_heights[near * n_columns + beside] <= height;
            if (is_peak)
                d_lobes.push_back({ d_array.at(column, row), height, 0, {}, 0 });
        }
    }
    const auto sort = [&] {
        std::sort(d_lobes.begin(), d_lobes.end(),
                  [](const lobe& one, const lobe& other) { return one.rank() > other.rank(); });
    };
    sort();
    d_lobes.resize(std::clamp<std::size_t>(d_lobes.size(), 1, most_lobes));
    for (lobe& each : d_lobes)
        each = climb(each.direction);
    sort();
    return d_lobes;
}

double wavefront::excess(const lobe& best) const
{
    double freedom = -static_cast<double>(d_array.axes.size());
    for (const port_gains& port : d_ports)
        freedom += static_cast<double>(std::count_if(port.precisions.begin(),
                                                     port.precisions.begin() + d_array.size,
                                                     [](double each) { return each > 0; })) -
                   1;
    // Laurent and Massart's bound, which chance exceeds less than once in e^nats.
    constexpr double nats = 3;
    const bool is_sure =
        freedom > 0 && best.misfit > freedom + 2 * std::sqrt(freedom * nats) + 2 * nats;
    return is_sure ? best.misfit / freedom : 1;
}

//! The rms distance of the angle and of the elevation from the first lobe's, over all lobes.
std::array<double, 2> spread(const geometry& array, const std::vector<lobe>& lobes, double excess)
{
    const auto centre = array.bearing(lobes.front().direction);
    std::array<double, 2> sums = {};
    double total = 0;
    for (const lobe& each : lobes) {
        const double weight = std::exp((each.height - lobes.front().height) / excess);
        if (weight < 1e-9)
            break;
        total += weight;
        const auto own = array.bearing(each.direction);
        const auto squared = [](double angle) { return std::norm(std::remainder(angle, 360)); };
        for (const int which : { 0, 1 })
            sums[which] += weight * squared(own[which] - centre[which]);
        // Degrees are far from linear in a cosine near 1, so each principal axis is walked.
        point axis = array.axes.size() == 1 ? 1 : std::polar(1.0, std::arg(each.bend.skew) / 2);
        for (std::size_t count = 0; count < array.axes.size(); ++count, axis *= point(0, 1)) {
            const double precision = std::max(prior_precision, each.bend.towards(axis) / excess);
            const auto above = array.bearing(each.direction + axis / std::sqrt(precision));
            const auto below = array.bearing(each.direction - axis / std::sqrt(precision));
            for (const int which : { 0, 1 })
                sums[which] += weight * std::max(squared(above[which] - own[which]),
                                                 squared(below[which] - own[which]));
        }
    }
    return { std::sqrt(sums[0] / total), std::sqrt(sums[1] / total) };
}

} // namespace

void find_angles(const antenna_array& antennas,
                 const float* gain_variances,
                 channel_estimate& estimate)
{
    const std::size_t n_paths = estimate.delays.size(), n_axes = antennas.axes().size();
    for (auto* angles : { &estimate.angles, &estimate.angle_std })
        angles->resize(n_axes > 0 ? n_paths : 0);
    for (auto* elevations : { &estimate.elevations, &estimate.elevation_std })
        elevations->resize(n_axes > 1 ? n_paths : 0);
    if (estimate.angles.empty())
        return;

    // A float's rounding is the least that a gain can be wrong by.
    constexpr double rounding = 1e-13;
    const geometry array(antennas);
    wavefront wave(array, estimate.n_ports);
    for (std::size_t path = 0; path < n_paths; ++path) {
        for (int antenna = 0; antenna < array.size; ++antenna) {
            const complex own = antennas.gains().empty() ? 1 : antennas.gains()[antenna];
            for (int port = 0; port < estimate.n_ports; ++port) {
                const std::size_t at = (antenna * estimate.n_ports + port) * n_paths + path;
                const complex gain = estimate.gains[at];
                const double variance = estimate.antenna_used[antenna]
                                            ? gain_variances[at] + rounding * std::norm(gain)
                                            : 0;
                wave.set(antenna, port, gain / own, variance > 0 ? std::norm(own) / variance : 0);
            }
        }
        const std::vector<lobe>& lobes = wave.lobes();
        const auto bearing = array.bearing(lobes.front().direction);
        const auto deviation = spread(array, lobes, wave.excess(lobes.front()));
        estimate.angles[path] = static_cast<float>(bearing[0]);
        estimate.angle_std[path] = static_cast<float>(deviation[0]);
        if (n_axes > 1) {
            estimate.elevations[path] = static_cast<float>(bearing[1]);
            estimate.elevation_std[path] = static_cast<float>(deviation[1]);
        }
    }
}

} // namespace gr::sparsechan
