// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>
#include <gnuradio/sparsechan/api.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace gr::sparsechan {

using carrier_sets = std::vector<std::vector<int>>;
using symbol_sets = std::vector<std::vector<gr_complex>>;

/*!
 * \brief What the cells of a frame hold: sync words, then symbols of pilots and data.
 *
 * Carriers are numbered as for `ofdm_carrier_allocator_cvc`: 0 is DC, and -1 and fft_len - 1 are
 * the same carrier. The lists of occupied carriers, pilot carriers and pilot symbols each cycle on
 * their own length, from the first symbol after the sync words. A carrier in no list may hold
 * anything. A "bin" is an index into a symbol with DC in the middle, at fft_len / 2.
 *
 * With several ports, a cell is known if any port is non-zero there, and a data cell carries one
 * point from each port.
 */
class SPARSECHAN_API frame_format
{
public:
    //! A list that is left unset is that of GNU Radio's `ofdm_tx`; an empty one means none.
    struct arguments {
        int fft_len = 64;
        //! Prefix lengths in samples. They cycle from the frame's first symbol.
        std::vector<int> cp_len = { 16 };
        std::optional<carrier_sets> occupied_carriers;
        std::optional<carrier_sets> pilot_carriers;
        //! Each set has a value for each of its carriers, port after port.
        std::optional<symbol_sets> pilot_symbols;
        //! Each has fft_len cells, DC in the middle, port after port.
        std::optional<symbol_sets> sync_words;
        //! The data's points at their own scale. Empty: Gaussian data, safe for any modulation.
        std::vector<gr_complex> constellation;
        //! Antennas or streams that send at once. Several have no default pilots or sync words.
        int ports = 1;
    };

    //! The format of `ofdm_tx`, with Gaussian data.
    frame_format();
    //! Throws std::invalid_argument, with the name of the first wrong argument and the reason.
    explicit frame_format(arguments given);

    int fft_len() const { return d_fft_len; }
    int ports() const { return d_ports; }
    const std::vector<int>& cp_len() const { return d_cp_len; }
    //! Carriers come back signed, in the order given. No list holds fewer than one set.
    const carrier_sets& occupied_carriers() const { return d_occupied_carriers; }
    const carrier_sets& pilot_carriers() const { return d_pilot_carriers; }
    const symbol_sets& pilot_symbols() const { return d_pilot_symbols; }
    const symbol_sets& sync_words() const { return d_sync_words; }
    const std::vector<gr_complex>& constellation() const { return d_constellation; }

    int n_sync_words() const { return static_cast<int>(d_sync_words.size()); }
    int bin(int carrier) const { return carrier + d_fft_len / 2; }

    //! The sets in use \p index symbols after the sync words.
    const std::vector<int>& occupied_carriers_at(int index) const;
    const std::vector<int>& pilot_carriers_at(int index) const;
    const std::vector<gr_complex>& pilot_symbols_at(int index) const;

    //! The prefix of a frame's \p symbol, counted from the first sync word.
    int cp_len_at(int symbol) const;
    //! Samples from the start of the frame's first prefix to the start of \p symbol's prefix.
    std::int64_t symbol_start(int symbol) const;
    //! The most symbols that a frame of this FFT length may have.
    int max_symbols() const;

private:
    int d_fft_len, d_ports;
    std::vector<int> d_cp_len;
    std::vector<std::int64_t> d_cycle_starts;
    carrier_sets d_occupied_carriers;
    carrier_sets d_pilot_carriers;
    symbol_sets d_pilot_symbols;
    symbol_sets d_sync_words;
    std::vector<gr_complex> d_constellation;
};

//! Why these points cannot be a constellation, or nullptr when they can. None at all is allowed.
SPARSECHAN_API const char* constellation_fault(const gr_complex* points, std::size_t count);

} // namespace gr::sparsechan
