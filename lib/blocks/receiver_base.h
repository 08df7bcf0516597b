// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/receiver.h>
#include <gnuradio/sparsechan/waveform.h>

#include <memory>
#include <optional>

namespace gr::sparsechan {

/*!
 * \brief Samples in, frames out: detection, timing, threads, and the ports `estimate` and
 * `symbols`.
 *
 * A block derives from this and from its public class, constructs gr::block with one complex
 * input, and says in deliver() what it makes of a frame.
 */
class receiver_base : virtual public receiver
{
public:
    ~receiver_base() override;

    std::uint64_t frames_detected() const override;
    std::uint64_t bad_headers() const override;
    std::uint64_t frames_truncated() const override;
    std::uint64_t bad_crcs() const override;

    bool start() override;
    void forecast(int noutput_items, gr_vector_int& required) override;
    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

protected:
    //! Without \p samp_rate, the rate comes from `rx_rate` tags.
    receiver_base(waveform::sptr kind, const options& opt, std::optional<double> samp_rate);

    //! Called in order, on the block's thread, for each frame with a good header, just before its
    //! estimate is published.
    virtual void deliver(const received_frame& frame, const frame_decoder& decoder) = 0;

    //! Within deliver(): the dictionary of the frame's estimate, with `crc_ok`, the stream's tags
    //! and the header's fields.
    pmt::pmt_t estimate_dict();

private:
    class impl;
    std::unique_ptr<impl> d_impl;
};

} // namespace gr::sparsechan
