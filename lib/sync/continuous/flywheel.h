// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/sounding.h"

#include <optional>

namespace gr::sparsechan {

/*!
 * \brief Follows a signal's timing, carrier offset and sample clock from frame to frame.
 *
 * The offset comes from the turn between a frame's soundings. The clock comes from their slide, and
 * from how far the whole delay profile has moved since the last frame, so no one path matters. The
 * windows are kept where the guard holds the echoes. No estimate feeds back, so the frames that are
 * cut do not depend on the number of threads.
 */
class flywheel
{
public:
    struct settings {
        symbol_shape shape;
        //! From one frame to the next, in the sender's samples.
        double period = 0;
        //! How wrong the first place may be. Its start must be within `delay_span` / 2 of the
        //! paths.
        clock_std deviation;
        //! How far the clocks may wander in a period.
        clock_std walk;
        //! The range of delays that a sounding tells apart: fft_len over its cells' spacing.
        double delay_span = 0;
        //! In cycles for each sample: the carrier, where a change of time scale moves it too.
        double carrier = 0;
        //! The signal may stop and begin again at any time. A frame must then be much like the
        //! last, or it is taken for part of another burst.
        bool may_pause = false;
    };

    flywheel(const settings& given, const signal_place& first);

    //! Of the frame that is due. Its start is a whole sample.
    signal_place place() const;
    //! What may be needed of a frame of this \p length, wherever follow() will put it.
    sample_range range(double length) const;

    /*!
     * \brief Measures the frame that is due, corrects its place, and says whether it is there.
     *
     * Noise passes once in 10,000 frames. The \p soundings are in order of time, and all from one
     * port. Those that \p stream does not hold are left out. The offset must be known to within
     * half a turn between the closest two; wider gaps then refine it.
     */
    bool follow(const stream_span& stream,
                const std::vector<sounding>& soundings,
                symbol_cutter& cutter);
    //! Take in what was measured in another way, as by prefixes. Values are whole, not errors.
    void observe_cfo(double cfo, double deviation);
    void observe_sfo(double sfo, double deviation);
    //! Goes on to the next frame.
    void advance();

private:
    //! A value that wanders, and its variance.
    struct random_walk {
        double value, variance;
        void observe(double measured, double measured_variance);
    };

    //! Returns whether they moved so much that the soundings must be cut again.
    bool correct_clocks(channel_soundings& heard, const sounding& first);
    //! How many samples later than the remembered ones the paths are, if they are there.
    std::optional<double> find_remembered(const sounding_profile& seen, double reach) const;
    void remember(const sounding_profile& seen, std::optional<double> lateness);
    void place_windows(bool must_move);

    settings d_settings;
    double d_start;
    random_walk d_cfo, d_sfo;
    //! The mean of the last frames' profiles, with delays from `d_start`.
    sounding_profile d_memory;
    //! In the sender's samples, since a frame was last there, and since the windows were moved.
    double d_coasted = 0, d_since_placed = 0;
};

} // namespace gr::sparsechan
