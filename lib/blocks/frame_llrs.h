// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/soft_bits.h"

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan {

//! The soft bits of a frame's data cells, in the order of the format's lists. One for each thread.
class frame_llrs
{
public:
    explicit frame_llrs(bit_order order) : d_order(order) {}

    //! Port after port. False if some data cells gave no bits, for want of a constellation of 2^n
    //! points.
    bool compute(const frame_format& format,
                 const frame_view& frame,
                 equalized_view equalized,
                 std::vector<float>& llrs);

private:
    //! Appends one port's.
    bool add_port(const frame_format& format,
                  const frame_view& frame,
                  equalized_view equalized,
                  std::vector<float>& llrs);
    void gather(const frame_format& format,
                const frame_view& frame,
                int symbol,
                const gr_complex* tagged_pilots,
                equalized_view equalized);
    bool demap(const gr_complex* points, std::size_t n_points, std::vector<float>& llrs);

    bit_order d_order;
    std::vector<gr_complex> d_points;
    std::optional<soft_demapper> d_demapper; //!< For d_points.
    std::vector<int> d_carrier_room;
    std::vector<gr_complex> d_cells;
    std::vector<float> d_precisions;
    std::size_t d_n_gathered = 0;
};

} // namespace gr::sparsechan
