// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/soft_bits.h"

#include "em/require.h"

#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! Cells demapped at a time: their LLRs stay in the first-level cache.
constexpr std::size_t chunk_cells = 256;

//! The label bits that can move a point along \p axis, by more than rounding does.
unsigned bits_that_move(const std::vector<gr_complex>& points, gr_complex axis)
{
    float peak_power = 0;
    for (gr_complex point : points)
        peak_power = std::max(peak_power, std::norm(point));
    const float rounding = 1e-6f * std::sqrt(peak_power);

    unsigned mask = 0;
    for (unsigned bit = 1; bit < points.size(); bit *= 2)
        for (unsigned label = 0; label < points.size() && !(mask & bit); ++label)
            if (std::abs(((points[label] - points[label ^ bit]) / axis).real()) > rounding)
                mask |= bit;
    return mask;
}

} // namespace

bool soft_demapper::has_bit_labels(std::size_t n_points)
{
    static_assert(limits::max_constellation_points <= 1 << kernels::max_label_bits);
    return n_points >= 2 && n_points <= limits::max_constellation_points &&
           (n_points & (n_points - 1)) == 0;
}

soft_demapper::soft_demapper(const std::vector<gr_complex>& points, bit_order order)
{
    require(has_bit_labels(points.size()), "constellation", "needs 2, 4, 8, ... or ",
            limits::max_constellation_points, " points to carry bits, not ", points.size());
    while (std::size_t{ 1 } << d_bits_per_cell < points.size())
        ++d_bits_per_cell;

    const auto add_group = [&](unsigned mask, float real_share, float imag_share) {
        kernels::bit_group group;
        for (int bit = 0; bit < d_bits_per_cell; ++bit)
            if (mask >> bit & 1)
                group.planes.push_back(order == bit_order::lsb_first ? bit
                                                                     : d_bits_per_cell - 1 - bit);
        for (unsigned label = 0; label < points.size(); ++label)
            if ((label & ~mask) == 0)
                group.points.emplace_back(real_share * points[label].real(),
                                          imag_share * points[label].imag());
        if (mask != 0)
            d_groups.push_back(std::move(group));
    };
    const unsigned all_bits = points.size() - 1;
    const unsigned imag_bits = bits_that_move(points, { 0, 1 });
    if (imag_bits & bits_that_move(points, 1)) {
        add_group(all_bits, 1, 1);
    } else {
        add_group(all_bits & ~imag_bits, 1, 0);
        add_group(imag_bits, 0, 1);
    }
    d_scratch.resize(points.size() * kernels::max_bit_lanes);
    d_planes.resize(chunk_cells * d_bits_per_cell);
}

void soft_demapper::llr_planes(const gr_complex* cells,
                               const float* precisions,
                               std::size_t n_cells,
                               float* out)
{
    for (const auto& group : d_groups)
        kernels::max_log_llrs(group, cells, precisions, n_cells, d_scratch.data(), out);
}

void soft_demapper::llrs(const gr_complex* cells,
                         const float* precisions,
                         std::size_t n_cells,
                         float* out)
{
    const std::size_t n_bits = d_bits_per_cell;
    for (std::size_t first = 0; first < n_cells; first += chunk_cells) {
        const std::size_t count = std::min(chunk_cells, n_cells - first);
        llr_planes(cells + first, precisions + first, count, d_planes.data());
        for (std::size_t place = 0; place < n_bits; ++place)
            for (std::size_t cell = 0; cell < count; ++cell)
                out[(first + cell) * n_bits + place] = d_planes[place * count + cell];
    }
}

} // namespace gr::sparsechan
