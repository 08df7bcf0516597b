// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tags.h>

#include <deque>
#include <optional>

namespace gr::sparsechan {

//! The tags of a stream of samples, kept until the frames that they belong to have been found.
class sample_tags
{
public:
    //! Without \p samp_rate, the rate comes from `rx_rate` tags.
    explicit sample_tags(std::optional<double> samp_rate);

    //! Throws std::invalid_argument unless this can be a sample rate.
    static void check_rate(std::optional<double> samp_rate);
    //! The rate from the sample \p position on.
    void set_rate(std::optional<double> samp_rate, std::int64_t position);
    //! Forgets all that tags have said.
    void clear();

    //! Whether this is an `rx_time` that does not follow from those added so far.
    bool marks_gap(const tag_t& tag) const;
    //! Tags must come in order of offset.
    void add(const tag_t& tag);
    //! No frame starts before \p position: keeps only the time, rate and frequency from there.
    void release_before(std::int64_t position);

    /*!
     * \brief Takes the tags of the frame whose first sample is \p offset.
     *
     * These are the tags from \p begin up to \p end, and `rx_time`, `rx_rate` and `rx_freq` as
     * they stand at \p offset. Returns the sample rate, or 0 when it is not known.
     */
    double take(std::int64_t offset, std::int64_t begin, std::int64_t end, std::vector<tag_t>& out);

private:
    //! What the radio has said of the stream, up to some sample.
    struct radio_state {
        double rate = 0;
        bool rate_is_given = false;
        pmt::pmt_t frequency;
        //! Whole seconds and their fraction, at the sample `time_offset`.
        std::optional<std::pair<std::uint64_t, double>> time;
        std::int64_t time_offset = 0;

        void update(const tag_t& tag);
        void change_rate(double new_rate, std::int64_t offset);
        //! Seconds from the whole seconds of `time` to this sample. The rate must be known.
        double seconds_at(std::int64_t offset) const;
    };

    radio_state d_newest;
    radio_state d_released;
    std::deque<tag_t> d_held;
};

} // namespace gr::sparsechan
