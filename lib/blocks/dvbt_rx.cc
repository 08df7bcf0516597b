// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/continuous_block.h"
#include "standards/dvbt/dvbt_format.h"
#include "standards/dvbt/dvbt_standard.h"

#include <gnuradio/sparsechan/dvbt_rx.h>

namespace gr::sparsechan {
namespace {

class dvbt_rx_impl : public dvbt_rx, public continuous_block
{
public:
    dvbt_rx_impl(std::unique_ptr<continuous_standard> standard,
                 std::optional<int> fft_len,
                 double samp_rate,
                 const options& opt,
                 const tuning& wanted)
        : gr::block("dvbt_rx",
                    antenna_inputs(opt),
                    io_signature::make(0,
                                       fft_len ? 1 : 0,
                                       static_cast<int>(sizeof(gr_complex)) *
                                           dvbt::n_data_cells(fft_len.value_or(0)))),
          continuous_block(std::move(standard), opt, samp_rate, wanted)
    {
        // With room for a frame, the next can be estimated while this one is decoded.
        if (fft_len)
            set_min_output_buffer(0, 2 * long{ dvbt::frame_len });
    }

private:
    //! The decoders find their place in the code and the interleavers from a packet's start.
    void write(continuous_job& job) override
    {
        d_is_running = d_is_running && job.was_read && !job.is_first;
        if (!job.was_read || (!d_is_running && !*job.reading.find<bool>("starts_packet")))
            return;
        stream_output& output = outputs().front();
        if (!std::exchange(d_is_running, true))
            add_item_tag(0, output.offset(), d_superframe_key, pmt::from_long(superframe_mark));
        for (int symbol = 0; symbol < dvbt::frame_len; ++symbol)
            add_item_tag(0, output.offset() + symbol, d_symbol_key, pmt::from_long(symbol));
        output.write(job.reading.cells.data(), dvbt::frame_len);
    }

    static constexpr long superframe_mark = 0xAA;
    const pmt::pmt_t d_superframe_key = pmt::intern("superframe_start"),
                     d_symbol_key = pmt::intern("symbol_index");
    bool d_is_running = false;
};

} // namespace

dvbt_rx::sptr dvbt_rx::make(std::optional<int> fft_len,
                            std::optional<double> samp_rate,
                            const options& opt,
                            tuning wanted)
{
    tuner::check(wanted);
    const double width = wanted.bandwidth.value_or(
        samp_rate ? likely_bandwidth(checked_rate(samp_rate)) : dvbt::channel_widths[0]);
    const double own_rate = width * dvbt::rate_over_width,
                 input_rate = samp_rate.value_or(own_rate);
    const bool keeps_rate = !wanted.real_valued && dvbt::can_cut_at(input_rate / own_rate);
    const double stream_rate = wanted.bandwidth.emplace(keeps_rate ? input_rate : own_rate);
    return gnuradio::make_block_sptr<dvbt_rx_impl>(
        dvbt::make_standard(fft_len, stream_rate / own_rate), fft_len, input_rate, opt, wanted);
}

double dvbt_rx::likely_bandwidth(double samp_rate)
{
    for (const double width : dvbt::channel_widths)
        if (width * dvbt::rate_over_width * dvbt::occupied_share <= samp_rate)
            return width;
    return samp_rate / dvbt::rate_over_width;
}

} // namespace gr::sparsechan
