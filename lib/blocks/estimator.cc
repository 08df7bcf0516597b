// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/frame_pipeline.h"

#include <gnuradio/sparsechan/estimator.h>

#include <algorithm>
#include <cstring>

namespace gr::sparsechan {
namespace {

/*!
 * The scheduler ends a sink as soon as its input is empty and done. So while a frame is unfinished
 * and no input is waiting, the last item is read but not consumed: that ensures another call.
 */
class estimator_impl : public estimator, public frame_pipeline
{
public:
    estimator_impl(const frame_format& format, const options& opt, const stream_format& stream)
        : gr::sync_block("estimator",
                         io_signature::make(1, 1, sizeof(gr_complex) * format.fft_len()),
                         io_signature::make(0, 1, sizeof(gr_complex) * format.fft_len())),
          frame_pipeline(*this, d_logger, format, opt, stream),
          d_item_size(sizeof(gr_complex) * format.fft_len())
    {
    }

    bool start() override
    {
        begin_stream();
        return true;
    }

    bool stop() override
    {
        retire_all();
        return true;
    }

    void forecast(int noutput_items, gr_vector_int& ninput_items_required) override
    {
        const bool needs_new_item = in_frame() && !has_work();
        ninput_items_required[0] = std::max(noutput_items, needs_new_item ? items_taken() + 1 : 1);
    }

    int work(int noutput_items,
             gr_vector_const_void_star& input_items,
             gr_vector_void_star& output_items) override
    {
        bool is_idle = !begin_work(input_items[0], noutput_items) && items_waiting() == 0;
        do {
            while (frame_job* job = finished_job(std::exchange(is_idle, false)))
                retire(*job);
        } while (feed());
        end_work();

        const bool keeps_last = (in_frame() || has_jobs()) && items_waiting() == 0;
        const int n_passed = noutput_items - keeps_last;
        if (!output_items.empty())
            std::memcpy(output_items[0], input_items[0], n_passed * d_item_size);
        return n_passed;
    }

private:
    const std::size_t d_item_size;
};

} // namespace

estimator::sptr
estimator::make(const frame_format& format, const options& opt, const stream_format& stream)
{
    return gnuradio::make_block_sptr<estimator_impl>(format, opt, stream);
}

} // namespace gr::sparsechan
