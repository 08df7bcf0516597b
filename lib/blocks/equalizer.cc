// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/frame_pipeline.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/sparsechan/equalizer.h>

#include <algorithm>
#include <array>

namespace gr::sparsechan {
namespace {

constexpr int symbol_port = 0, llr_port = 1;

// The tagged-stream blocks that follow an equalizer need a whole frame in their input buffer.
constexpr int buffered_cells = 1 << 17;
constexpr int buffered_symbols = 128;
constexpr int buffered_llrs = 1 << 19;

//! One output during a work call.
template <class Value>
struct output {
    Value* next = nullptr;
    int room = 0; //!< In items, as are the rest.
    std::uint64_t offset = 0;
    int width = 1;
    int n_sent = 0; //!< Of the frame that is going out.

    //! Sends what fits of a frame of \p count items, and says whether that was the last of it.
    bool send(const Value* frame, int count)
    {
        const int n_items = std::min(count - n_sent, room);
        const std::size_t n_values = static_cast<std::size_t>(n_items) * width;
        if (frame != next) // Otherwise it was computed in place.
            std::copy_n(frame + static_cast<std::size_t>(n_sent) * width, n_values, next);
        next += n_values;
        room -= n_items;
        offset += n_items;
        n_sent += n_items;
        return n_sent == count;
    }
};

class equalizer_impl : public equalizer, public frame_pipeline
{
public:
    equalizer_impl(const frame_format& format,
                   const options& opt,
                   const stream_format& stream,
                   bool lsb_first)
        : gr::block(
              "equalizer",
              io_signature::make(1, 1, sizeof(gr_complex) * format.fft_len()),
              io_signature::make2(1, 2, sizeof(gr_complex) * format.fft_len(), sizeof(float))),
          frame_pipeline(*this,
                         d_logger,
                         format,
                         opt,
                         stream,
                         lsb_first ? bit_order::lsb_first : bit_order::msb_first),
          d_length_key(pmt::intern(stream.length_tag_key.empty() ? stream_format().length_tag_key
                                                                 : stream.length_tag_key))
    {
        d_symbols.width = format.fft_len();
        set_tag_propagation_policy(TPP_DONT);
        set_min_output_buffer(symbol_port,
                              std::max(buffered_cells / format.fft_len(), buffered_symbols));
        set_min_output_buffer(llr_port, buffered_llrs);
    }

    bool start() override
    {
        begin_stream();
        return true;
    }

    //! Symbols that are not out yet go the way of those in the buffers, which a restart empties.
    bool stop() override
    {
        retire_all();
        reset_outputs();
        return true;
    }

    void forecast(int, gr_vector_int& ninput_items_required) override
    {
        ninput_items_required[0] = has_work() ? 0 : 1;
    }

    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override
    {
        open_outputs(noutput_items, output_items);
        bool is_idle = !begin_work(input_items[0], std::min(ninput_items[0], d_symbols.room));
        while (send_frames(std::exchange(is_idle, false)) &&
               feed({ /*cells=*/true, d_has_llrs, d_symbols.next, d_symbols.room })) {
        }
        end_work();
        consume_each(items_taken());
        produce(symbol_port, static_cast<int>(d_symbols.offset - nitems_written(symbol_port)));
        if (d_has_llrs)
            produce(llr_port, static_cast<int>(d_llrs.offset - nitems_written(llr_port)));
        return WORK_CALLED_PRODUCE;
    }

private:
    template <class Value>
    void open_output(output<Value>& out, int port, void* items, int room)
    {
        out.next = static_cast<Value*>(items);
        out.room = room;
        out.offset = nitems_written(port);
    }

    void open_outputs(int noutput_items, const gr_vector_void_star& output_items)
    {
        open_output(d_symbols, symbol_port, output_items[symbol_port], noutput_items);
        d_has_llrs = output_items.size() > llr_port;
        if (d_has_llrs) {
            // noutput_items is the least room of any output, but a symbol has many bits.
            const auto buffer = detail()->output(llr_port);
            gr::thread::scoped_lock lock(*buffer->mutex());
            const int room = buffer->space_available();
            lock.unlock();
            open_output(d_llrs, llr_port, output_items[llr_port], room);
        }
    }

    //! False when an output is full.
    bool send_frames(bool wait)
    {
        while (frame_job* job = finished_job(std::exchange(wait, false))) {
            if (!std::exchange(d_is_sending, true))
                add_tags(*job);
            const bool symbols_are_out = d_symbols.send(job->cells, job->n_rows);
            const bool llrs_are_out =
                !d_has_llrs || d_llrs.send(job->llrs.data(), static_cast<int>(job->llrs.size()));
            if (!symbols_are_out || !llrs_are_out)
                return false;
            retire(*job);
            reset_outputs();
        }
        return true;
    }

    void reset_outputs()
    {
        d_is_sending = false;
        d_symbols.n_sent = d_llrs.n_sent = 0;
    }

    //! The tags of the sync words move to the first symbol that is left, but for their pilots.
    void add_tags(const frame_job& job)
    {
        if (job.n_rows == 0)
            return;
        const collected_frame& frame = job.frame;
        add_frame_tags(symbol_port, d_symbols.offset, job.n_rows, frame);
        if (d_has_llrs && !job.llrs.empty())
            add_frame_tags(llr_port, d_llrs.offset, static_cast<long>(job.llrs.size()), frame);

        const std::uint64_t first_row = frame.offset + (frame.view.n_symbols - job.n_rows);
        for (const tag_t& tag : frame.other_tags)
            if (tag.offset >= first_row || !collector().is_pilot_tag(tag))
                add_item_tag(symbol_port,
                             d_symbols.offset + (std::max(tag.offset, first_row) - first_row),
                             tag.key, tag.value, tag.srcid);
    }

    void add_frame_tags(int port, std::uint64_t offset, long length, const collected_frame& frame)
    {
        tag_t& length_tag = d_length_tags[port];
        if (length != d_tagged_lengths[port]) {
            d_tagged_lengths[port] = length;
            length_tag.key = d_length_key;
            length_tag.value = pmt::from_long(length);
        }
        length_tag.offset = offset;
        add_item_tag(port, length_tag);
        for (const tag_t& tag : frame.user_tags)
            add_item_tag(port, offset, tag.key, tag.value, tag.srcid);
    }

    const pmt::pmt_t d_length_key;
    output<gr_complex> d_symbols;
    output<float> d_llrs;
    bool d_has_llrs = false;
    bool d_is_sending = false;
    // Kept from frame to frame, since most streams have one length.
    std::array<tag_t, 2> d_length_tags;
    std::array<long, 2> d_tagged_lengths = {};
};

} // namespace

equalizer::sptr equalizer::make(const frame_format& format,
                                const options& opt,
                                const stream_format& stream,
                                bool lsb_first)
{
    return gnuradio::make_block_sptr<equalizer_impl>(format, opt, stream, lsb_first);
}

} // namespace gr::sparsechan
