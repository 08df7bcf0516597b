// SPDX-License-Identifier: GPL-3.0-or-later
// The paper's epsilon: what oscillators, sample clocks and gain control do to each symbol.
#pragma once

#include "channel/line_filter.h"
#include "grid/band.h"
#include "kernels/cell_math.h"

namespace gr::sparsechan {

//! Cheap radios are off by up to 100 ppm, and a link has two.
constexpr double usual_sfo = 100e-6, largest_sfo = 200e-6;

//! Acquisition is good to this, in carriers.
constexpr double acquired_cfo_std = 0.3;

//! A value and the inverse of its variance.
struct measurement {
    double value = 0;
    double weight = 0;
};

//! What is common to a symbol's carriers.
struct symbol_turn {
    double phase = 0; //!< In turns, at the band's middle.
    double slope = 0; //!< In turns a carrier.
    double gain = 1;

    symbol_turn beyond(const symbol_turn& other) const
    {
        return { phase - other.phase, slope - other.slope, gain / other.gain };
    }
};

//! What a symbol's cells say of the turn that they were taken to have. Weights are times noise_var.
struct turn_error {
    double time = 0;
    symbol_turn used;
    measurement phase, slope, gain;
    //! The frequency at which the phase was measured.
    double centroid = 0;
    //! A symbol that is noisier than the rest, as by clipping, has a gain of its own.
    bool is_noisy = false;
};

turn_error measure_turn(double time,
                        symbol_turn used,
                        const kernels::symbol_sums& sums,
                        double noise_weight,
                        double noise_var);

/*!
 * \brief The phase rises with the carrier offset, and the slope with the sample-clock offset.
 *
 * Phase and gain may also walk, and jump. What the frame gives no evidence for is left out, since
 * fitting it would only add noise.
 */
struct clock_fit {
    //! Of the symbols that were fitted; later ones follow the clocks from the last.
    symbol_turn at(int symbol, double time) const;
    symbol_turn at_time_zero() const;

    list<symbol_turn> turns{ symbol_turn{} };
    double first_time = 0, last_time = 0;
    //! At the band's middle, in carrier spacings.
    double cfo = 0, cfo_variance = 0;
    //! As measured, and as applied: zero unless it is significant.
    double measured_sfo = 0, sfo_variance = square(usual_sfo), sfo = 0;
    //! The variance that an applied sfo gives the slope at time zero.
    double slope_variance = 0;
    //! The variance that the phase gains in an FFT length, in turns squared.
    double phase_walk = 0;
    //! Of the phase, and of the gain.
    int n_jumps = 0, n_gain_jumps = 0;
    //! The highest gain over the lowest.
    double gain_range = 1;
    //! What walks and jumps cost in the log-posterior.
    double complexity = 0;
};

//! The offsets as a step on all cells measures them. It includes what the symbols' turns say.
struct leakage_measurement {
    measurement cfo, sfo;
};

//! What was known of the clocks before the frame.
struct clock_prior {
    measurement cfo;
    double sfo_std = usual_sfo;
};

//! The M-step. The mean of each change is left to the channel's.
clock_fit fit_clocks(const list<turn_error>& errors,
                     const clock_fit& earlier,
                     const leakage_measurement& leakage,
                     double noise_var,
                     bool tracks,
                     const clock_prior& known = {});

//! The squared error that going over to the turns of \p fit removes.
double energy_of_change(const list<turn_error>& errors, const clock_fit& fit);

//! Predicts each symbol's turn from those before, which holds lock on symbols that no fit has seen.
class clock_filter
{
public:
    //! How freely each part may walk, in its variance an FFT length.
    struct agility {
        double phase = 0, slope = 0, gain = 0;
    };

    clock_filter(const clock_fit& start, agility walks, bool follows_sfo);

    symbol_turn predict(double time);
    //! Returns the turn with this symbol taken in. An error beyond chance is taken for a jump.
    symbol_turn update(const turn_error& error, double noise_var);

private:
    agility d_walks;
    double d_time;
    line<double> d_phase, d_slope, d_gain;
    line_covariance d_phase_doubt, d_slope_doubt, d_gain_doubt;
};

} // namespace gr::sparsechan
