// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_estimator.h>
#include <pmt/pmt.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace gr::sparsechan {

//! A detected frame, and what has been learned of it so far.
struct SPARSECHAN_API received_frame {
    //! The receiver sets the samples and the offset hint; a waveform adds what its header tells.
    frame_view view;
    //! Of the first sample of the first prefix, counted from the start of the stream.
    std::uint64_t offset = 0;
    //! It has fewer symbols than its header said: the stream broke off, or another frame began.
    bool truncated = false;
    //! The one on which the sync words stood out most.
    int clearest_antenna = 0;

    channel_estimate estimate;
    //! As in equalized_view: a row of fft_len values for each port and each symbol after the
    //! sync words.
    std::vector<gr_complex> cells;
    std::vector<float> precisions;

    //! The payload, of use only if `crc_ok`.
    std::vector<std::uint8_t> bytes;
    bool crc_ok = false;

    //! Fills `estimate`, `cells` and `precisions` from `view` as it now stands.
    void equalize(frame_estimator& estimator, const frame_format& format);
    //! Copies the data cells, and their precisions if wanted, in the order in which they were sent,
    //! from \p first_row of one \p port's `cells` on.
    void gather(const frame_format& format,
                int first_row,
                std::vector<gr_complex>& data_cells,
                std::vector<float>* data_precisions,
                int port = 0) const;
};

/*!
 * \brief Reads the header of a frame and later, perhaps on another thread, its payload.
 *
 * It has one frame at a time, so it may keep what it read, and `view` may point into it.
 */
class SPARSECHAN_API frame_decoder
{
public:
    virtual ~frame_decoder() = default;

    /*!
     * \brief Returns the frame's length in symbols, sync words included; none for a bad header.
     *
     * The view holds the sync words and the header. Leave in it the known cells and the
     * constellations of the whole frame.
     */
    virtual std::optional<int> read_header(received_frame& frame, frame_estimator& estimator) = 0;

    /*!
     * \brief Sets the frame's `estimate`, `bytes` and `crc_ok`.
     *
     * The view now holds all the symbols that arrived. It may be shortened or given more known
     * cells, and be estimated as often as needed. Clear `cells` if they hold no payload.
     */
    virtual void read_payload(received_frame& frame, frame_estimator& estimator) = 0;

    //! Returns \p dict with the header's fields added.
    virtual pmt::pmt_t describe(pmt::pmt_t dict) const = 0;
};

//! A kind of frame whose header gives its length. Its sync words are all that detection needs.
class SPARSECHAN_API waveform
{
public:
    using sptr = std::shared_ptr<waveform>;

    virtual ~waveform() = default;

    virtual const frame_format& format() const = 0;
    //! How many symbols after the sync words the header takes.
    virtual int header_symbols() const = 0;
    //! How many symbols every frame has after its header.
    virtual int min_payload_symbols() const { return 0; }
    //! The decoder may refer to this waveform, which outlives it.
    virtual std::unique_ptr<frame_decoder> make_decoder() const = 0;
};

} // namespace gr::sparsechan
