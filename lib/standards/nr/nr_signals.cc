// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_signals.h"

#include "kernels/pool.h"

#include <algorithm>
#include <cmath>

namespace gr::sparsechan::nr {
namespace {

//! Where in a body the DM-RS lies, or else the broadcast channel.
std::vector<int> places_of(int cell_id, bool wants_dmrs)
{
    // Beside the secondary signal, the channel has so many carriers at each edge.
    constexpr int edge = 48, dmrs_spacing = 4;
    std::vector<int> places;
    for (int row = 0; row < body_symbols; ++row) {
        for (int index = 0; index < block_carriers; ++index) {
            const bool is_used = row != sync_row || index < edge || index >= block_carriers - edge;
            if (is_used && (index % dmrs_spacing == cell_id % dmrs_spacing) == wants_dmrs)
                places.push_back(row * n_bins + (n_bins - block_carriers) / 2 + index);
        }
    }
    return places;
}

} // namespace

const sync_signs& primary_sync(int sector)
{
    static const auto all = [] {
        const std::vector<float> x = cellular::m_sequence(7, 0b10001, 0b1110110);
        std::array<sync_signs, n_sectors> made;
        for (std::ptrdiff_t own = 0; own < n_sectors; ++own)
            std::rotate_copy(x.begin(), x.begin() + 43 * own, x.end(), made[own].begin());
        return made;
    }();
    return all[sector];
}

sync_signs secondary_sync(int cell_id)
{
    static const auto first = cellular::m_sequence(7, 0b10001, 1),
                      second = cellular::m_sequence(7, 0b00011, 1);
    const int group = cell_id / n_sectors, sector = cell_id % n_sectors;
    const int first_shift = 15 * (group / 112) + 5 * sector, second_shift = group % 112;
    sync_signs signs;
    for (int n = 0; n < n_sync_carriers; ++n)
        signs[n] = first[(n + first_shift) % n_sync_carriers] *
                   second[(n + second_shift) % n_sync_carriers];
    return signs;
}

body_cells known_cells(int cell_id, std::optional<int> dmrs_index)
{
    body_cells cells(std::size_t{ body_symbols } * n_bins);
    const sync_signs signs = secondary_sync(cell_id);
    std::copy(signs.begin(), signs.end(), &cells[sync_row * n_bins + first_sync_bin]);
    if (!dmrs_index)
        return cells;
    const std::vector<int> places = places_of(cell_id, /*wants_dmrs=*/true);
    const int seed =
        ((*dmrs_index + 1) * (cell_id / 4 + 1) << 11) + ((*dmrs_index + 1) << 6) + cell_id % 4;
    const auto points = cellular::qpsk_points(cellular::gold_signs(seed, 2 * size_of(places)));
    for (std::size_t at = 0; at < places.size(); ++at)
        cells[places[at]] = points[at];
    return cells;
}

std::vector<int> broadcast_places(int cell_id) { return places_of(cell_id, /*wants_dmrs=*/false); }

// TS 38.104, table 5.4.3.1-1. The upper range ends above all bands that have these spacings.
std::vector<double> raster_near(double frequency, double reach)
{
    constexpr double border = 3e9, lower_step = 1.2e6, upper_step = 1.44e6;
    std::vector<double> points;
    const auto add_comb = [&](double origin, double step, bool is_upper) {
        for (auto n = std::llround((frequency - reach - origin) / step);; ++n) {
            const double point = origin + static_cast<double>(n) * step;
            if (point > frequency + reach)
                return;
            if (point >= frequency - reach && (point >= border) == is_upper)
                points.push_back(point);
        }
    };
    for (const double origin : { 50e3, 150e3, 250e3 })
        add_comb(origin, lower_step, /*is_upper=*/false);
    add_comb(border, upper_step, /*is_upper=*/true);
    std::sort(points.begin(), points.end(), [&](double a, double b) {
        return std::abs(a - frequency) < std::abs(b - frequency);
    });
    return points;
}

} // namespace gr::sparsechan::nr
