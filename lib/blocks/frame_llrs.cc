// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/frame_llrs.h"
#include "grid/data_cells.h"

#include <algorithm>
#include <utility>

namespace gr::sparsechan {

bool frame_llrs::compute(const frame_format& format,
                         const frame_view& frame,
                         equalized_view equalized,
                         std::vector<float>& llrs)
{
    const std::size_t most_cells = static_cast<std::size_t>(frame.n_symbols) * format.fft_len();
    d_cells.resize(std::max(d_cells.size(), most_cells));
    d_precisions.resize(d_cells.size());
    llrs.clear();
    const std::size_t n_rows = std::max(frame.n_symbols - format.n_sync_words(), 0);
    bool is_whole = true;
    for (int port = 0; port < format.ports(); ++port) {
        const std::size_t first = port * n_rows * format.fft_len();
        is_whole &= add_port(format, frame,
                             { equalized.cells + first, equalized.precisions + first }, llrs);
    }
    return is_whole;
}

bool frame_llrs::add_port(const frame_format& format,
                          const frame_view& frame,
                          equalized_view equalized,
                          std::vector<float>& llrs)
{
    bool is_whole = true;
    const gr_complex* points = format.constellation().data();
    std::size_t n_points = format.constellation().size();
    auto change = frame.constellations.begin();
    auto row = frame.pilots.begin();
    for (int symbol = 0; symbol < frame.n_symbols; ++symbol) {
        if (change != frame.constellations.end() && change->symbol == symbol) {
            is_whole &= demap(points, n_points, llrs);
            points = change->points;
            n_points = (change++)->n_points;
        }
        const bool has_row = row != frame.pilots.end() && row->symbol == symbol;
        const gr_complex* tagged_pilots = has_row ? (row++)->cells : nullptr;
        if (symbol >= format.n_sync_words())
            gather(format, frame, symbol, tagged_pilots, equalized);
    }
    return demap(points, n_points, llrs) && is_whole;
}

void frame_llrs::gather(const frame_format& format,
                        const frame_view& frame,
                        int symbol,
                        const gr_complex* tagged_pilots,
                        equalized_view equalized)
{
    data_carriers carriers(format, frame, symbol);
    carriers.remove_pilots(tagged_pilots, d_carrier_room);
    const auto row = static_cast<std::size_t>(symbol - format.n_sync_words()) * format.fft_len();
    carriers.gather(equalized.precisions + row, d_precisions.data() + d_n_gathered);
    d_n_gathered =
        carriers.gather(equalized.cells + row, d_cells.data() + d_n_gathered) - d_cells.data();
}

//! Appends the bits of the cells gathered since the last call.
bool frame_llrs::demap(const gr_complex* points, std::size_t n_points, std::vector<float>& llrs)
{
    const std::size_t n_cells = std::exchange(d_n_gathered, 0);
    if (n_cells == 0 || !soft_demapper::has_bit_labels(n_points))
        return n_cells == 0;
    if (!std::equal(points, points + n_points, d_points.begin(), d_points.end())) {
        d_points.assign(points, points + n_points);
        d_demapper.emplace(d_points, d_order);
    }
    const std::size_t first = llrs.size();
    llrs.resize(first + n_cells * d_demapper->bits_per_cell());
    d_demapper->llrs(d_cells.data(), d_precisions.data(), n_cells, &llrs[first]);
    return true;
}

} // namespace gr::sparsechan
