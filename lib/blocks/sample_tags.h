// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/radio_clock.h"

#include <deque>

namespace gr::sparsechan {

//! The tags of a stream of samples, kept until the frames that they belong to have been found.
class sample_tags
{
public:
    //! As the tags added so far leave it.
    const radio_clock& clock() const { return d_clocks.back().clock; }
    //! Positions must not fall.
    void give_rate(double samp_rate, std::int64_t position);
    void add(tag_range tags, std::int64_t position);
    //! Positions start anew. The radio is the same, so its rate and frequency stay.
    void restart();

    //! No frame starts before \p position.
    void release_before(std::int64_t position);

    /*!
     * \brief Takes the tags of the frame whose first sample is \p offset.
     *
     * These are the tags from \p begin up to \p end, and `rx_time`, `rx_rate` and `rx_freq` as
     * they stand at \p offset, the last moved by \p freq_offset. Returns the sample rate, or 0 when
     * it is not known.
     */
    double take(std::int64_t offset,
                std::int64_t begin,
                std::int64_t end,
                double freq_offset,
                std::vector<tag_t>& out);

private:
    struct dated_clock {
        std::int64_t since = 0;
        radio_clock clock;
    };

    radio_clock& change_clock(std::int64_t position);

    std::deque<dated_clock> d_clocks{ 1 };
    std::deque<tag_t> d_held;
};

} // namespace gr::sparsechan
