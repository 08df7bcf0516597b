// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/cellular/numerology.h"
#include "standards/lte/lte_signals.h"
#include "sync/continuous/sounding.h"

namespace gr::sparsechan::lte {

/*!
 * \brief For each symbol of a radio frame, the log-odds that it holds reference signals.
 *
 * The MIB does not say which subframes are uplink or multicast, so that is learned from the signal.
 */
using pilot_odds = std::vector<float>;

//! What the standard alone says. The odds are infinite where it leaves no choice.
pilot_odds standard_odds(const frame_structure& structure);
//! Takes in the \p evidence of some frames, but leaves a later frame room to differ.
void learn(const pilot_odds& evidence, pilot_odds& odds);

//! What a radio frame gave besides its estimate.
struct heard_frame {
    //! Of the broadcast channel. Empty if there was no response to equalize it with.
    std::vector<float> soft_bits;
    pilot_odds evidence;
};

//! The reference signals of some of a cell's ports, on some of its carriers.
class frame_reader
{
public:
    frame_reader(const cell_identity& cell,
                 const cellular::numerology& symbols,
                 carrier_range carriers,
                 int n_ports);

    static shared_format format_of(const frame_structure& structure, int n_bins, int n_ports);

    const symbol_shape& shape() const { return d_shape; }
    carrier_range carriers() const { return d_carriers; }
    //! Whether the stream has the frame from its first symbol to its broadcast channel.
    bool holds_broadcast(const stream_span& stream, const signal_place& place) const;
    //! Estimates as much of that frame as the stream has. The clocks of \p place are left out.
    heard_frame read(const stream_span& stream,
                     const signal_place& place,
                     const pilot_odds& odds,
                     frame_tools& tools,
                     channel_estimate& estimate) const;
    //! The first port's reference signals, so many slots at a time. They point into this reader.
    std::vector<sounding> soundings(const pilot_odds& odds, int n_slots) const;

private:
    struct reference_row {
        int symbol;
        //! Ports x bins.
        std::vector<gr_complex> cells;
        //! For each port.
        std::vector<std::vector<pilot>> pilots;
    };

    using row_list = std::vector<const reference_row*>;

    double window(int symbol) const { return d_cell.structure.window(symbol) * d_shape.fft_len; }
    bool holds(const stream_span& stream, const signal_place& place, int symbol) const;
    gr_complex
    score(const reference_row& row, const frame_view& cells, int at, int n_antennas) const;
    //! The first symbols of \p cells are those of \p rows.
    pilot_odds evidence_in(const row_list& rows,
                           const frame_view& cells,
                           int n_antennas,
                           const pilot_odds& odds) const;

    cell_identity d_cell;
    carrier_range d_carriers;
    symbol_shape d_shape;
    shared_format d_format;
    std::vector<reference_row> d_rows;
};

} // namespace gr::sparsechan::lte
