// SPDX-License-Identifier: GPL-3.0-or-later
// The receivers of signals that never pause, but for those with a stream output.
#include "blocks/continuous_block.h"
#include "standards/dab/dab_format.h"
#include "standards/dab/dab_standard.h"
#include "standards/layout_standard.h"
#include "standards/lte/lte_standard.h"
#include "standards/nr/nr_standard.h"

#include <gnuradio/sparsechan/dab_rx.h>
#include <gnuradio/sparsechan/layout_rx.h>
#include <gnuradio/sparsechan/lte_rx.h>
#include <gnuradio/sparsechan/nr_rx.h>

namespace gr::sparsechan {
namespace {

template <class Block, class Standard>
typename Block::sptr make_cellular(const char* name,
                                   double samp_rate,
                                   const options& opt,
                                   double freq_offset,
                                   std::optional<double> center_freq)
{
    auto standard = std::make_unique<Standard>(samp_rate, center_freq);
    const tuning wanted{ freq_offset, standard->stream_rate() };
    return gnuradio::make_block_sptr<estimates_only<Block>>(name, std::move(standard), opt,
                                                            samp_rate, wanted);
}

} // namespace

lte_rx::sptr lte_rx::make(double samp_rate,
                          const options& opt,
                          double freq_offset,
                          std::optional<double> center_freq)
{
    return make_cellular<lte_rx, lte::standard>("lte_rx", samp_rate, opt, freq_offset, center_freq);
}

nr_rx::sptr nr_rx::make(double samp_rate,
                        const options& opt,
                        double freq_offset,
                        std::optional<double> center_freq)
{
    return make_cellular<nr_rx, nr::standard>("nr_rx", samp_rate, opt, freq_offset, center_freq);
}

dab_rx::sptr dab_rx::make(double samp_rate, const options& opt, tuning wanted)
{
    wanted.bandwidth = wanted.bandwidth.value_or(dab::samp_rate);
    return gnuradio::make_block_sptr<estimates_only<dab_rx>>("dab_rx", dab::make_standard(), opt,
                                                             samp_rate, wanted);
}

layout_rx::sptr layout_rx::make(const frame_format& format,
                                int frame_len,
                                bool zero_padded,
                                std::optional<double> samp_rate,
                                const options& opt,
                                const tuning& wanted)
{
    layout_reception plan(format, frame_len, zero_padded, samp_rate, wanted);
    return gnuradio::make_block_sptr<estimates_only<layout_rx>>(
        "layout_rx", std::move(plan.standard), opt, samp_rate, plan.stream);
}

} // namespace gr::sparsechan
