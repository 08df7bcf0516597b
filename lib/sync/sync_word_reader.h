// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/preamble_fit.h"

#include <deque>

namespace gr::sparsechan {

/*!
 * \brief Reads the sync words of all ports at one antenna after another, and places one window.
 *
 * Each port has a channel of its own to each antenna, so only their powers can be added up.
 */
class sync_word_reader
{
public:
    using score = preamble_fit::score;

    //! \p ports are as from distinct_preambles().
    sync_word_reader(const frame_format& format, const std::vector<preamble>& ports);

    int lead() const { return d_fits.front().lead(); }
    //! How many samples measure() reads.
    int length() const { return d_length; }
    //! As preamble_fit's, for the ports together.
    score measure(const gr_complex* samples, gr_complex dc, double cfo);

    //! Sets `power` and `words_agree` from the words just measured, and keeps their paths.
    void describe(antenna_reading& reading);
    //! Sets `start` and `last_path` from `arrival` and all the paths kept since the last call.
    void place(detection& found);

private:
    void keep(const power_profile& profile);

    int d_length;
    std::deque<preamble_fit> d_fits;
    std::size_t d_clearest_port = 0;
    window_placement d_placement;
    //! The sum of so many profiles, each in units of its own noise.
    power_profile d_pooled;
    int d_n_pooled = 0;
};

} // namespace gr::sparsechan
