// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/input_window.h"

#include <optional>

namespace gr::sparsechan {

/*!
 * \brief What a radio's tags have said of its stream: the rate, the frequency, the time and gaps.
 *
 * Radios repeat their tags after an overflow and when they are tuned. So an `rx_time`, an `rx_freq`
 * or an `rx_rate` that says nothing new marks a gap, unless the time shows that no sample was lost.
 * A position counts samples from any origin. No tag makes this throw.
 */
class radio_clock
{
public:
    //! A rate in Hz that overrides the tags from \p position on, or 0 to follow them.
    void give_rate(double samp_rate, std::int64_t position);
    //! Whether the \p tags of the sample at \p position mark a gap before it.
    bool marks_gap(tag_range tags, std::int64_t position) const;
    void read(tag_range tags, std::int64_t position);
    //! For when samples may have gone uncounted.
    void forget_time() { d_time.reset(); }

    //! 0 when it is not known.
    double rate() const { return d_given_rate > 0 ? d_given_rate : d_tagged_rate; }
    //! The value of the last `rx_freq`, or null.
    const pmt::pmt_t& frequency() const { return d_frequency; }
    //! The value of an `rx_time` on that sample, or null when it is not known.
    pmt::pmt_t time_at(std::int64_t position) const;

private:
    //! The two parts are kept apart, so that no precision is lost.
    struct timestamp {
        std::int64_t whole_seconds;
        double fraction;
        std::int64_t position;
    };

    static std::optional<timestamp> parse_time(const pmt::pmt_t& value, std::int64_t position);
    //! The time and the rate must be known.
    double fraction_at(std::int64_t position) const;
    void set_rate(double& rate_to_set, double value, std::int64_t position);

    double d_given_rate = 0, d_tagged_rate = 0;
    pmt::pmt_t d_frequency;
    std::optional<timestamp> d_time;
};

} // namespace gr::sparsechan
