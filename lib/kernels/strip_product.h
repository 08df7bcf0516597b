// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>

namespace gr::sparsechan::kernels {

constexpr std::size_t strip_rows = 16;

/*!
 * \brief The inner loop of a matrix product: out = strip b. Eigen's own is held to SSE2.
 *
 * All three are stored by columns. \p strip is strip_rows x \p depth, \p b is \p depth x \p columns
 * with its columns \p stride apart, and \p out is strip_rows x \p columns.
 */
void strip_product(const double* strip,
                   std::size_t depth,
                   const double* b,
                   std::size_t stride,
                   std::size_t columns,
                   double* out);

} // namespace gr::sparsechan::kernels
