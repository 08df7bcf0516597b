// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/bit_metrics.h"

namespace gr::sparsechan {

//! Which bit of a point's index comes first: `repack_bits_bb` sends the lowest by default.
enum class bit_order { msb_first, lsb_first };

/*!
 * \brief Turns equalized cells into bits, for a constellation whose point index is its bit label.
 *
 * An LLR is ln P(1) / P(0), as gr-fec's decoders take it, in the max-log approximation:
 * precision * (squared distance to the nearest point with a 0 - that to the nearest with a 1).
 * A cell or a precision that is not finite gives zeros. Use one object for each thread.
 */
class soft_demapper
{
public:
    //! Whether so many points can carry whole bits: a power of two, from 2.
    static bool has_bit_labels(std::size_t n_points);

    //! Throws std::invalid_argument unless has_bit_labels(points.size()).
    explicit soft_demapper(const std::vector<gr_complex>& points,
                           bit_order order = bit_order::msb_first);

    int bits_per_cell() const { return d_bits_per_cell; }

    //! Writes bits_per_cell() LLRs for each cell, cell after cell.
    void llrs(const gr_complex* cells, const float* precisions, std::size_t n_cells, float* out);
    //! The same, and faster, with bit b of cell c at out[b * n_cells + c].
    void
    llr_planes(const gr_complex* cells, const float* precisions, std::size_t n_cells, float* out);

private:
    int d_bits_per_cell = 0;
    //! One for each axis when the axes carry separate bits, as in Gray-coded QAM; otherwise one.
    std::vector<kernels::bit_group> d_groups;
    std::vector<float> d_scratch;
    std::vector<float> d_planes;
};

} // namespace gr::sparsechan
