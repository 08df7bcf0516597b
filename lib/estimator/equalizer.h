// SPDX-License-Identifier: GPL-3.0-or-later
// From the antennas' cells to what each port has sent, by a linear filter.
#pragma once

#include "estimator/frame_fit.h"
#include "kernels/link_math.h"

namespace gr::sparsechan {

class stream_equalizer
{
public:
    stream_equalizer(const frame& given, const frame_fit& fit, bool separates_ports = true);

    void turn_to(int symbol);
    //! Writes the band's cells of that symbol.
    void write_cells(int port, gr_complex* out) const;
    //! And the inverse of each one's variance.
    void write_precisions(int port, float* out) const;

private:
    kernels::stream_filter filter_for(const complex_row& response) const;

    const frame& d_frame;
    const frame_fit& d_fit;
    real_row d_weights;
    float d_data_power;
    bool d_separates_ports;
    int d_symbol = 0;
    kernels::stream_filter d_filter;
};

void equalize(const frame& given, const frame_fit& fit, equalized_view out);

} // namespace gr::sparsechan
