// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "track/links.h"

#include <array>

namespace gr::sparsechan::tracking {

//! A moving path. Its gain on a link is amplitude * signature[link].
struct mover {
    std::complex<double> amplitude;
    double delay = 0;
    //! Of the amplitude's phase: radians per unit of time, and their rate of change.
    double speed = 0, acceleration = 0;
    //! Of unit mean power.
    list<gr_complex> signature;

    //! In frames. It grows while the predictions hold, and shrinks when they lag.
    double memory = 0;
    //! The recent mean of the innovations of its level, phase and delay, in their deviations.
    std::array<double, 3> lag{};
    //! The same two for the signature.
    double signature_memory = 0;
    list<std::complex<double>> signature_lag;
    //! For how many frames it has not stood out from its own error.
    int frames_unconfirmed = 0;
    //! The span of the run that showed it; and how far it has turned in the time at rest.
    double span = 0, turned = 0, time_at_rest = 0;
    //! How often it has lately lost its phase in a short gap.
    double slips = 0;
    int id = 0;

    //! Adapts the memory. True if the predictions have lagged, and it has been shortened.
    bool note_innovation(const std::array<double, 3>& innovation);
};

//! Adds the mover's response, at this amplitude.
void add_response(responses& rows,
                  const mover& own,
                  std::complex<double> amplitude,
                  const track_grid& grid);

//! Moves the signature towards what the frame leaves of it. What all links share is the filter's.
void learn_signature(mover& own, const measurement& left, double noise_var, const track_grid& grid);

//! Whether gains * sqrt(power) come from where the mover does, or are so weak as to be its own
//! turning.
bool are_alike(const mover& own, const list<gr_complex>& gains, double power);

//! Whether a path is within this \p share of the resolution in delay, and of that in Doppler over
//! \p span.
bool are_within(
    double share, const mover& own, double delay, double speed, double span, const band& carriers);

} // namespace gr::sparsechan::tracking
