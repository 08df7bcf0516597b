// SPDX-License-Identifier: GPL-3.0-or-later
// At which shift over frequency a spectrum holds known cells, through any channel.
#pragma once

#include "kernels/search_math.h"

#include <cstdint>

namespace gr::sparsechan {

/*!
 * \brief Pairs of known cells, in classes whose cells lie one step apart in time and frequency.
 *
 * Two cells of a class differ by a turn that is about the same all over the frame. So the products
 * of its pairs add up, but only at the right shift.
 */
class cell_pairs
{
public:
    cell_pairs() = default;
    //! Each pair comes with its step, which is any number that names its class.
    explicit cell_pairs(list<std::pair<std::int64_t, kernels::cell_pair>> by_step);

    int n_classes() const { return size_of(d_class_ends); }
    /*!
     * For each shift from 0 up, the sum over the classes of |their sum|^2 / their size. On noise
     * each class scores the square of the cells' mean power. A row of \p cells reaches
     * padded(n_shifts) past its last known cell.
     */
    real_row score(const complex_matrix& cells, int n_shifts) const;

private:
    list<kernels::cell_pair> d_pairs;
    list<int> d_class_ends;
};

} // namespace gr::sparsechan
