// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/frame_pipeline.h"
#include "blocks/estimate_pdu.h"
#include "em/require.h"

#include <gnuradio/block_detail.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

int checked_threads(const options& opt)
{
    opt.check();
    return opt.threads;
}

//! Grows, but never shrinks, so that frames of mixed lengths do not clear it over and over.
template <class Value>
Value* room_for(std::size_t count, std::vector<Value>& values)
{
    values.resize(std::max(values.size(), count));
    return values.data();
}

} // namespace

frame_pipeline::frame_pipeline(gr::block& owner,
                               gr::logger_ptr logger,
                               const frame_format& format,
                               const options& opt,
                               const stream_format& stream,
                               bit_order llr_order)
    : d_owner(owner), d_fft_len(format.fft_len()),
      d_collector(format, stream, /*may_borrow=*/opt.threads == 1),
      d_port(owner, "estimate", estimate_pdu_bytes(d_fft_len)), d_log(std::move(logger)),
      d_demappers(checked_threads(opt), frame_llrs(llr_order)),
      d_pool(opt.threads, [this](frame_job& job, int worker) { run(job, worker); })
{
    replace_method(format, opt);
}

void frame_pipeline::set_format(const frame_format& format)
{
    require(format.fft_len() == d_fft_len, "fft_len", "cannot change from ", d_fft_len, " to ",
            format.fft_len(), ": it is the size of the block's items");
    const std::lock_guard lock(d_setter_mutex);
    replace_method(format, d_latest_method->opt);
}

void frame_pipeline::set_options(const options& opt)
{
    const std::lock_guard lock(d_setter_mutex);
    replace_method(d_latest_method->format, opt);
}

//! The caller's thread plans the FFTs, so that the stream is not held up.
void frame_pipeline::replace_method(const frame_format& format, const options& opt)
{
    auto method = std::make_shared<frame_method>(frame_method{ format, opt, {} });
    for (int worker = 0; worker < d_pool.threads(); ++worker)
        method->estimators.emplace_back(format, opt);
    std::atomic_store(&d_latest_method, method);
}

void frame_pipeline::begin_stream()
{
    d_restarted = in_frame();
    d_window.offset = d_window.end = d_owner.nitems_read(0);
}

void frame_pipeline::retire_all()
{
    d_port.set_waits(false);
    while (frame_job* job = finished_job(/*wait=*/true))
        retire(*job);
    d_port.flush();
    d_port.set_waits(true);
}

bool frame_pipeline::begin_work(const void* items, int count)
{
    const int taken = items_taken();
    d_window.symbols = static_cast<const gr_complex*>(items) + std::ptrdiff_t{ taken } * d_fft_len;
    d_window.end = d_window.offset + (count - taken);
    d_owner.detail()->get_tags_in_range(d_tags, 0, d_window.offset, d_window.end,
                                        d_owner.unique_id());
    d_window.tags = d_tags.data();
    d_window.tags_end = d_tags.data() + d_tags.size();
    d_method = std::atomic_load(&d_latest_method);
    d_wants_pdus = d_port.connected();
    return !d_window.empty();
}

int frame_pipeline::items_waiting() const
{
    const auto reader = d_owner.detail()->input(0);
    const gr::thread::scoped_lock lock(*reader->mutex());
    return reader->items_available() - items_taken();
}

//! No more of this stream will come.
bool frame_pipeline::is_cut_off() const
{
    const auto reader = d_owner.detail()->input(0);
    const gr::thread::scoped_lock lock(*reader->mutex());
    return d_restarted || (reader->done() && reader->items_available() == items_taken());
}

bool frame_pipeline::feed(const frame_outputs& outputs)
{
    frame_job& job = d_pool.draft();
    if (d_restarted || !d_collector.collect(d_window, d_method->format, job.frame)) {
        if (!d_told_of_strays && stray_symbols() > 0) {
            d_told_of_strays = true;
            d_log.warn("symbols outside any frame are skipped: a frame starts at a length tag, "
                       "unless frame_len is set");
        }
        if (!in_frame() || !is_cut_off())
            return false;
        d_collector.cut_short(job.frame, "the stream ends inside it");
        d_restarted = false;
    }
    submit(job, outputs);
    return true;
}

void frame_pipeline::submit(frame_job& job, const frame_outputs& outputs)
{
    if (job.method != d_method)
        job.method = d_method;
    job.wants_pdu = d_wants_pdus;
    job.wants_llrs = outputs.llrs;
    job.n_rows = std::max(job.frame.view.n_symbols - d_method->format.n_sync_words(), 0);
    if (!outputs.cells)
        job.cells = nullptr;
    else if (d_pool.threads() == 1 && job.n_rows <= outputs.n_rows)
        job.cells = outputs.room;
    else
        job.cells = room_for(static_cast<std::size_t>(job.n_rows) * d_fft_len, job.own_cells);
    d_pool.submit(static_cast<std::size_t>(job.frame.view.n_symbols) * d_fft_len);
}

//! On any of the pool's threads.
void frame_pipeline::run(frame_job& job, int worker)
{
    const collected_frame& frame = job.frame;
    const std::size_t n_cells = static_cast<std::size_t>(job.n_rows) * d_fft_len;
    const equalized_view equalized{ job.cells,
                                    job.wants_llrs ? room_for(n_cells, job.precisions) : nullptr };
    if (frame.status == frame_status::ok) {
        job.method->estimators[worker].compute(frame.view, job.estimate, equalized);
    } else {
        job.estimate.reject(frame.status, d_fft_len, frame.view.n_symbols);
        std::fill_n(equalized.cells, equalized.cells ? n_cells : 0, gr_complex(0));
        std::fill_n(equalized.precisions, equalized.precisions ? n_cells : 0, 0.0f);
    }

    job.llrs.clear();
    job.has_all_llrs = !job.wants_llrs || d_demappers[worker].compute(
                                              job.method->format, frame.view, equalized, job.llrs);
    if (job.wants_pdu)
        job.pdu = make_estimate_pdu(job.estimate, frame.offset, frame.samp_rate, frame.user_tags);
}

frame_job* frame_pipeline::finished_job(bool wait)
{
    return has_jobs() && (wait || d_pool.full()) ? &d_pool.wait() : d_pool.ready();
}

void frame_pipeline::retire(frame_job& job)
{
    report(job);
    if (job.pdu)
        d_port.defer(std::exchange(job.pdu, nullptr));
    d_pool.pop();
}

void frame_pipeline::report(const frame_job& job)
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
}

} // namespace gr::sparsechan
