// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/row_math.h"

#include <array>
#include <vector>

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
    std::array<float, size> on_response{};
    std::array<float, size> on_phase{};
};

struct point_set {
    std::vector<std::complex<float>> points;
    //! Whether the points are all pairs of these levels, so that each axis decides alone.
    bool is_grid = false;
    axis_levels real_levels, imag_levels;
    information_table information;
};

//! What the E-step takes as given, per carrier. `prepare` fills the last three rows.
struct carrier_state {
    int width;
    //! The number that slopes over frequency give to index 0.
    float origin;
    float noise_var;
    const float* response;
    //! From 1 down to 0 where there is interference.
    const float* trust;
    float* inverse_gain;
    float* data_weight;
    float* data_phase_weight;
};

//! Which of a symbol's own sums are needed. The others may be left at zero.
enum class symbol_detail { none, turns_and_error, all };

struct symbol_cells {
    const float* received;
    //! Complex row; zero where the cell is not known.
    const float* known;
    //! 1 where the cell holds data, else 0.
    const float* is_data;
    //! The turn that offsets and clocks have given this symbol.
    phase_ramp phase;
    float trust;
    //! Optional: the spectrum of the symbol times the time from its middle, in FFT lengths.
    const float* leakage;
    symbol_detail detail = symbol_detail::all;
};

//! Sums over symbols, per carrier. With e = received - response E[x]:
struct carrier_sums {
    float* gradient; //!< Complex row: conj(E[x]) e - Var[x] response.
    float* weight;   //!< Information on the response.
    float* residual; //!< |e|^2
    float* count;    //!< What |e|^2 is expected to be, in noise variances.
};

//! Sums over the carriers of one symbol.
struct symbol_sums {
    //! conj(response E[x]) received: its angle is the symbol's phase error.
    std::complex<float> match;
    //! The imaginary part of the same, times the carrier's number.
    float slope_match;
    //! Information on the phase, times the carrier's number to the power 0, 1 and 2.
    std::array<float, 3> phase_weight;
    //! Carriers count by their trust, and their errors are also scaled by it.
    float residual;
    float count;
    //! Over the known cells alone: |e|^2, Re(conj(response x) e) and |response x|^2.
    float known_residual;
    float known_excess;
    float known_energy;
    //! Im(conj(e) leakage) and the information that goes with it.
    float leakage_match;
    float leakage_weight;
};

//! The loops that visit every cell of a frame.
struct cell_kernels {
    void (*prepare)(const point_set& alphabet, const carrier_state& carriers);
    //! The E-step for one symbol. With no \p alphabet only known cells count.
    symbol_sums (*expect)(const symbol_cells& symbol,
                          const point_set* alphabet,
                          const carrier_state& carriers,
                          const carrier_sums& sums);
    //! The posterior's mean and variance for unbiased cells of a given precision.
    void (*posterior)(const point_set& alphabet,
                      const float* cells,
                      float precision,
                      int width,
                      float* mean,
                      float* variance);
    //! Adds |received|^2 and 1 to two rows, where the cell holds data.
    void (*add_data_power)(
        const float* received, const float* is_data, int width, float* power, float* count);
    //! out = received / known, or zero where the cell is not known.
    void (*divide)(const float* received, const float* known, int width, float* out);
    //! The sum of trust conj(response known) received.
    std::complex<float> (*match_known)(const float* received,
                                       const float* known,
                                       const float* response,
                                       const float* trust,
                                       int width);
    //! The sum of trust |gradient|^2 / weight: the error that a free response would remove.
    float (*explained)(const float* gradient, const float* weight, const float* trust, int width);
    //! Adds factor |gradient|^2 / weight to \p energies, and factor to \p counts where there is
    //! weight.
    void (*add_explained)(const float* gradient,
                          const float* weight,
                          float factor,
                          int width,
                          float* energies,
                          float* counts);
    /*!
     * Each carrier's squared error, had the response been \p after instead of \p before. Where a
     * carrier has several cells it is their scatter alone, which no fault of the fit can raise.
     */
    void (*errors_after)(
        const carrier_sums& sums, const float* before, const float* after, int width, float* out);
    //! On the carriers in use, taps = 1 / response and precisions = trust |response|^2 / noise_var.
    void (*invert)(const float* response,
                   const float* is_used,
                   const float* trust,
                   float noise_var,
                   int width,
                   float* taps,
                   float* precisions);
    //! out = conj(phase) * received * tap
    void (*equalize)(const float* received,
                     phase_ramp phase,
                     const float* taps,
                     int count,
                     int width,
                     std::complex<float>* out);
};

//! The versions for the best instruction set that this CPU has.
const cell_kernels& cell_math();

} // namespace gr::sparsechan::kernels
