// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/data_cells.h"

namespace gr::sparsechan {

data_carriers::data_carriers(const frame_format& format, int index)
    : d_format(format), d_index(index)
{
    const std::vector<int>& occupied = format.occupied_carriers_at(index);
    d_first = occupied.data();
    d_last = d_first + occupied.size();
}

data_carriers::data_carriers(const frame_format& format, const frame_view& frame, int symbol)
    : data_carriers(format, symbol - format.n_sync_words() + frame.symbols_skipped)
{
    if (symbol + 1 == frame.n_symbols && frame.last_symbol_cells)
        d_last = d_first + *frame.last_symbol_cells;
}

void data_carriers::remove_pilots(const gr_complex* known_row, std::vector<int>& room)
{
    // The room begins with a mark for each bin that is a pilot, and the list follows.
    const int fft_len = d_format.fft_len();
    room.assign(fft_len + (d_last - d_first), 0);
    for (int carrier : d_format.pilot_carriers_at(d_index))
        room[d_format.bin(carrier)] = 1;
    for (int port = 0; known_row && port < d_format.ports(); ++port)
        for (int bin = 0; bin < fft_len; ++bin)
            room[bin] |= *known_row++ != gr_complex(0);
    int* const kept = room.data() + fft_len;
    d_last = std::copy_if(d_first, d_last, kept,
                          [&](int carrier) { return !room[d_format.bin(carrier)]; });
    d_first = kept;
}

} // namespace gr::sparsechan
