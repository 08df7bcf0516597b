// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/space_time_code.h"

#include <algorithm>
#include <limits>

namespace gr::sparsechan::wifi {

void space_time_code::encode(int n_symbols, gr_complex* cells) const
{
    const int n_coded = n_ports - n_streams;
    for (int symbol = 0; symbol < n_symbols; symbol += 2, cells += 2 * n_ports * row_len) {
        gr_complex* const next = cells + n_ports * row_len;
        for (int stream = n_streams; stream-- > 0;) {
            const std::size_t from = stream * row_len;
            const std::size_t to = from + std::min(stream, n_coded) * row_len;
            for (std::size_t bin = 0; bin < row_len; ++bin) {
                const gr_complex a = cells[to + bin] = cells[from + bin];
                const gr_complex b = next[to + bin] = next[from + bin];
                if (stream < n_coded) {
                    cells[to + row_len + bin] = -std::conj(b);
                    next[to + row_len + bin] = std::conj(a);
                }
            }
        }
    }
}

void space_time_code::combine(std::vector<gr_complex>& cells, std::vector<float>& precisions) const
{
    const int n_coded = n_ports - n_streams;
    const std::size_t per_port = cells.size() / n_ports;
    for (int stream = 0; stream < n_streams; ++stream) {
        const std::size_t own = (stream + std::min(stream, n_coded)) * per_port;
        for (std::size_t row = 0; row < per_port; row += row_len) {
            const bool is_first = row / row_len % 2 == 0;
            const std::size_t other_row = is_first ? row + row_len : row - row_len;
            const bool has_copy = stream < n_coded && other_row < per_port;
            const std::size_t copy = has_copy ? own + per_port + other_row : own + row;
            const float sign = !has_copy ? 0.0f : is_first ? 1.0f : -1.0f;
            for (std::size_t bin = 0; bin < row_len; ++bin) {
                const float weight = precisions[own + row + bin];
                const float of_copy = sign * precisions[copy + bin];
                const float total = weight + std::abs(of_copy);
                cells[stream * per_port + row + bin] =
                    (weight * cells[own + row + bin] + of_copy * std::conj(cells[copy + bin])) /
                    (total + std::numeric_limits<float>::min());
                precisions[stream * per_port + row + bin] = total;
            }
        }
    }
    cells.resize(n_streams * per_port);
    precisions.resize(cells.size());
}

} // namespace gr::sparsechan::wifi
