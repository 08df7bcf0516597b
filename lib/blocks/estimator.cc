// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/symbol_block.h"
#include "em/require.h"

#include <gnuradio/sparsechan/estimator.h>

#include <algorithm>
#include <cstring>

namespace gr::sparsechan {
namespace {

class estimator_impl : public estimator, public symbol_block<gr::sync_block>
{
public:
    estimator_impl(const frame_format& format, const options& opt, const stream_format& stream)
        : gr::sync_block(
              "estimator",
              inputs_for(opt.antennas.size(), sizeof(gr_complex) * format.fft_len()),
              io_signature::make(0, opt.antennas.size(), sizeof(gr_complex) * format.fft_len())),
          symbol_block(format, opt, stream), d_item_size(sizeof(gr_complex) * format.fft_len())
    {
        set_tag_propagation_policy(TPP_ONE_TO_ONE);
    }

    bool check_topology(int n_inputs, int n_outputs) override
    {
        require(n_outputs == 0 || n_outputs == n_inputs, "estimator",
                "connect none of its outputs or all ", n_inputs, ", not ", n_outputs);
        return symbol_block::check_topology(n_inputs, n_outputs);
    }

    //! A held item may be all the input there is, and `run` consumes for itself.
    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override
    {
        const int n_items = *std::min_element(ninput_items.begin(), ninput_items.end());
        return work(std::min(n_items, noutput_items), input_items, output_items);
    }

    //! Each output repeats its input, in step with it, and not frame by frame.
    int work(int n_items,
             gr_vector_const_void_star& input_items,
             gr_vector_void_star& output_items) override
    {
        const int n_passed = run(input_items, n_items);
        for (std::size_t port = 0; port < output_items.size(); ++port)
            std::memcpy(output_items[port], input_items[port], n_passed * d_item_size);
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
