// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/segments.h"

namespace gr::sparsechan {
namespace {

//! A bit for each port whose response the symbol measures.
unsigned ports_in(const cell_map& cells, const frame_model& model, int symbol)
{
    const bool has_points = model.points_at(cells, symbol) != nullptr;
    unsigned ports = 0;
    for (int port = 0; port < cells.n_ports() && (has_points || cells[symbol].n_known() > 0);
         ++port) {
        const part known(cells[symbol].known, port, cells.carriers().width());
        if (has_points || cells.n_ports() == 1 || row_math().inner(*known, *known).real() > 0)
            ports |= 1u << port;
    }
    return ports;
}

} // namespace

list<int> segment_ends(const cell_map& cells, const frame_model& model, int length)
{
    // In FFT lengths, from one symbol that measures the response to the next.
    constexpr double longest_pause = 16;
    const unsigned all_ports = (1u << cells.n_ports()) - 1;
    list<int> ends;
    unsigned seen = 0;
    for (int symbol = 0, first = 0, last = 0; symbol < model.n_symbols; ++symbol) {
        const unsigned own = ports_in(cells, model, symbol);
        const bool has_paused = own != 0 && cells.time(symbol) - cells.time(last) > longest_pause;
        if (seen != 0 && (has_paused || (symbol - first >= length && seen == all_ports))) {
            if (seen != all_ports && !ends.empty())
                ends.pop_back();
            ends.push_back(first = symbol);
            seen = 0;
        }
        seen |= own;
        last = own != 0 ? symbol : last;
    }
    if (seen != all_ports && !ends.empty())
        ends.pop_back();
    ends.push_back(model.n_symbols);
    return ends;
}

int steady_symbols(const frame& given, const frame_fit& head, const frame_fit& still)
{
    // In radians: how far a path may turn from one segment to the next; and as a share of the
    // angle that would take a point to its neighbour's border.
    constexpr double most_angle = 0.08, share_of_margin = 0.15;
    // Segments that differ by more of their energy say only that the motion is fast.
    constexpr double most_disagreement = 0.1;
    // A curve through fewer knots would miss the motion's bend.
    constexpr int least_segments = 3;
    const int n_symbols = still.model.n_symbols;
    const double disagreement = still.sums.disagreement.energy /
                                (head.seen.power() * row_math().total(still.sums.carriers.weight));
    if (!(disagreement > 0 && disagreement < most_disagreement))
        return 1;
    const alphabet* points = still.model.points_at(given.cells, n_symbols - 1);
    const double allowed = points != nullptr
                               ? std::min(most_angle, share_of_margin * std::sqrt(points->margin))
                               : most_angle;
    // The middles of two halves lie a quarter of the frame from its own.
    const double angle_a_symbol = 4 * std::sqrt(disagreement) / n_symbols;
    const int longest = n_symbols / least_segments;
    return static_cast<int>(std::max(1.0, std::min<double>(allowed / angle_a_symbol, longest)));
}

} // namespace gr::sparsechan
