// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/channelizer.h"
#include "sync/frame_finder.h"
#include "sync/tuner.h"

#include <list>

namespace gr::sparsechan {

//! A channel whose frames begin in the waveform's format, but may go on in others, and wider.
struct bonded_channel {
    //! They lie side by side, and each is as wide as the waveform's format.
    int n_subchannels = 1;

    //! In cycles for each sample of the whole channel.
    occupied_band band(const frame_format& format) const;
};

/*!
 * \brief Finds the frames in all of a channel: it has a frame_finder for each subchannel.
 *
 * Positions count the channel's samples. The frames of a bonded channel come in the order in which
 * they began, each with its `excerpt`. One that begins in several subchannels at once comes once.
 */
class channel_finder
{
public:
    //! One for each subchannel.
    using tools = std::vector<std::unique_ptr<frame_finder::tools>>;

    //! Without \p bonding, the frames are simply those of one frame_finder.
    channel_finder(const waveform::sptr& kind,
                   const options& opt,
                   std::optional<bonded_channel> bonding);

    //! Any thread may call this, and a fault in the options throws there.
    tools make_tools(const options& opt) const;
    void set_tools(tools fresh);

    // These are as for frame_finder. A stream begins at zero.
    void restart();
    void append(const gr_complex* samples, std::size_t count, int antenna);
    void finish();
    bool next(found_frame& found);
    std::int64_t oldest_needed() const;

    //! One of frame_finder's counts, over all subchannels.
    std::uint64_t count(std::atomic<std::uint64_t> frame_finder::*which) const;

private:
    using frame_list = std::list<found_frame>;

    int n_subchannels() const { return static_cast<int>(d_finders.size()); }
    //! Gives each finder the next block of its subchannel, or the stream's end. False: neither.
    bool split_block();
    void collect_frames();
    bool is_due(const found_frame& frame) const;
    //! The end of those of d_waiting that begin with its first.
    frame_list::iterator copies_end();
    void drop(frame_list::iterator frame);
    //! Drops one among them that lies within a wider frame, yet has read another length, if any.
    bool drop_misread_copy();
    //! Leaves the first of d_waiting, or a better copy of it, and drops the other copies.
    void drop_copies();
    void fill_excerpt(found_frame& frame) const;
    //! In samples of a subchannel.
    std::int64_t excerpt_end(const found_frame& frame) const;

    const bool d_is_bonded;
    const frame_format& d_format;
    std::deque<frame_finder> d_finders;

    //! The whole channel.
    antenna_streams d_streams;
    std::int64_t d_end = 0;
    bool d_finished = false;
    std::optional<channelizer> d_channelizer;
    //! The receiver's DC offset is in no subchannel's middle, so no finder sees it as that.
    std::vector<dc_tracker> d_dc;
    std::vector<gr_complex> d_centred;

    //! By their starts.
    frame_list d_waiting;
    frame_list d_spare;
};

} // namespace gr::sparsechan
