// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/symbol_block.h"
#include "blocks/estimate_pdu.h"
#include "blocks/tag_keys.h"
#include "em/require.h"

#include <gnuradio/sync_block.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! It turns an `offset` into a time. Null when the sample rate is not known.
pmt::pmt_t symbol_rate_of(const frame_format& format, double samp_rate)
{
    const int cycle = static_cast<int>(format.cp_len().size());
    return samp_rate > 0 ? pmt::from_double(samp_rate * cycle /
                                            static_cast<double>(format.symbol_start(cycle)))
                         : nullptr;
}

} // namespace

template <class Block>
symbol_block<Block>::symbol_block(const frame_format& format,
                                  const options& opt,
                                  const stream_format& stream,
                                  bit_order llr_order)
    : frame_runner<symbol_job, Block>(opt), d_fft_len(format.fft_len()), d_n_ports(format.ports()),
      d_antennas(opt.antennas), d_collector(format, stream, /*may_borrow=*/opt.threads == 1),
      d_port(this->add_message_port("estimate",
                                    estimate_pdu_bytes(d_antennas.size() * d_n_ports * d_fft_len))),
      d_log(this->d_logger), d_demappers(opt.threads, frame_llrs(llr_order))
{
    replace_method(format, opt);
}

template <class Block>
void symbol_block<Block>::set_format(const frame_format& format)
{
    require(format.fft_len() == d_fft_len, "fft_len", "cannot change from ", d_fft_len, " to ",
            format.fft_len(), ": it is the size of the block's items");
    require(format.ports() == d_n_ports, "ports", "cannot change from ", d_n_ports, " to ",
            format.ports(), " in a block that has been made");
    const std::lock_guard lock(d_setter_mutex);
    replace_method(format, d_latest_method->opt);
}

template <class Block>
void symbol_block<Block>::set_options(const options& opt)
{
    const std::lock_guard lock(d_setter_mutex);
    replace_method(d_latest_method->format, opt);
}

//! The caller's thread plans the FFTs, so that the stream is not held up.
template <class Block>
void symbol_block<Block>::replace_method(const frame_format& format, options opt)
{
    opt.antennas = d_antennas;
    auto method = std::make_shared<frame_method>(frame_method{ format, opt, {} });
    for (int worker = 0; worker < this->threads(); ++worker)
        method->estimators.emplace_back(format, opt).prepare();
    std::atomic_store(&d_latest_method, method);
}

template <class Block>
std::optional<std::size_t> symbol_block<Block>::cut(input_window& window, symbol_job& job)
{
    if (!d_collector.collect(window, d_method->format, job.frame)) {
        if (stray_symbols() > 0 && !std::exchange(d_told_of_strays, true))
            d_log.warn("symbols outside any frame are skipped: a frame starts at a length tag, "
                       "unless frame_len is set");
        return std::nullopt;
    }
    if (job.method != d_method)
        job.method = d_method;
    job.wants_pdu = d_port.connected();
    job.n_rows = std::max(job.frame.view.n_symbols - d_method->format.n_sync_words(), 0);
    choose_outputs(job);
    return static_cast<std::size_t>(job.frame.view.n_symbols) * d_fft_len * d_antennas.size();
}

template <class Block>
void symbol_block<Block>::process(symbol_job& job, int worker)
{
    const collected_frame& frame = job.frame;
    const std::size_t n_cells = d_n_ports * job.cells_per_port();
    const equalized_view equalized{ job.cells,
                                    job.wants_llrs ? room_for(n_cells, job.precisions) : nullptr };
    if (frame.status == frame_status::ok) {
        job.method->estimators[worker].compute(frame.view, job.estimate, equalized);
    } else {
        job.estimate.reject(frame.status, d_fft_len, frame.view.n_symbols, d_antennas.size(),
                            d_n_ports);
        std::fill_n(equalized.cells, equalized.cells ? n_cells : 0, gr_complex(0));
        std::fill_n(equalized.precisions, equalized.precisions ? n_cells : 0, 0.0f);
    }

    job.llrs.clear();
    job.has_all_llrs = !job.wants_llrs || d_demappers[worker].compute(
                                              job.method->format, frame.view, equalized, job.llrs);
    if (job.wants_pdu)
        job.pdu = make_estimate_pdu(
            job.estimate, frame.offset, frame.samp_rate, frame.user_tags,
            { { tag_keys().symbol_rate, symbol_rate_of(job.method->format, frame.samp_rate) } });
}

template <class Block>
void symbol_block<Block>::publish(symbol_job& job)
{
    ++d_frames;
    if (!job.estimate.valid()) {
        ++d_invalid_frames;
        d_log.warn("the frame at symbol ", job.frame.offset, " is not valid: ",
                   job.frame.fault ? job.frame.fault : to_string(job.estimate.status));
    } else if (!job.has_all_llrs) {
        d_log.warn("the frame at symbol ", job.frame.offset,
                   " has cells with no LLRs: they need a constellation of 2, 4, 8... points");
    }
    if (job.pdu)
        d_port.defer(std::exchange(job.pdu, nullptr));
}

template class symbol_block<gr::block>;
template class symbol_block<gr::sync_block>;

} // namespace gr::sparsechan
