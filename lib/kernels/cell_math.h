// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/dispatch.h"
#include "kernels/stacks.h"

#include <array>

namespace gr::sparsechan::kernels {

//! Evenly spaced levels along the real or the imaginary axis.
struct axis_levels {
    int count = 1;
    float lowest = 0;
    float spacing = 1;
};

/*!
 * What a data cell tells of the channel, against its SNR. Each is Fisher information, as the
 * energy of a known cell that would tell as much.
 */
struct information_table {
    static constexpr int steps_per_octave = 4;
    static constexpr int size = 20 * steps_per_octave;
    //! The signal-to-noise ratio |response|^2 / noise_var of the first entry.
    float lowest_snr = 1;
    //! From this entry on every decision is certain, and the table stays as it is.
    int first_certain = size - 1;
    std::array<float, size> on_response{};
    std::array<float, size> on_phase{};
};

struct point_set {
    std::vector<std::complex<float>> points;
    float mean_energy = 0;
    //! Whether the points are all pairs of these levels, so that each axis decides alone.
    bool is_grid = false;
    axis_levels real_levels, imag_levels;
    information_table information;
};

//! The channel that cells are taken to have passed.
struct assumed_channel {
    //! Of each link.
    const complex_row& response;
    //! noise_var over each carrier's own noise variance, at each antenna.
    const real_row& noise_weights;
    float noise_var;
    //! The number that slopes over frequency give to index 0.
    float origin;
    link_shape shape{};
};

//! What deciding on one constellation through one channel takes, for each carrier.
struct decision_rows {
    const point_set* points = nullptr;
    real_row information, phase_information;
};

struct symbol_cells {
    //! At each antenna.
    const complex_row& received;
    //! From each port. Zero where the cell is not known.
    const complex_row& known;
    //! 1 where the cell holds data, else 0.
    const real_row& is_data;
    //! What offsets, clocks and gain control have done to this symbol. It is undone first.
    phase_ramp phase;
    float gain;
    //! noise_var over this symbol's own noise variance.
    float noise_weight;
};

//! Sums over symbols, for each carrier. With e = received - response E[x]:
struct carrier_sums {
    carrier_sums() = default;
    explicit carrier_sums(int n_carriers, link_shape shape = {})
        : gradient(complex_row::zeros(shape.links() * padded(n_carriers))),
          weight(gradient.width(), 0), residual(shape.antennas * padded(n_carriers), 0),
          count(residual.width(), 0)
    {
    }

    // Of each link.
    complex_row gradient; //!< conj(E[x]) e - Var[x] response
    real_row weight;      //!< Information on the response.
    // Of each antenna.
    real_row residual; //!< |e|^2
    real_row count;    //!< What |e|^2 is expected to be, in noise variances.
};

//! Sums over the carriers of one symbol, by their noise weights.
struct symbol_sums {
    //! conj(response) gradient. Over their information, its parts are the errors of gain and phase.
    std::complex<float> pull;
    //! Its imaginary part, times the carrier's number.
    float slope_pull;
    //! Information on the phase, times the carrier's number to the power 0, 1 and 2.
    std::array<float, 3> phase_weight;
    //! Information on the gain.
    float gain_weight;
    float residual;
    float count;
    //! Over the known cells alone: |e|^2, the real part of the pull, and |response x|^2.
    float known_residual;
    float known_pull;
    float known_energy;
};

//! What was sent in each cell of a symbol; all zeros where the cell tells nothing.
struct sent_cells {
    complex_row mean; //!< From each port.
    //! The share of a known cell's information that is left.
    real_row certainty;
};

//! The loops that visit every cell of one link.
struct cell_kernels {
    //! Data on carriers whose |response|^2 is below \p least_power are left out.
    decision_rows (*prepare)(const point_set& points,
                             const assumed_channel& channel,
                             float least_power);
    //! The E-step for one symbol. Without \p data only known cells count. \p sent may be null.
    symbol_sums (*expect)(const symbol_cells& symbol,
                          const decision_rows* data,
                          const assumed_channel& channel,
                          carrier_sums& sums,
                          sent_cells* sent);
    //! The posterior's mean, and its variance, for unbiased cells of a given precision.
    std::pair<complex_row, real_row> (*posterior)(const point_set& points,
                                                  const complex_row& cells,
                                                  float precision);
    //! The sum, where \p precisions is above zero, of log mean(exp(-precision |cell - point|^2)).
    float (*log_match)(const point_set& points,
                       const complex_row& cells,
                       const real_row& precisions);
};

extern chosen_table chosen_cell_kernels;
inline const cell_kernels& cell_math() { return chosen_cell_kernels.as<cell_kernels>(); }

} // namespace gr::sparsechan::kernels
