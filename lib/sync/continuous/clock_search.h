// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/frame_pattern.h"

#include <set>

namespace gr::sparsechan {

//! How far a signal's clocks may be off, and how fast they change.
struct clock_limits {
    double max_sfo = 0;
    //! How far the clock may wander from one frame to the next.
    double sfo_walk = 0;
    //! As in flywheel::settings.
    double carrier = 0;
    bool may_pause = false;

    //! Cheap radios are off by up to 100 ppm, and drift as they warm.
    static constexpr clock_limits of_radios() { return { 150e-6, 0.2e-6 }; }
};

//! Steps of \p step about zero, so that no value up to \p reach is more than half a step away.
std::vector<double> grid_to(double reach, double step);

//! Finds the carrier offset and the time scale at which the head of a pattern shows a channel.
class clock_search
{
public:
    //! In carriers: how well sharpened() finds the offset.
    static constexpr double fine_cfo = 0.03;

    struct candidate {
        signal_place place;
        //! In nats, less what so many tries gain by chance.
        double evidence;
    };

    //! \p max_cfo is in carriers, from the offset that the time scale explains.
    clock_search(const frame_pattern& sought,
                 const clock_limits& limits,
                 const stream_span& samples,
                 symbol_cutter& cutter,
                 double max_cfo)
        : pattern(sought), stream(samples), d_limits(limits), d_cutter(cutter), d_max_cfo(max_cfo)
    {
    }

    //! The clock error that moves the outer carriers by half their spacing.
    static double scale_step(const frame_pattern& pattern);

    sounding_profile profile_at(const signal_place& place, const sounding_set& set) const;
    //! Tries so many symbols from each of the \p places on, at each likely whole offset from it.
    candidate best_of(const std::vector<signal_place>& places,
                      int n_symbols,
                      int most_carriers = limits::max_fft_len) const;
    //! Halves the steps of the clock, and of the offset unless prefixes have given it.
    signal_place sharpened(signal_place place) const;
    //! A comb of equal pilots, or a chirp, fits at several whole offsets. The band's edges decide.
    signal_place without_alias(const signal_place& place) const;

    const frame_pattern& pattern;
    const stream_span& stream;

private:
    double spacing(const signal_place& place) const;
    double expected_shift(const signal_place& place) const;
    //! How steeply the power steps into the band at each whole shift from \p place that may be.
    std::map<int, double> edge_steps(const signal_place& place, int n_symbols) const;
    std::set<int> likely_shifts(const std::map<int, double>& steps,
                                const sounded_cells& cells) const;
    std::vector<double> log_spectrum(const signal_place& place, int n_symbols) const;

    const clock_limits& d_limits;
    symbol_cutter& d_cutter;
    double d_max_cfo;
};

} // namespace gr::sparsechan
