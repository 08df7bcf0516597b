// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/empty_carriers.h"

#include "estimator/symptoms.h"

namespace gr::sparsechan {
namespace {

//! A symbol needs this many cells to tell its own noise.
constexpr double least_own_cells = 8;

} // namespace

noise_weights final_weights(const frame& given, const frame_fit& fit)
{
    noise_weights weights = fit.weights;
    const auto is_unmeasured = [&](int symbol) {
        return given.cells[symbol].n_data > 0 && fit.sums.errors[symbol].count < least_own_cells;
    };
    error_sum measured, unmeasured;
    int n_unmeasured = 0;
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol)
        n_unmeasured += is_unmeasured(symbol);
    if (n_unmeasured == 0 || n_unmeasured == fit.model.n_symbols)
        return weights;
    list<error_sum> empties(fit.model.n_symbols);
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const band& carriers = given.carriers();
        const int count = carriers.fft_len - carriers.count;
        const complex_row empty =
            given.received.bins(symbol, carriers.first + carriers.count, count, fit.tuned.cfo);
        empties[symbol] = { row_math().inner(empty, empty).real(),
                            1.0 * given.shape().antennas * count };
        (is_unmeasured(symbol) ? unmeasured : measured) += empties[symbol];
    }
    if (em::evidence_of_excess(unmeasured, measured, harmless_excess) < em::one_in::thousand)
        return weights;
    weights.symbols.resize(fit.model.n_symbols, 1);
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol)
        if (is_unmeasured(symbol))
            weights.symbols[symbol] =
                std::min(weights.symbols[symbol],
                         static_cast<float>(fit.noise_var /
                                            std::max(fit.noise_var, empties[symbol].variance())));
    return weights;
}

} // namespace gr::sparsechan
