// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/detection.h"
#include "sync/preamble.h"

namespace gr::sparsechan {

/*!
 * \brief Moves a frame's windows off interference that its sync words were too few to show.
 *
 * Where no other symbol reaches, a sample equals the one an FFT length later, but for the noise.
 * Over many symbols that shows even the faintest path, and the tails of the radios' filters.
 */
class window_trim
{
public:
    //! The format outlives it.
    explicit window_trim(const frame_format& format);

    //! The most that it moves the windows, either way.
    static int reach(const frame_format& format) { return shortest_prefix(format); }

    //! How many samples later \p frame had better start. \p scale brings the samples near one.
    int measure(const gr_complex* frame, int n_symbols, float scale);
    //! The same, for a start that is little more than a guess: any better place will do.
    int search(const gr_complex* frame, int n_symbols, float scale);
    //! Moves the windows of \p place so many samples later.
    void apply(int move, detection& place) const;

private:
    //! From \p n_summed symbols, \p stride apart.
    int measure_from(const gr_complex* frame,
                     int first_symbol,
                     int stride,
                     int n_summed,
                     float scale,
                     float significance);

    const frame_format& d_format;
    int d_bin_len;
    //! On either side of the windows' start.
    int d_n_bins;
    std::vector<gr_complex> d_products, d_early, d_late;
    std::vector<float> d_mismatches;
};

} // namespace gr::sparsechan
