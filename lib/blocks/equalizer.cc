// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/symbol_block.h"

#include <gnuradio/sparsechan/equalizer.h>
#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <array>

namespace gr::sparsechan {
namespace {

// The tagged-stream blocks that follow an equalizer need a whole frame in their input buffer.
constexpr int buffered_cells = 1 << 17;
constexpr int buffered_symbols = 128;
constexpr int buffered_llrs = 1 << 19;

//! The symbols of each of the format's ports, and then, if they are wanted, the LLRs of each.
io_signature::sptr outputs_for(const frame_format& format)
{
    std::vector<int> sizes(format.ports(), static_cast<int>(sizeof(gr_complex)) * format.fft_len());
    sizes.push_back(sizeof(float));
    return io_signature::makev(format.ports(), 2 * format.ports(), sizes);
}

class equalizer_impl : public equalizer, public symbol_block<gr::block>
{
public:
    equalizer_impl(const frame_format& format,
                   const options& opt,
                   const stream_format& stream,
                   bool lsb_first)
        : gr::block("equalizer",
                    inputs_for(opt.antennas.size(), sizeof(gr_complex) * format.fft_len()),
                    outputs_for(format)),
          symbol_block(
              format, opt, stream, lsb_first ? bit_order::lsb_first : bit_order::msb_first),
          d_length_key(pmt::intern(stream.length_tag_key.empty() ? stream_format().length_tag_key
                                                                 : stream.length_tag_key)),
          d_n_ports(format.ports())
    {
        // GNU Radio appends to its list of sizes, so the outputs must come in order.
        const int n_symbols = std::max(buffered_cells / format.fft_len(), buffered_symbols);
        for (int output = 0; output < 2 * d_n_ports; ++output)
            set_min_output_buffer(output, output < d_n_ports ? n_symbols : buffered_llrs);
    }

private:
    int n_outputs() { return static_cast<int>(outputs().size()); }

    void choose_outputs(symbol_job& job) override
    {
        job.wants_llrs = n_outputs() > d_n_ports;
        // With one thread no other frame is on its way, so this one can be made in place.
        void* in_place =
            threads() == 1 && d_n_ports == 1 ? outputs()[0].room_for(job.n_rows) : nullptr;
        job.cells = in_place ? static_cast<gr_complex*>(in_place)
                             : room_for(d_n_ports * job.cells_per_port(), job.own_cells);
    }

    void write(symbol_job& job) override
    {
        if (job.n_rows == 0)
            return;
        const collected_frame& frame = job.frame;
        const long n_llrs = static_cast<long>(job.llrs.size()) / d_n_ports;
        for (int port = 0; port < d_n_ports; ++port) {
            write_frame(port, job.cells + port * job.cells_per_port(), job.n_rows, frame);
            write_symbol_tags(port, job.n_rows, frame);
            if (n_llrs > 0 && d_n_ports + port < n_outputs())
                write_frame(d_n_ports + port, &job.llrs[port * n_llrs], n_llrs, frame);
        }
    }

    //! The tags of the sync words move to the first symbol that is left, but for their pilots.
    void write_symbol_tags(int port, int n_rows, const collected_frame& frame)
    {
        const std::uint64_t first_row = frame.offset + (frame.view.n_symbols - n_rows);
        const std::uint64_t offset = outputs()[port].offset();
        for (const tag_t& tag : frame.other_tags)
            if (tag.offset >= first_row || !collector().is_pilot_tag(tag))
                add_item_tag(port, offset + (std::max(tag.offset, first_row) - first_row), tag.key,
                             tag.value, tag.srcid);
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
    const int d_n_ports;
    // Kept from frame to frame, since most streams have one length.
    std::array<tag_t, 2 * limits::max_ports> d_length_tags;
    std::array<long, 2 * limits::max_ports> d_tagged_lengths = {};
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
