// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/sparsechan/options.h>
#include <gnuradio/sparsechan/tuning.h>

#include <cstdint>
#include <string>

namespace gr::sparsechan {

/*!
 * \brief What the blocks that take samples have in common. Any thread may call these.
 *
 * There is an input for each antenna, and tags are read from the first.
 */
class SPARSECHAN_API receiver : virtual public gr::block
{
public:
    //! Frames whose sync words were found, whatever became of them.
    virtual std::uint64_t frames_detected() const = 0;
    virtual std::uint64_t bad_headers() const = 0;
    //! Frames that ended early: the stream broke off, or another frame began.
    virtual std::uint64_t frames_truncated() const = 0;
    //! Frames with a good header that gave no packet, truncated ones included.
    virtual std::uint64_t bad_crcs() const = 0;
    //! Why a frame was last skipped as it did not suit the options, such as a calibration; or
    //! empty.
    virtual std::string last_refusal() const { return {}; }

    //! For the frames that follow; `threads` and `antennas` stay as they were. Throws
    //! std::invalid_argument, and changes nothing, when the options are wrong.
    virtual void set_options(const options& opt) = 0;
    //! As in `tuning`. A frame that is under way when it changes is cut short.
    virtual void set_freq_offset(double freq_offset) = 0;
};

} // namespace gr::sparsechan
