// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/frame_collector.h"
#include "blocks/frame_llrs.h"
#include "blocks/message_port.h"
#include "blocks/ordered_pool.h"
#include "blocks/throttled_log.h"

#include <gnuradio/block.h>

namespace gr::sparsechan {

//! A format and options, with an estimator for each thread. A setter replaces the whole.
struct frame_method {
    frame_format format;
    options opt;
    std::vector<frame_estimator> estimators;
};

//! What is wanted of a frame besides its estimate.
struct frame_outputs {
    bool cells = false;
    bool llrs = false;
    //! Where the cells may go at once, if they are no more than `n_rows` symbols.
    gr_complex* room = nullptr;
    int n_rows = 0;
};

//! One frame on its way through a block.
struct frame_job {
    collected_frame frame;
    std::shared_ptr<frame_method> method;
    bool wants_pdu = false, wants_llrs = false;

    channel_estimate estimate;
    pmt::pmt_t pdu;
    int n_rows = 0;              //!< Symbols after the sync words.
    gr_complex* cells = nullptr; //!< In the caller's room, or in `own_cells`.
    std::vector<gr_complex> own_cells;
    std::vector<float> precisions, llrs;
    bool has_all_llrs = true;
};

/*!
 * \brief All that the estimator and the equalizer share: collect, estimate, publish, count.
 *
 * In a work call, a block calls begin_work(), then feed() until it says no, takes each result
 * from finished_job() to retire(), and calls end_work().
 */
class frame_pipeline : virtual public frame_stream
{
public:
    void set_format(const frame_format& format) override;
    void set_options(const options& opt) override;
    void set_frame_len(int frame_len) override { d_collector.set_frame_len(frame_len); }
    void set_samp_rate(double samp_rate) override { d_collector.set_samp_rate(samp_rate); }
    std::uint64_t frames() const override { return d_frames; }
    std::uint64_t invalid_frames() const override { return d_invalid_frames; }
    std::uint64_t stray_symbols() const override { return d_collector.stray_symbols(); }

protected:
    frame_pipeline(gr::block& owner,
                   gr::logger_ptr logger,
                   const frame_format& format,
                   const options& opt,
                   const stream_format& stream,
                   bit_order llr_order = bit_order::msb_first);

    //! For start(). After unlock() too, the scheduler has emptied the buffers and counts from 0.
    void begin_stream();
    //! For stop(): publishes the estimates of the frames in flight.
    void retire_all();
    //! Opens the first \p count unconsumed items. Says whether any of them is new.
    bool begin_work(const void* items, int count);
    //! Sends the next frame off to be estimated. False when the input has no further one.
    bool feed(const frame_outputs& outputs = {});
    //! The oldest frame, if it is done. It is waited for when asked, or when no more can be fed.
    frame_job* finished_job(bool wait);
    //! Counts that frame, and publishes its estimate by end_work().
    void retire(frame_job& job);
    void end_work() { d_port.flush(); }

    //! Unconsumed items that feed() has taken.
    int items_taken() const { return static_cast<int>(d_window.offset - d_owner.nitems_read(0)); }
    //! Items in the input buffer that it has not.
    int items_waiting() const;
    bool in_frame() const { return d_collector.in_frame(); }
    bool has_jobs() const { return !d_pool.empty(); }
    //! Whether there is something to do even if no input comes.
    bool has_work() const { return has_jobs() || (in_frame() && is_cut_off()); }
    const frame_collector& collector() const { return d_collector; }

private:
    void replace_method(const frame_format& format, const options& opt);
    bool is_cut_off() const;
    void submit(frame_job& job, const frame_outputs& outputs);
    void run(frame_job& job, int worker);
    void report(const frame_job& job);

    gr::block& d_owner;
    const int d_fft_len;
    frame_collector d_collector;
    message_port d_port;
    throttled_log d_log;
    std::atomic<std::uint64_t> d_frames = 0, d_invalid_frames = 0;
    bool d_told_of_strays = false;

    std::mutex d_setter_mutex;
    std::shared_ptr<frame_method> d_latest_method; //!< Read and written atomically.
    std::shared_ptr<frame_method> d_method;

    bool d_restarted = false; //!< The open frame is of an earlier stream.
    std::vector<tag_t> d_tags;
    symbol_window d_window;
    bool d_wants_pdus = false;

    std::vector<frame_llrs> d_demappers;
    ordered_pool<frame_job> d_pool; //!< Last, so that its threads end before the rest goes.
};

} // namespace gr::sparsechan
