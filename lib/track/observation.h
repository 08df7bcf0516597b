// SPDX-License-Identifier: GPL-3.0-or-later
// From an estimate, which holds the radios' response, to what a track sees of the air alone.
#pragma once

#include "track/track.h"

#include <gnuradio/sparsechan/channel_estimate.h>
#include <gnuradio/sparsechan/options.h>

namespace gr::sparsechan::tracking {

inline int n_links_of(const channel_estimate& frame) { return frame.n_antennas * frame.n_ports; }
inline int fft_len_of(const channel_estimate& frame)
{
    return size_of(frame.response) / n_links_of(frame);
}

//! One link's row of an estimate's values, times \p factor.
inline complex_row
read_link(const std::vector<gr_complex>& all, int link, const band& on, float factor)
{
    return row_math().read(&all[static_cast<std::size_t>(link) * on.fft_len],
                           { on.fft_len, on.first, on.count }, factor);
}

//! Throws std::invalid_argument unless an estimator with these options could have given it.
void check_frame(const channel_estimate& frame, const options& opt);

//! The carriers that were measured. Its count is 0 if none was.
band band_of(const channel_estimate& frame);

//! An estimate's response = level * radios * the track's.
struct track_units {
    //! For a track that starts at this frame. Its level is not normal if the frame has none.
    track_units(const channel_estimate& frame, const band& carriers, const options& opt);

    float level = 0;
    //! Empty without a calibration.
    responses radios;
};

observation
observe(const channel_estimate& frame, double time, const band& carriers, const track_units& units);

//! For a track that starts at this frame.
track_grid grid_for(const channel_estimate& frame,
                    const observation& first,
                    const band& carriers,
                    const options& opt,
                    fft_plans& plans);

} // namespace gr::sparsechan::tracking
