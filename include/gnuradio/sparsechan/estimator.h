// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_stream.h>
#include <gnuradio/sync_block.h>

namespace gr::sparsechan {

/*!
 * \brief Publishes the sparse channel and the carrier offset of each frame, on the port `estimate`.
 *
 * An input item is one symbol of fft_len values. The optional outputs repeat the inputs and their
 * tags. Default buffers serve any frame length.
 */
class SPARSECHAN_API estimator : virtual public gr::sync_block, virtual public frame_stream
{
public:
    using sptr = std::shared_ptr<estimator>;

    //! Throws std::invalid_argument, with the name of the first wrong argument and the reason.
    static sptr
    make(const frame_format& format, const options& opt = {}, const stream_format& stream = {});
};

} // namespace gr::sparsechan
