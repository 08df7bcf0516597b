// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>
#include <gnuradio/sparsechan/options.h>

#include <string>

namespace gr::sparsechan {

//! How a stream of symbols marks its frames. An empty key turns its tag off.
struct stream_format {
    //! On a frame's first symbol: its length in symbols, sync words included.
    std::string length_tag_key = "frame_len";
    //! On any symbol: ports x fft_len cells, DC in the middle. A non-zero cell is known.
    std::string pilot_tag_key = "pilots";
    //! On any symbol: the data's points, from there to the frame's end.
    std::string constellation_tag_key = "constellation";
    //! When above 0, frames of this length follow each other wherever no tag says otherwise.
    int frame_len = 0;
    //! An item is a symbol's fft_len samples, with no prefix, and not its cells.
    bool time_domain = false;
    //! In Hz, for `cfo_hz`. With 0, it is that of the latest `rx_rate` tag.
    double samp_rate = 0;
    //! Symbols after the sync words that were taken out upstream: the carrier lists start here.
    int symbols_skipped = 0;
    //! On a frame's first symbol: how many occupied cells are in use. The rest are empty.
    std::string packet_len_tag_key;
};

/*!
 * \brief What the estimator and the equalizer have in common. Any thread may call these.
 *
 * There is an input for each of `options::antennas`, and tags are read from the first.
 * A setter applies to frames that are still to be estimated. When it throws
 * std::invalid_argument, nothing has changed.
 */
class SPARSECHAN_API frame_stream
{
public:
    virtual ~frame_stream() = default;

    //! The FFT length and the number of ports cannot change.
    virtual void set_format(const frame_format& format) = 0;
    //! The number of threads and the antennas stay as they were when the block was made.
    virtual void set_options(const options& opt) = 0;
    virtual void set_frame_len(int frame_len) = 0;
    virtual void set_samp_rate(double samp_rate) = 0;

    //! Frames that gave an estimate, valid or not.
    virtual std::uint64_t frames() const = 0;
    virtual std::uint64_t invalid_frames() const = 0;
    //! Symbols that were in no frame.
    virtual std::uint64_t stray_symbols() const = 0;
};

} // namespace gr::sparsechan
