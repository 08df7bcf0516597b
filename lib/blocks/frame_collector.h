// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/radio_clock.h"

#include <gnuradio/sparsechan/frame_estimator.h>
#include <gnuradio/sparsechan/frame_stream.h>

#include <atomic>

namespace gr::sparsechan {

//! A frame as the stream delivered it.
struct collected_frame {
    //! When the stream itself was at fault, the status and the reason; `view` then has no symbols.
    frame_status status = frame_status::ok;
    const char* fault = nullptr;
    std::uint64_t offset = 0;
    double samp_rate = 0;
    frame_view view;
    //! The first symbol's tags that are for the user, such as `rx_time`.
    std::vector<tag_t> user_tags;
    //! All others but the length. They own the cells and points that `view` names.
    std::vector<tag_t> other_tags;
    //! Symbols x antennas x fft_len, unless `view` borrows them from the window.
    std::vector<gr_complex> storage;
};

/*!
 * \brief Cuts a tagged stream of symbols into frames, wherever its windows happen to end.
 *
 * No tag makes it throw, and its memory grows with the symbols that come, never with a claim.
 */
class frame_collector
{
public:
    //! With \p may_borrow, one antenna's frame that lies whole in one window is not copied.
    frame_collector(const frame_format& format, const stream_format& stream, bool may_borrow);

    /*!
     * Takes from \p window up to the end of a frame, and says whether there was one. Pass the same
     * \p frame until there is.
     */
    bool collect(input_window& window, const frame_format& format, collected_frame& frame);
    bool in_frame() const { return d_missing > 0; }
    //! A new stream begins: the next collect() gives the open frame, cut short.
    void restart();

    bool is_pilot_tag(const tag_t& tag) const { return tag.key == d_pilot_key; }

    //! Any thread may call these three.
    void set_frame_len(int frame_len);
    void set_samp_rate(double samp_rate);
    std::uint64_t stray_symbols() const { return d_stray_symbols; }

private:
    const char* break_at(tag_range tags) const;
    void cut_short(collected_frame& frame, const char* reason);
    bool open(tag_range tags, std::uint64_t offset, collected_frame& frame);
    void read_tag(const tag_t& tag, collected_frame& frame);
    bool read_cells_tag(const tag_t& tag, collected_frame& frame) const;
    void read_hint(const tag_t& tag, collected_frame& frame) const;
    //! The symbols from \p first up to where the \p window now begins.
    void keep(const gr_complex* first, const input_window& window, collected_frame& frame) const;
    void close(const frame_format& format, collected_frame& frame);

    const std::size_t d_fft_len, d_n_ports;
    const int d_max_symbols;
    const bool d_may_borrow, d_time_domain;
    const int d_symbols_skipped;
    const pmt::pmt_t d_length_key, d_pilot_key, d_constellation_key, d_packet_len_key;
    std::atomic<int> d_frame_len = 0;
    std::atomic<double> d_given_rate = 0;
    std::atomic<std::uint64_t> d_stray_symbols = 0;

    std::size_t d_n_antennas = 1;
    radio_clock d_clock;
    //! Of the next symbol, in samples with their prefixes. Strays do not count.
    std::int64_t d_position = 0;
    bool d_frame_is_stale = false;
    int d_missing = 0; //!< Symbols that the open frame still lacks.
    std::optional<std::int64_t> d_packet_len;
};

} // namespace gr::sparsechan
