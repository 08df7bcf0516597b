// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>
#include <gnuradio/tags.h>

namespace gr::sparsechan {

//! Tags in order of offset.
struct tag_range {
    const tag_t *first = nullptr, *last = nullptr;

    const tag_t* begin() const { return first; }
    const tag_t* end() const { return last; }
    bool empty() const { return first == last; }
    //! The last with this key, or null.
    const tag_t* find(const pmt::pmt_t& key) const
    {
        for (const tag_t* tag = last; tag != first;)
            if ((--tag)->key == key)
                return tag;
        return nullptr;
    }
};

//! The part of a block's inputs that has come and has not been taken. Tags are the first input's.
struct input_window {
    const gr_complex* items = nullptr; //!< The first antenna's item at `offset`, and on.
    std::size_t item_width = 1;        //!< 1 for samples, fft_len for symbols.
    std::uint64_t offset = 0, end = 0;
    tag_range tags;
    //! The stream ends where the window does.
    bool is_last = false;
    int n_antennas = 1;
    //! With several antennas: where each one's items begin, in step.
    const void* const* buffers = nullptr;

    //! Where an antenna has what the first has at \p place.
    const gr_complex* beside(const gr_complex* place, int antenna) const
    {
        const auto buffer = [&](int at) { return static_cast<const gr_complex*>(buffers[at]); };
        return antenna == 0 ? place : buffer(antenna) + (place - buffer(0));
    }
    const gr_complex* items_of(int antenna) const { return beside(items, antenna); }
    bool empty() const { return offset == end; }
    //! Those on the first item.
    tag_range first_tags() const
    {
        tag_range here{ tags.first, tags.first };
        while (here.last != tags.last && here.last->offset == offset)
            ++here.last;
        return here;
    }
    //! How many items there are before the next one with tags.
    std::uint64_t run_length() const
    {
        const tag_t* next = first_tags().last;
        return (next == tags.last ? end : next->offset) - offset;
    }
    //! From 1 to run_length() items.
    void take(std::uint64_t count)
    {
        tags.first = first_tags().last;
        offset += count;
        items += count * item_width;
    }
};

} // namespace gr::sparsechan
