// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>

namespace gr::sparsechan::kernels {

//! Of a convolutional code with K = 7. A state is the last six bits, the newest lowest.
constexpr int trellis_states = 64;
//! Survivors are kept for so many steps at a time.
constexpr int trellis_stride = 4;

/*!
 * \brief Viterbi's forward pass from state zero, for a rate-1/2 code that taps both end bits.
 *
 * \param outputs    for each of the lower 32 states, the two bits that a zero sends from there.
 * \param soft_bits  two for each step, positive for a one.
 * \param survivors  gets a row of `trellis_states` for each stride, of which the first may be
 *                   short: the four highest bits of the state from which the best path came.
 */
void run_trellis(const std::uint8_t* outputs,
                 const std::int8_t* soft_bits,
                 int n_steps,
                 std::uint8_t* survivors);

} // namespace gr::sparsechan::kernels
