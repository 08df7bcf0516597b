// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/band.h"
#include "kernels/fft_plans.h"

namespace gr::sparsechan {

//! In samples.
struct delay_window {
    double earliest = 0;
    double latest = 0;

    bool holds(double delay) const { return delay >= earliest && delay <= latest; }
    double span() const { return latest - earliest; }
};

struct delay_peak {
    double delay;
    float power;
};

//! Evenly spaced taps over a window of delays, and the transforms between them and a band.
class delay_grid
{
public:
    delay_grid() = default;
    //! The taps lie fft_len / \p size samples apart, and one beyond each end of the window.
    delay_grid(const band& carriers, delay_window window, int size, fft_plans& plans);
    //! With at least \p oversampling taps in each resolution cell.
    static delay_grid
    oversampled(const band& carriers, delay_window window, double oversampling, fft_plans& plans);

    int count() const { return d_count; }
    double step() const { return static_cast<double>(d_band.fft_len) / d_size; }
    double delay(int tap) const { return (d_first + tap) * step(); }
    //! The tap's number, as a fraction.
    double place(double delay) const { return delay / step() - d_first; }
    bool operator==(const delay_grid& other) const
    {
        return d_size == other.d_size && d_first == other.d_first && d_count == other.d_count;
    }

    //! For each tap, the sum over the band of conj(its response) row.
    complex_row correlate(const complex_row& row) const;
    //! The sums over the band of weight conj(a tap's response) times that of the tap 0, 1, 2...
    //! steps later.
    complex_row lags(const real_row& weight) const;
    //! The response of these taps.
    complex_row respond(const complex_row& taps) const;
    //! The delay profile: the power of that correlation.
    real_row profile(const complex_row& row) const;
    //! The sum of those of a stack's responses, each under `band_taper`.
    real_row tapered_profile(const complex_row& responses) const;
    //! A profile's peaks above \p least, placed between the taps; the strongest first.
    list<delay_peak> peaks(const real_row& profile, float least) const;

private:
    band d_band;
    int d_size = 0, d_first = 0, d_count = 0;
    fft_plans* d_plans = nullptr;
};

//! Where the paths of a frame are sought.
struct delay_search {
    delay_search() = default;
    delay_search(const band& carriers, delay_window within, fft_plans& plans);

    delay_window window;
    //! The part of it in which paths are usual: about the prefix.
    delay_window usual;
    //! For finding peaks; and for fitting a diffuse part, and one that is only a short cluster.
    delay_grid fine, coarse, close;
    //! The log of the number of resolution cells in the window.
    double log_cells = 0;
    //! The most of its power that a path shows at another delay in the window, beyond its side
    //! lobes.
    float alias_level = 0;
    fft_plans* plans = nullptr;
};

//! The other delays at which links that weigh their carriers so see a path, and what share of
//! its power.
list<delay_peak> aliases_of(const list<real_row>& weights, const band& carriers, fft_plans& plans);

//! A peak of three evenly spaced values: where it is, in steps from the middle one, and how high.
std::pair<float, float> parabola_peak(float before, float middle, float after);

//! Hann's window over the band. It keeps a strong path's side lobes from passing for paths.
real_row band_taper(const band& carriers);

} // namespace gr::sparsechan
