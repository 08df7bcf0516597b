// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace gr::sparsechan {

//! Zero when the bytes' CRC is right. As with any CRC, flipping a bit XORs it with a fixed value.
using syndrome_function = std::function<std::uint32_t(const std::vector<std::uint8_t>&)>;

/*!
 * \brief Returns whether the CRC of \p bytes is right, if need be after flipping doubtful bits.
 *
 * \p llrs has \p n_bits values, lowest bit first; only their sizes count. Of the ways to flip the
 * \p n_doubtful least reliable bits, the likeliest that fits is taken, unless the noise could
 * hardly have caused it. Garbage passes at most 2^n_doubtful times as often as without this.
 */
bool check_or_repair(std::vector<std::uint8_t>& bytes,
                     const float* llrs,
                     int n_bits,
                     int n_doubtful,
                     const syndrome_function& syndrome);

} // namespace gr::sparsechan
