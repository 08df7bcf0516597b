// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/detector.h"
#include "sync/window_cutter.h"
#include "sync/window_trim.h"

#include <gnuradio/sparsechan/waveform.h>

#include <atomic>

namespace gr::sparsechan {

//! A frame's own samples, from its start to a little past its end, in all of a bonded channel.
struct frame_excerpt {
    //! Zeros follow them, for a channelizer or where the stream has ended.
    antenna_streams streams;
    //! Without those zeros, and in samples of a subchannel.
    std::int64_t length = 0;
    //! Where the frame was found, counted from the lowest.
    int subchannel = 0, n_subchannels = 1;
};

//! A frame whose header has been read, with all that its view points into.
struct found_frame {
    received_frame frame;
    std::unique_ptr<frame_decoder> decoder;
    //! Antennas x symbols x fft_len.
    std::vector<gr_complex> samples;
    //! Where it starts in the stream, which may be a little before the stream does.
    std::int64_t start = 0;
    std::int64_t end = 0;
    //! What its header said.
    int n_stated_symbols = 0;
    //! With an excerpt, it counts from the start of that, in samples of a subchannel.
    detection place;
    frame_excerpt excerpt;
};

/*!
 * \brief Turns a stream of samples into frames: detects them, reads their headers, collects them.
 *
 * Detection never pauses within a frame, so a header that lies about its length hides nothing.
 * Each step is taken in the order of the last sample that it needs: the frames do not depend on
 * how the stream is cut into pieces, and each comes out as soon as it can.
 */
class frame_finder
{
public:
    //! The parts that depend on the options. Any thread may make them, and a fault throws there.
    struct tools {
        tools(const waveform& kind, const options& opt);

        frame_estimator estimator;
        detector search;
    };

    frame_finder(waveform::sptr kind, const options& opt);

    const waveform& kind() const { return *d_waveform; }
    void set_tools(std::unique_ptr<tools> fresh);

    //! Drops what is unfinished. The next sample begins a stream, at this \p position.
    void restart(std::int64_t position);
    //! Not after finish(). Each antenna in turn gets as many.
    void append(const gr_complex* samples, std::size_t count, int antenna = 0);
    //! The stream ends here: next() gives what is left.
    void finish();

    //! Swaps the next frame into \p found. Returns false when that takes more samples.
    bool next(found_frame& found);

    bool finished() const { return d_finished; }
    std::int64_t stream_begin() const { return d_begin; }
    std::int64_t stream_end() const { return d_end; }
    //! No frame to come starts before this.
    std::int64_t oldest_needed() const;

    std::atomic<std::uint64_t> n_detected = 0;
    std::atomic<std::uint64_t> n_bad_headers = 0;
    std::atomic<std::uint64_t> n_truncated = 0;

private:
    struct open_frame {
        detection place;
        int n_symbols;
        //! Measured when the frame would end without it.
        std::optional<clock_drift> drift;
    };

    //! The end of the samples that the next header, or else the next block, needs.
    std::int64_t next_search_due() const;
    bool has_searched_all() const { return d_finished && d_tools->search.position() >= d_end; }
    void scan();
    void keep_within_stream(detection& found) const;
    //! Reads into d_incoming. Returns the length in symbols, or none for a bad header.
    std::optional<int> read_header(const detection& place);
    //! Makes d_incoming the current frame.
    void open(const detection& place, int n_symbols);
    //! How many symbols of the open frame end by \p limit.
    int symbols_before(std::int64_t limit) const;
    //! Places the windows anew, from all the symbols that end by \p limit.
    void settle_windows(std::int64_t limit);
    void close(std::int64_t limit, found_frame& found);
    void
    collect(found_frame& found, const detection& place, const clock_drift& drift, int n_symbols);

    const waveform::sptr d_waveform;
    const frame_format& d_format;
    //! The sync words and the header.
    const int d_header_symbols;
    std::unique_ptr<tools> d_tools;
    window_trim d_trim;
    window_cutter d_cutter;

    antenna_streams d_streams;
    std::int64_t d_begin = 0;
    std::int64_t d_end = 0;
    bool d_finished = false;

    //! A detection whose header has not all arrived.
    std::optional<detection> d_detected;
    found_frame d_incoming;
    //! The last frame with a good header. It is open until it has been handed out.
    found_frame d_current;
    std::optional<open_frame> d_open;
};

} // namespace gr::sparsechan
