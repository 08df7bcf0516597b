// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/cell_math.h"
#include "kernels/dispatch.h"

namespace gr::sparsechan::kernels {

//! What the ports may have sent in a data cell.
struct stream_prior {
    stream_prior() = default;
    stream_prior(const point_set& set, int n_ports, float least_response_power);

    const point_set* points = nullptr;
    //! Data that arrive with less power are left out.
    float least_power = 0;
    /*!
     * Each choice of a point for every port, where they are few enough to weigh them all. It holds
     * the parts of each x[p], then each |x[p]|^2, then the parts of conj(x[p]) x[q] for p < q.
     */
    list<float> choices;
};

//! The linear filter that combines antennas and separates ports with the least error.
struct stream_filter {
    //! For each link. They are unbiased: each port comes out at the scale at which it was sent.
    complex_row taps;
    //! For each port, noise_var over the variance of its error, the other ports' part included.
    real_row precisions;
    //! Of the covariance of Gaussian data and noise, over that of the noise alone.
    real_row determinants;
};

//! The loops over cells that join several links.
struct link_kernels {
    /*!
     * The E-step for one symbol. \p port_phases are the ports' own turns, beyond the symbol's.
     * Without \p data only known cells count. \p sent and \p of_ports may be null.
     */
    symbol_sums (*expect)(const symbol_cells& symbol,
                          const phase_ramp* port_phases,
                          const stream_prior* data,
                          const assumed_channel& channel,
                          carrier_sums& sums,
                          sent_cells* sent,
                          symbol_sums* of_ports);
    //! Its taps are zero where no antenna has any weight.
    stream_filter (*make_filter)(const assumed_channel& channel, float data_power);
    //! Writes the first \p count values of one port, with the symbol's gain and phase undone.
    void (*equalize)(const symbol_cells& symbol,
                     const complex_row& taps,
                     link_shape shape,
                     int port,
                     int count,
                     std::complex<float>* out);
};

extern chosen_table chosen_link_kernels;
inline const link_kernels& link_math() { return chosen_link_kernels.as<link_kernels>(); }

} // namespace gr::sparsechan::kernels
