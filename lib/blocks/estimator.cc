// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/symbol_block.h"

#include <gnuradio/sparsechan/estimator.h>

#include <algorithm>
#include <cstring>

namespace gr::sparsechan {
namespace {

class estimator_impl : public estimator, public symbol_block<gr::sync_block>
{
public:
    estimator_impl(const frame_format& format, const options& opt, const stream_format& stream)
        : gr::sync_block("estimator",
                         io_signature::make(1, 1, sizeof(gr_complex) * format.fft_len()),
                         io_signature::make(0, 1, sizeof(gr_complex) * format.fft_len())),
          symbol_block(format, opt, stream), d_item_size(sizeof(gr_complex) * format.fft_len())
    {
        set_tag_propagation_policy(TPP_ALL_TO_ALL);
    }

    //! A held item may be all the input there is, and `run` consumes for itself.
    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override
    {
        return work(std::min(ninput_items[0], noutput_items), input_items, output_items);
    }

    //! The output repeats the input, in step with it, and not frame by frame.
    int work(int n_items,
             gr_vector_const_void_star& input_items,
             gr_vector_void_star& output_items) override
    {
        const int n_passed = run(input_items[0], n_items);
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
