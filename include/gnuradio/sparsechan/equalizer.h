// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/sparsechan/frame_stream.h>

namespace gr::sparsechan {

/*!
 * \brief The estimator, with the frame's equalized symbols as its output.
 *
 * Output 0 has the symbols after the sync words: fft_len unsliced cells, DC in the middle, at the
 * scale at which they were sent. The optional output 1 has a float for each bit of the data cells,
 * ln P(1) / P(0), as gr-fec's decoders take it. Each output has a length tag for each frame.
 * With P ports, the first P outputs have their symbols, and the next P their bits.
 */
class SPARSECHAN_API equalizer : virtual public gr::block, virtual public frame_stream
{
public:
    using sptr = std::shared_ptr<equalizer>;

    /*!
     * Throws std::invalid_argument, with the name of the first wrong argument and the reason.
     * A cell's bits are its point's index; \p lsb_first puts the lowest bit's LLR first.
     */
    static sptr make(const frame_format& format,
                     const options& opt = {},
                     const stream_format& stream = {},
                     bool lsb_first = false);
};

} // namespace gr::sparsechan
