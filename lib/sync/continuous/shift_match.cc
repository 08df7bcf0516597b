// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/shift_match.h"

#include "kernels/fft_plans.h"
#include "kernels/median.h"

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! The median distance between the known ones of these cells.
int usual_spacing(const gr_complex* cells, int count)
{
    std::vector<int> spacings;
    for (int bin = 0, last = -1; bin < count; ++bin) {
        if (cells[bin] == gr_complex(0))
            continue;
        if (last >= 0)
            spacings.push_back(bin - last);
        last = bin;
    }
    return spacings.empty() ? 1 : median_of(std::move(spacings));
}

//! The transform of cells[k + lag] conj(cells[k]), for \p count cells about the middle of \p size.
complex_row
product_spectrum(const gr_complex* cells, int count, int lag, int size, fft_plans& plans)
{
    const int n_products = count - lag;
    const complex_row products =
        row_math().conj_times(row_math().read(cells, { count, 0, n_products }, 1),
                              row_math().read(cells, { count, lag, n_products }, 1));
    return transform(plans.forward(size), products, { size, -(count / 2), n_products },
                     { size, 0, size });
}

} // namespace

std::vector<float> match_shifts(const sounded_cells& received, symbol_cutter& cutter)
{
    const int size = received.shape.fft_len, n_bins = received.shape.n_bins;
    std::vector<float> matches(size);
    if (received.held.empty())
        return matches;
    // Two paths may cancel each other's turns at one lag, but not also at twice that.
    const int spacing = usual_spacing(received.held.front()->front().cells, n_bins);
    for (int lag = spacing; lag <= 2 * spacing && lag < n_bins; lag += spacing) {
        const gr_complex* row = received.cells.data();
        std::vector<gr_complex> cells(size);
        for (int antenna = 0; antenna < received.n_antennas; ++antenna) {
            complex_row sum = complex_row::zeros(size);
            for (const sounding* group : received.held) {
                for (const known_symbol& symbol : *group) {
                    // Phases alone: neither a tone nor a loud antenna then outvotes the rest.
                    std::transform(row, row + size, cells.begin(), [](gr_complex cell) {
                        return cell / (std::abs(cell.real()) + std::abs(cell.imag()) + 1e-30f);
                    });
                    row += size;
                    sum = row_math().plus(
                        sum,
                        row_math().conj_times(
                            product_spectrum(symbol.cells, n_bins, lag, size, cutter.plans()),
                            product_spectrum(cells.data(), size, lag, size, cutter.plans())),
                        1);
                }
            }
            const real_row powers = row_math().powers(
                transform(cutter.plans().inverse(size), sum, { size, 0, size }, { size, 0, size },
                          1 / square(static_cast<float>(size))));
            for (int shift = 0; shift < size; ++shift)
                matches[shift] += powers[shift];
        }
    }
    return matches;
}

} // namespace gr::sparsechan
