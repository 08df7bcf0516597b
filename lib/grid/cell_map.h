// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/alphabets.h"
#include "grid/band.h"

#include <gnuradio/sparsechan/frame_estimator.h>

#include <deque>
#include <unordered_map>

namespace gr::sparsechan {

//! What is known of one symbol's cells.
struct symbol_map {
    //! A stack of what each port sends. Zero where the cell is not known.
    complex_row known;
    //! Their power, summed over the ports.
    real_row known_powers;
    //! 1 where the cell holds data, else 0.
    real_row is_data;
    std::vector<int> known_indices;
    int n_data = 0;
    float known_energy = 0;

    int n_known() const { return static_cast<int>(known_indices.size()); }
};

//! Lays the format and a frame's tags out as rows. Those of the format are kept between frames.
class cell_map
{
public:
    explicit cell_map(const frame_format& format);

    //! Gives `ok`, or why the frame's tags cannot be used.
    frame_status describe(const frame_view& frame);

    //! Takes it that nothing was sent in this symbol of the frame that was last described.
    void leave_out(int symbol);

    const frame_format& format() const { return d_format; }
    //! That of the format alone, which pilot tags may widen. Its count is below 1 if it has no
    //! cells.
    band format_band() const;
    const band& carriers() const { return d_band; }
    int n_ports() const { return d_format.ports(); }
    int n_symbols() const { return static_cast<int>(d_symbols.size()); }
    const symbol_map& operator[](int symbol) const { return *d_symbols[symbol]; }
    //! Null for Gaussian data.
    const alphabet* alphabet_at(int symbol) const { return d_symbol_alphabets[symbol]; }
    //! The middle of a symbol's FFT window, in FFT lengths from the start of the first window.
    double time(int symbol) const { return d_times[symbol]; }
    //! A row of 1 on the carriers that the format or this frame's tags use.
    const real_row& is_used() const { return d_is_used; }
    bool uses_dc() const
    {
        const int index = d_format.bin(0) - d_band.first;
        return index >= 0 && index < d_band.count && is_used()[index] > 0;
    }
    //! Changes whenever the known cells do, so that plans made from them can be kept.
    std::uint64_t version() const { return d_version; }

private:
    bool is_like_last_frame(const frame_view& frame) const;
    void remember(const frame_view& frame);
    void set_band(const frame_view& frame);
    void assign_symbols(const frame_view& frame);
    bool assign_alphabets(const frame_view& frame);
    bool add_pilots(const frame_view::pilot_row& pilots);
    void empty_last_cells(const frame_view& frame);
    const symbol_map& format_symbol(int symbol, int symbols_skipped);
    symbol_map& own_copy(int symbol);
    complex_row nothing_known() const { return complex_row::zeros(n_ports() * d_band.width()); }
    complex_row on_band(const gr_complex* cells) const;
    void count_cells(symbol_map& map) const;

    frame_format d_format;
    std::vector<int> d_format_bins;
    std::int64_t d_period;
    band d_band;
    real_row d_is_used;
    std::unordered_map<std::int64_t, symbol_map> d_format_symbols;
    std::deque<symbol_map> d_own_symbols;
    std::size_t d_n_own = 0;
    std::vector<const symbol_map*> d_symbols;
    std::vector<double> d_times;
    //! What the rows were made from. With no symbols, they are not to be used again.
    struct {
        int n_symbols = 0, symbols_skipped = 0;
        std::optional<int> last_symbol_cells;
        std::vector<int> symbol_numbers, pilot_symbols;
        std::vector<gr_complex> pilot_cells;
    } d_last;
    std::uint64_t d_version = 0;

    alphabet_cache d_cache;
    std::vector<std::shared_ptr<const alphabet>> d_alphabets; //!< The format's, then the tags'.
    std::vector<const alphabet*> d_symbol_alphabets;
};

} // namespace gr::sparsechan
