// SPDX-License-Identifier: GPL-3.0-or-later
// The E-step: one pass over the cells, which reduces them to a few sums.
#pragma once

#include "estimator/port_clocks.h"
#include "kernels/link_math.h"

namespace gr::sparsechan {

//! The cells of one symbol, as the kernels take them.
kernels::symbol_cells
cells_of(const frame& given, const frame_fit& fit, int symbol, symbol_turn turn);

//! The whole response of each link in one symbol, with all but the first port's turn.
complex_row response_at(const frame& given, const frame_fit& fit, int symbol);

//! To a decision, the error of the response is more noise.
double decision_noise_var(const frame& given, const frame_fit& fit);

//! What deciding on data takes: rows for one link, or a prior for several.
class decider
{
public:
    decider() = default;
    //! Data that arrive with less than \p least_power are left out.
    decider(const alphabet& points, const kernels::assumed_channel& channel, float least_power);

    //! Null if it is for known cells alone.
    const kernels::point_set* points() const
    {
        return d_rows.points != nullptr ? d_rows.points : d_streams.points;
    }
    //! The E-step for one symbol. \p sent and \p ports may be null.
    kernels::symbol_sums expect(const kernels::symbol_cells& symbol,
                                const kernels::assumed_channel& channel,
                                kernels::carrier_sums& sums,
                                kernels::sent_cells* sent,
                                port_follower* ports) const;

private:
    kernels::decision_rows d_rows;
    kernels::stream_prior d_streams;
};

//! Takes the symbols in order, in segments.
class expectation
{
public:
    //! With a \p filter each turn is predicted from the symbols before, and not taken from \p fit.
    expectation(const frame& given,
                const frame_fit& fit,
                std::optional<clock_filter> filter,
                std::optional<port_follower> ports = std::nullopt);

    /*!
     * Takes the next symbols to have passed \p response, which must outlive them. Where its mean
     * square error could turn the points onto each other, all decisions on a carrier would be
     * wrong alike, and are left out.
     */
    void assume(const complex_row& response, double noise_var, double response_error = 0);
    //! The same for a \p response so near the last that its data tell as much.
    void follow(const complex_row& response);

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
    std::optional<port_follower> d_ports;
    std::optional<symbol_turn> d_filtered;
    complex_row d_whole_response;
    const complex_row* d_response = nullptr;
    float d_noise_var = 0;
    //! That of the symbols for which the decider was made.
    double d_decider_weight = 1;
    double d_response_error = 0;
    decider d_decider;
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
