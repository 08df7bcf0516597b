// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/frame_collector.h"
#include "blocks/frame_llrs.h"
#include "blocks/frame_runner.h"
#include "blocks/throttled_log.h"

namespace gr::sparsechan {

//! A format and options, with an estimator for each thread. A setter replaces the whole.
struct frame_method {
    frame_format format;
    options opt;
    std::vector<frame_estimator> estimators;
};

//! One frame on its way through a block.
struct symbol_job {
    collected_frame frame;
    std::shared_ptr<frame_method> method;
    bool wants_pdu = false, wants_llrs = false;

    channel_estimate estimate;
    pmt::pmt_t pdu;
    int n_rows = 0;              //!< Symbols after the sync words.
    gr_complex* cells = nullptr; //!< In the output buffer, in `own_cells`, or unwanted.
    std::vector<gr_complex> own_cells;
    std::vector<float> precisions, llrs; //!< Port after port, like the cells.
    bool has_all_llrs = true;

    std::size_t cells_per_port() const
    {
        return static_cast<std::size_t>(n_rows) * method->format.fft_len();
    }
};

//! All that the estimator and the equalizer share: collect, estimate, publish, count.
template <class Block>
class symbol_block : virtual public frame_stream, public frame_runner<symbol_job, Block>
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
    symbol_block(const frame_format& format,
                 const options& opt,
                 const stream_format& stream,
                 bit_order llr_order = bit_order::msb_first);

    //! Before a job is processed: where its cells go, and whether it has LLRs. By default neither.
    virtual void choose_outputs(symbol_job&) {}
    const frame_collector& collector() const { return d_collector; }

private:
    void begin_stream() final { d_collector.restart(); }
    bool holds_input() const final { return d_collector.in_frame(); }
    void apply_changes(std::uint64_t) final { d_method = std::atomic_load(&d_latest_method); }
    std::optional<std::size_t> cut(input_window& window, symbol_job& job) final;
    void process(symbol_job& job, int worker) final;
    void publish(symbol_job& job) final;
    void replace_method(const frame_format& format, options opt);

    const int d_fft_len, d_n_ports;
    const antenna_array d_antennas;
    frame_collector d_collector;
    message_port& d_port;
    throttled_log d_log;
    std::atomic<std::uint64_t> d_frames = 0, d_invalid_frames = 0;
    bool d_told_of_strays = false;

    std::mutex d_setter_mutex;
    std::shared_ptr<frame_method> d_latest_method; //!< Read and written atomically.
    std::shared_ptr<frame_method> d_method;
    std::vector<frame_llrs> d_demappers;
};

//! Grows, but never shrinks, so that frames of mixed lengths do not clear it over and over.
template <class Value>
Value* room_for(std::size_t count, std::vector<Value>& values)
{
    values.resize(std::max(values.size(), count));
    return values.data();
}

} // namespace gr::sparsechan
