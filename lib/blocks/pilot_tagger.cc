// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/buffer_limits.h"
#include "blocks/radio_clock.h"
#include "blocks/tag_values.h"
#include "em/require.h"

#include <gnuradio/sparsechan/pilot_tagger.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

namespace gr::sparsechan {
namespace {

//! A format with no cells, for its checks of its arguments and its limit on the frame's length.
frame_format blank_format(int fft_len, int ports)
{
    return frame_format(
        { fft_len, { 0 }, carrier_sets{}, carrier_sets{}, {}, symbol_sets{}, {}, ports });
}

class pilot_tagger_impl : public pilot_tagger
{
public:
    pilot_tagger_impl(const frame_format& format,
                      int frame_len,
                      const symbol_sets& pilots,
                      const std::string& length_tag_key,
                      const std::string& pilot_tag_key)
        : gr::sync_block("pilot_tagger",
                         io_signature::make(1, 1, sizeof(gr_complex) * format.fft_len()),
                         io_signature::make(1, 1, sizeof(gr_complex) * format.fft_len())),
          d_fft_len(format.fft_len()), d_n_ports(format.ports()),
          d_max_symbols(format.max_symbols()), d_length_key(tag_values::key(length_tag_key)),
          d_pilot_key(tag_values::key(pilot_tag_key))
    {
        require(length_tag_key != pilot_tag_key, "pilot_tag_key", "is also the length_tag_key");
        set_frame_len(frame_len);
        set_pilots(pilots);
    }

    void set_frame_len(int frame_len) final
    {
        require(frame_len >= 1 && frame_len <= d_max_symbols, "frame_len", "must be from 1 to ",
                d_max_symbols, " at this FFT length, not ", frame_len);
        const std::lock_guard lock(d_mutex);
        d_next.length = frame_len;
        d_next.length_value = pmt::from_long(frame_len);
        d_has_changed = true;
    }

    void set_pilots(const symbol_sets& pilots) final
    {
        std::vector<pmt::pmt_t> rows;
        for (const auto& cells : pilots) {
            const auto row = pmt::init_c32vector(cells.size(), cells);
            require(cells.empty() ||
                        tag_values::cells(row, static_cast<std::size_t>(d_n_ports) * d_fft_len),
                    "pilots", "row ", rows.size(), " must be empty or have fft_len = ", d_fft_len,
                    " finite values", d_n_ports > 1 ? " for each port" : "");
            const bool is_blank = std::all_of(cells.begin(), cells.end(),
                                              [](gr_complex cell) { return cell == 0.0f; });
            rows.push_back(is_blank || !d_pilot_key ? nullptr : row);
        }
        const std::lock_guard lock(d_mutex);
        d_next.pilots = std::move(rows);
        d_has_changed = true;
    }

    int ports() const final { return d_n_ports; }

    bool check_topology(int, int n_outputs) override
    {
        d_buffer_limits.restore(*this, n_outputs);
        return true;
    }

    int work(int noutput_items,
             gr_vector_const_void_star& input_items,
             gr_vector_void_star& output_items) override
    {
        std::memcpy(output_items[0], input_items[0],
                    sizeof(gr_complex) * d_fft_len * noutput_items);
        const std::uint64_t first = nitems_read(0);
        get_tags_in_window(d_tags, 0, 0, noutput_items);
        tag_range here{ d_tags.data(), d_tags.data() };

        const std::lock_guard lock(d_mutex);
        for (std::uint64_t offset = first; offset < first + noutput_items; ++offset) {
            here.first = here.last;
            while (here.last != d_tags.data() + d_tags.size() && here.last->offset == offset)
                ++here.last;
            const bool starts_frame = is_gap(here) || offset == 0 || d_symbol == d_frame.length;
            tag_symbol(nitems_written(0) + (offset - first), starts_frame);
        }
        return noutput_items;
    }

private:
    struct pattern {
        int length = 0;
        pmt::pmt_t length_value;
        std::vector<pmt::pmt_t> pilots; //!< Null for a symbol that has none.
    };

    //! With no prefix known, the time cannot be followed from tag to tag.
    bool is_gap(tag_range tags)
    {
        const bool marks_gap = d_clock.marks_gap(tags, 0);
        d_clock.read(tags, 0);
        d_clock.forget_time();
        return marks_gap;
    }

    void tag_symbol(std::uint64_t offset, bool starts_frame)
    {
        if (starts_frame) {
            if (std::exchange(d_has_changed, false))
                d_frame = d_next;
            d_symbol = 0;
            if (d_length_key)
                add_item_tag(0, offset, d_length_key, d_frame.length_value);
        }
        if (!d_frame.pilots.empty())
            if (const auto& row = d_frame.pilots[d_symbol % d_frame.pilots.size()])
                add_item_tag(0, offset, d_pilot_key, row);
        ++d_symbol;
    }

    const int d_fft_len, d_n_ports, d_max_symbols;
    const pmt::pmt_t d_length_key, d_pilot_key;
    buffer_limits d_buffer_limits;
    radio_clock d_clock;
    std::vector<tag_t> d_tags;
    pattern d_frame;
    int d_symbol = 0;

    std::mutex d_mutex;
    pattern d_next;
    bool d_has_changed = false;
};

} // namespace

pilot_tagger::sptr pilot_tagger::make(int fft_len,
                                      int frame_len,
                                      const symbol_sets& pilots,
                                      const std::string& length_tag_key,
                                      const std::string& pilot_tag_key,
                                      int ports)
{
    return gnuradio::make_block_sptr<pilot_tagger_impl>(blank_format(fft_len, ports), frame_len,
                                                        pilots, length_tag_key, pilot_tag_key);
}

} // namespace gr::sparsechan
