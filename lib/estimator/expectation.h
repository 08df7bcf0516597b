// SPDX-License-Identifier: GPL-3.0-or-later
// The E-step: one pass over the cells, which reduces them to a few sums.
#pragma once

#include "estimator/frame_fit.h"

namespace gr::sparsechan {

//! The cells of one symbol, as the kernels take them.
kernels::symbol_cells
cells_of(const frame& given, const frame_fit& fit, int symbol, symbol_turn turn);

//! To a decision, the error of the response is more noise.
double decision_noise_var(const frame& given, const frame_fit& fit);

//! Takes the symbols in order, in segments.
class expectation
{
public:
    //! With a \p filter each turn is predicted from the symbols before, and not taken from \p fit.
    expectation(const frame& given, const frame_fit& fit, std::optional<clock_filter> filter);

    /*!
     * Takes the next symbols to have passed \p response, which must outlive them. Where its mean
     * square error could turn the points onto each other, all decisions on a carrier would be
     * wrong alike, and are left out.
     */
    void assume(const complex_row& response, double noise_var, double response_error = 0);
    void add(int symbol);
    //! What the filter has added to the last symbol's turn, on seeing it.
    symbol_turn last_correction() const;
    //! The gradient and the weight of the symbols since the last call.
    carrier_statistics close_segment();
    frame_sums finish() &&;

private:
    kernels::assumed_channel channel() const;

    const frame& d_frame;
    const frame_fit& d_fit;
    std::optional<clock_filter> d_filter;
    std::optional<symbol_turn> d_filtered;
    const complex_row* d_response = nullptr;
    float d_noise_var = 0;
    double d_response_error = 0;
    kernels::decision_rows d_decisions;
    //! The sums of the open segment; its errors and counts are those of the whole frame.
    kernels::carrier_sums d_open;
    frame_sums d_sums;
    double d_known_weight = 0, d_data_energy = 0;
};

//! The E-step with one response for all symbols.
frame_sums
expect_still(const frame& given, const frame_fit& fit, const complex_row& response, bool is_causal);

//! The filter for a first pass under this fit's model. A \p slope_walk of zero holds the sfo.
clock_filter filter_for(const frame& given,
                        const frame_fit& fit,
                        std::optional<double> slope_walk = std::nullopt);

//! What the channel's M-step takes, from sums that were taken at \p response.
carrier_statistics gather(const frame& given,
                          const frame_fit& fit,
                          const frame_sums& sums,
                          const complex_row& response);

//! What a symbol's cells are, with its turn undone, and what was sent in them.
struct decided_symbol {
    complex_row received;
    kernels::sent_cells sent;
    //! received - response * sent, where the cell tells anything.
    complex_row error;
};
decided_symbol decide(const frame& given, const frame_fit& fit, int symbol);

} // namespace gr::sparsechan
