// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_estimator.h>

#include <algorithm>

namespace gr::sparsechan {

//! The carriers of one symbol that hold data, in the order in which the sender filled them.
class data_carriers
{
public:
    //! All the occupied ones, \p index symbols after the sync words. They belong to \p format.
    data_carriers(const frame_format& format, int index);
    //! Those that \p frame uses in its \p symbol, which counts from the first sync word.
    data_carriers(const frame_format& format, const frame_view& frame, int symbol);

    /*!
     * Leaves out the format's pilots, and the known cells of a `pilot_row`, \p known_row, if it is
     * not null. The list may then live in \p room.
     */
    void remove_pilots(const gr_complex* known_row, std::vector<int>& room);

    //! Copies their values from a \p row with DC in the middle. Returns the end of the output.
    template <class Value>
    Value* gather(const Value* row, Value* out) const
    {
        const Value* dc = row + d_format.bin(0);
        return std::transform(d_first, d_last, out, [dc](int carrier) { return dc[carrier]; });
    }
    //! The reverse: puts the \p values into their places in a \p row.
    void scatter(const gr_complex* values, gr_complex* row) const
    {
        for (const int* carrier = d_first; carrier != d_last; ++carrier)
            row[d_format.bin(*carrier)] = *values++;
    }

private:
    const frame_format& d_format;
    int d_index;
    const int *d_first, *d_last;
};

} // namespace gr::sparsechan
