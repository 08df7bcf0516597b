// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/channel_estimate.h>
#include <gnuradio/sparsechan/options.h>

#include <cstdint>
#include <memory>
#include <string>

namespace gr::sparsechan {

/*!
 * \brief The channel at one frame, from that frame and its sender's earlier ones.
 *
 * Delays, phase and level are those of the sender's still paths in its first frame.
 */
struct tracked_estimate : channel_estimate {
    //! Of each path against the still ones, in cycles per unit of time. Positive as it nears.
    std::vector<double> doppler;
    //! A path keeps its own from frame to frame. They count from 1; a bad frame's paths have 0.
    std::vector<std::int32_t> path_ids;
    //! What was taken out, for each port. The frame as it came had the response
    //! frame_gain exp(-2j pi k frame_delay / fft_len) response[k].
    std::vector<float> frame_delay;
    std::vector<gr_complex> frame_gain;
    //! How many frames the track has had, this one included. 0 for a bad frame.
    std::int64_t frames_tracked = 0;
};

//! Follows each sender's channel from frame to frame. Use one for each thread.
class SPARSECHAN_API channel_tracker
{
public:
    static constexpr int default_senders = 64, most_senders = 4096;
    //! Of all tracks together. The longest silent are dropped to stay within it, and a frame whose
    //! track alone would take more is refused.
    static constexpr std::size_t most_bytes = std::size_t{ 1 } << 29;

    /*!
     * \param opt Those of the estimator. Its calibration, antennas and delay_range are used.
     * \param max_senders Beyond so many, the one that has been silent longest is forgotten.
     *
     * Throws std::invalid_argument, with the name of the wrong argument and the reason.
     */
    explicit channel_tracker(const options& opt = {}, int max_senders = default_senders);
    channel_tracker(channel_tracker&&) noexcept;
    channel_tracker& operator=(channel_tracker&&) noexcept;
    ~channel_tracker();

    /*!
     * \param frame One that is not valid comes back as it is, and teaches nothing.
     * \param time In any unit. It may jump either way.
     * \param sender Frames with the same name, ports and carriers share a track.
     *
     * Throws std::invalid_argument, and learns nothing, if the frame is not what an estimator with
     * these options gives.
     */
    tracked_estimate update(channel_estimate frame, double time, const std::string& sender = {});

    int n_senders() const;

private:
    class impl;
    std::unique_ptr<impl> d_impl;
};

} // namespace gr::sparsechan
