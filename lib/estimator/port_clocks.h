// SPDX-License-Identifier: GPL-3.0-or-later
// Ports that do not share an oscillator, as when they are different senders.
#pragma once

#include "estimator/frame_fit.h"

#include <gnuradio/sparsechan/limits.h>

namespace gr::sparsechan {

//! Within an E-step: how far each port has turned beyond the first, and what the cells say of it.
class port_follower
{
public:
    //! With a \p walk, as the variance that a phase gains in an FFT length, each turn is predicted
    //! from the symbols before, and not taken from \p fit.
    port_follower(const frame& given, const frame_fit& fit, std::optional<double> walk);

    void predict(int symbol);
    const phase_ramp* phases() const { return d_phases.data(); }
    //! Where the kernel leaves each port's sums.
    kernels::symbol_sums* sums() { return d_sums.data(); }
    //! Takes those in. Returns \p of_all with the mean of the ports' turns as the one used.
    turn_error measure(turn_error of_all, double noise_weight, double noise_var);

    //! For each port and symbol.
    list<list<turn_error>> errors;

private:
    const frame& d_frame;
    const frame_fit& d_fit;
    list<clock_filter> d_filters;
    std::array<symbol_turn, limits::max_ports> d_turns{};
    std::array<phase_ramp, limits::max_ports> d_phases{};
    std::array<kernels::symbol_sums, limits::max_ports> d_sums{};
};

//! The M-step: `clocks` and `other_clocks`. The ports share one clock unless that fits far worse.
std::pair<clock_fit, list<clock_fit>>
fit_port_clocks(const frame& given, const frame_fit& fit, const leakage_measurement& leakage);

//! The squared error that going over to the turns of the fit's clocks removes from its sums.
double energy_of_change(const frame_fit& fit);

} // namespace gr::sparsechan
