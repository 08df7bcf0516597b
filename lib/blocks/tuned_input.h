// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/sample_tags.h"
#include "blocks/throttled_log.h"
#include "sync/tuner.h"

namespace gr::sparsechan {

//! A block's argument `samp_rate`, with 0 for none. Throws std::invalid_argument.
double checked_rate(std::optional<double> samp_rate);

//! What the block's input says of a frame.
struct frame_origin {
    std::vector<tag_t> tags;
    double samp_rate = 0; //!< The format's own; 0 when it is not known.
    bool is_resampled = false;
};

/*!
 * \brief Tunes a tagged stream of samples, wherever its windows happen to end, for a finder of
 * frames.
 *
 * The finder gets one unbroken stretch at a time, and counts positions from its beginning. A gap,
 * or a change of tuning, ends a stretch.
 */
class tuned_input
{
public:
    virtual ~tuned_input() = default;

    //! For the samples from \p position on.
    void set_input(double samp_rate, const tuning& wanted, std::uint64_t position);
    //! Drops what is unfinished. Positions start anew.
    void restart();
    //! Whether the end of the stream could still give a frame.
    bool in_stretch() const { return d_in_stretch; }

protected:
    //! \p samp_rate is 0 to follow `rx_rate` tags. Throws std::invalid_argument when it is given
    //! and cannot hold the signal. A tag comes up to \p tag_margin before the frame that it marks.
    tuned_input(occupied_band band,
                int tag_margin,
                int n_antennas,
                double samp_rate,
                const tuning& wanted,
                gr::logger_ptr logger);

    //! Gives the finder some more of \p window, or the stream's end. False: there was neither.
    bool feed(input_window& window);
    //! For a frame at the finder's \p offset, whose tags are those from \p begin to \p end.
    //! Returns its offset in the input.
    std::uint64_t
    locate(std::int64_t offset, std::int64_t begin, std::int64_t end, frame_origin& origin);

private:
    //! All that a tuner is made from.
    using tuner_settings = std::tuple<double, std::optional<double>, double>;

    virtual void restart_finder(double freq_offset, std::optional<double> center_freq) = 0;
    //! What the tuner gets in place of an antenna's \p samples.
    virtual const gr_complex* prepared(const gr_complex* samples, std::size_t, int)
    {
        return samples;
    }
    virtual void append(tuner::samples tuned, int antenna) = 0;
    virtual void finish_finder() = 0;
    virtual std::int64_t oldest_needed() const = 0;

    tuner_settings settings_for(const radio_clock& clock) const;
    void take_run(input_window& window);
    bool breaks_at(tag_range tags, std::int64_t position) const;
    void begin_stretch(std::int64_t position);
    void end_stretch();
    //! The input's sample at a position of the finder's.
    std::int64_t input_position(std::int64_t position) const;

    const occupied_band d_band;
    const int d_tag_margin, d_n_antennas;
    sample_tags d_tags;
    throttled_log d_log;

    tuning d_wanted;
    //! As it was when the stretch began. There are no tuners while the input cannot hold the
    //! signal.
    tuning d_tuning;
    tuner_settings d_tuner_settings;
    std::vector<tuner> d_tuners;
    bool d_in_stretch = false;
    std::int64_t d_stretch_begin = 0;
};

} // namespace gr::sparsechan
