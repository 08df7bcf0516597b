// SPDX-License-Identifier: GPL-3.0-or-later
// What the tracker knows of each link: one port as one antenna hears it.
#pragma once

#include "channel/delay_profile.h"
#include "kernels/row_math.h"

namespace gr::sparsechan::tracking {

using kernels::row_math;

//! A row for each link, antenna after antenna.
using responses = list<complex_row>;

//! match / weight measures a response, with the variance 1 / weight. Frames add up.
struct link_sums {
    complex_row match;
    real_row weight;
};
using measurement = list<link_sums>;

//! The carriers, links and delays of one track.
struct track_grid {
    track_grid(const band& on, int antennas, int ports, const delay_search& paths, double period);

    int n_links() const { return n_antennas * n_ports; }
    int port_of(int link) const { return link % n_ports; }
    //! The response of a path at unit gain.
    complex_row steering(double delay) const;

    band carriers;
    int n_antennas, n_ports;
    delay_search search;
    //! The delays by which a frame may differ from the track.
    delay_grid lags;
    //! Powers 0, 1 and 2 of each carrier's place, which runs from -1/2 to 1/2 over the band.
    complex_row ones, places, squared_places;
};

//! One path of a track. Its gains, one for each link, are at the band's middle.
struct traced_path {
    double delay = 0;
    double delay_variance = 0;
    double doppler = 0;
    list<gr_complex> gains;
    //! How many frames have gone into the gains, in effect.
    double n_frames = 1;
    //! 0 until it has been given one.
    int id = 0;
};

inline gr_complex phasor(double radians)
{
    return std::polar(1.0f, static_cast<float>(std::remainder(radians, two_pi)));
}

//! Zero where the divisor is.
complex_row divided(const complex_row& row, real_row divisor);
real_row scaled(real_row row, float factor);
responses plus(const responses& rows, const responses& others, float factor);

//! sums = keep * sums + more. The sums may be empty.
void accumulate(measurement& sums, const measurement& more, float keep = 1);
//! What is left to measure once these responses are taken out.
measurement without(measurement seen, const responses& known);
double total_weight(const measurement& seen);
//! The squared error of these responses, in noise variances.
double misfit_of(const measurement& seen, const responses& guess);
//! Their energy, in noise variances.
double energy_of(const responses& rows, const measurement& seen);
double mean_power(const list<gr_complex>& gains);

} // namespace gr::sparsechan::tracking
