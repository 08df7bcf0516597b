// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/sample_tags.h"
#include "blocks/throttled_log.h"
#include "sync/frame_finder.h"
#include "sync/tuner.h"

namespace gr::sparsechan {

//! A found frame in the terms of the block's input, where its `frame.offset` counts too.
struct tagged_frame : found_frame {
    std::vector<tag_t> tags;
    double samp_rate = 0; //!< The format's own; 0 when it is not known.
    bool is_resampled = false;
};

/*!
 * \brief Cuts a tagged stream of samples into frames, wherever its windows happen to end.
 *
 * It tunes the samples and gives them to the frame finder, one unbroken stretch at a time. A gap,
 * or a change of tuning, ends a stretch.
 */
class sample_framer
{
public:
    //! \p samp_rate is 0 to follow `rx_rate` tags. Throws std::invalid_argument when it is given
    //! and cannot hold the signal.
    sample_framer(const waveform::sptr& kind,
                  const options& opt,
                  double samp_rate,
                  const tuning& wanted,
                  gr::logger_ptr logger);

    frame_finder& finder() { return d_finder; }
    const frame_finder& finder() const { return d_finder; }
    //! For the samples from \p position on.
    void set_input(double samp_rate, const tuning& wanted, std::uint64_t position);
    //! Drops what is unfinished. Positions start anew.
    void restart();

    //! Takes from \p window until a frame is complete, and says whether there was one.
    bool next(input_window& window, tagged_frame& frame);
    //! Whether the end of the stream could still give a frame.
    bool in_stretch() const { return d_in_stretch; }

private:
    //! All that a tuner is made from.
    using tuner_settings = std::tuple<double, std::optional<double>, double>;

    tuner_settings settings_for(const radio_clock& clock) const;
    void feed(input_window& window);
    bool breaks_at(tag_range tags, std::int64_t position) const;
    void begin_stretch(std::int64_t position);
    void end_stretch();
    //! The input's sample at a position of the finder's.
    std::int64_t input_position(std::int64_t position) const;
    void locate(tagged_frame& frame);

    frame_finder d_finder;
    const occupied_band d_band;
    //! A tag on a frame's first sample comes this early if the channel delays the frame.
    const int d_tag_margin;
    sample_tags d_tags;
    throttled_log d_log;

    tuning d_wanted;
    //! As it was when the stretch began. There are no tuners while the input cannot hold the
    //! signal.
    tuning d_tuning;
    tuner_settings d_tuner_settings;
    const int d_n_antennas;
    std::vector<tuner> d_tuners;
    bool d_in_stretch = false;
    std::int64_t d_stretch_begin = 0;
};

} // namespace gr::sparsechan
