// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/symbol_block.h"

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

class equalizer_impl : public equalizer, public symbol_block<gr::block>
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
          symbol_block(
              format, opt, stream, lsb_first ? bit_order::lsb_first : bit_order::msb_first),
          d_length_key(pmt::intern(stream.length_tag_key.empty() ? stream_format().length_tag_key
                                                                 : stream.length_tag_key))
    {
        set_min_output_buffer(symbol_port,
                              std::max(buffered_cells / format.fft_len(), buffered_symbols));
        set_min_output_buffer(llr_port, buffered_llrs);
    }

private:
    void choose_outputs(symbol_job& job) override
    {
        job.wants_llrs = outputs().size() > llr_port;
        // With one thread no other frame is on its way, so this one can be made in place.
        void* in_place = threads() == 1 ? outputs()[symbol_port].room_for(job.n_rows) : nullptr;
        const auto n_cells = static_cast<std::size_t>(job.n_rows) * job.method->format.fft_len();
        job.cells =
            in_place ? static_cast<gr_complex*>(in_place) : room_for(n_cells, job.own_cells);
    }

    //! The tags of the sync words move to the first symbol that is left, but for their pilots.
    void write(symbol_job& job) override
    {
        if (job.n_rows == 0)
            return;
        const collected_frame& frame = job.frame;
        write_frame(symbol_port, job.cells, job.n_rows, frame);
        if (!job.llrs.empty())
            write_frame(llr_port, job.llrs.data(), static_cast<long>(job.llrs.size()), frame);

        const std::uint64_t first_row = frame.offset + (frame.view.n_symbols - job.n_rows);
        const std::uint64_t offset = outputs()[symbol_port].offset();
        for (const tag_t& tag : frame.other_tags)
            if (tag.offset >= first_row || !collector().is_pilot_tag(tag))
                add_item_tag(symbol_port, offset + (std::max(tag.offset, first_row) - first_row),
                             tag.key, tag.value, tag.srcid);
    }

    void write_frame(int port, const void* items, long length, const collected_frame& frame)
    {
        outputs()[port].write(items, length);
        const std::uint64_t offset = outputs()[port].offset();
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
