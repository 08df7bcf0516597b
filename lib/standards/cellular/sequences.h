// SPDX-License-Identifier: GPL-3.0-or-later
// The shift-register sequences that LTE (TS 36.211) and NR (TS 38.211) share.
#pragma once

#include <gnuradio/gr_complex.h>

#include <array>
#include <cstdint>
#include <vector>

namespace gr::sparsechan::cellular {

//! VOLK 2.5's dot product needs its real factors aligned, even in the kernel that says otherwise.
template <std::size_t length>
struct alignas(64) aligned_signs : std::array<float, length> {
};

//! The first values of the Gold sequence of length 31 with this c_init: 1 for a zero, else -1.
std::vector<float> gold_signs(std::uint32_t seed, int count);

//! Each pair of \p signs as a point of unit power.
std::vector<gr_complex> qpsk_points(const std::vector<float>& signs);

/*!
 * \brief One period of an m-sequence, as signs.
 *
 * x(i + degree) is the sum of x(i + b) over the set bits b of \p taps. Bit i of \p start is x(i).
 */
std::vector<float> m_sequence(int degree, unsigned taps, unsigned start);

} // namespace gr::sparsechan::cellular
