// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/data_cells.h"

#include <gnuradio/sparsechan/waveform.h>

#include <algorithm>

namespace gr::sparsechan {

void received_frame::equalize(frame_estimator& estimator, const frame_format& format)
{
    const std::size_t n_rows = std::max(0, view.n_symbols - format.n_sync_words());
    cells.resize(format.ports() * n_rows * format.fft_len());
    precisions.resize(cells.size());
    estimator.compute(view, estimate, { cells.data(), precisions.data() });
}

void received_frame::gather(const frame_format& format,
                            int first_row,
                            std::vector<gr_complex>& data_cells,
                            std::vector<float>* data_precisions,
                            int port) const
{
    const auto gather_from = [&](const auto& rows, auto& out) {
        out.resize(rows.size() / format.ports());
        const int n_rows = static_cast<int>(out.size() / format.fft_len());
        const auto* of_port = rows.data() + port * out.size();
        auto* next = out.data();
        for (int row = first_row; row < n_rows; ++row)
            next = data_carriers(format, view, format.n_sync_words() + row)
                       .gather(of_port + static_cast<std::size_t>(row) * format.fft_len(), next);
        out.resize(next - out.data());
    };
    gather_from(cells, data_cells);
    if (data_precisions)
        gather_from(precisions, *data_precisions);
}

} // namespace gr::sparsechan
