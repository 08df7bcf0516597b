// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/continuous_block.h"
#include "standards/lte/lte_standard.h"
#include "standards/nr/nr_standard.h"

#include <gnuradio/sparsechan/lte_rx.h>
#include <gnuradio/sparsechan/nr_rx.h>

namespace gr::sparsechan {
namespace {

template <class Block, class Standard>
typename Block::sptr make_receiver(const char* name,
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
    return make_receiver<lte_rx, lte::standard>("lte_rx", samp_rate, opt, freq_offset, center_freq);
}

nr_rx::sptr nr_rx::make(double samp_rate,
                        const options& opt,
                        double freq_offset,
                        std::optional<double> center_freq)
{
    return make_receiver<nr_rx, nr::standard>("nr_rx", samp_rate, opt, freq_offset, center_freq);
}

} // namespace gr::sparsechan
