// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/trellis.h"

#include <array>
#include <vector>

namespace gr::sparsechan {

//! The two bits that the K = 7 code (133, 171) sends, the first lowest. The newest bit is lowest.
inline unsigned convolve(unsigned last_seven_bits)
{
    return __builtin_parity(last_seven_bits & 0155) | __builtin_parity(last_seven_bits & 0117) << 1;
}

/*!
 * \brief Decodes terminated blocks of that code, exactly for any soft bits.
 *
 * VOLK's kernels have 8-bit metrics, whose scale and overflow differ from one release and
 * instruction set to the next, and take about twice as long.
 */
class viterbi_decoder
{
public:
    //! A soft bit is an LLR times this, saturated. LLRs beyond 25 are as good as certain.
    static constexpr float steps_per_llr = 5;

    viterbi_decoder();

    /*!
     * \brief Finds \p n_bits bits that were followed by six zeros.
     * \param soft_bits  2 * (n_bits + 6) of them, positive for a one.
     * \param bytes      gets the bits, the first one lowest, and zeros to fill the last byte.
     */
    void decode(const std::int8_t* soft_bits, int n_bits, std::uint8_t* bytes);

private:
    std::array<std::uint8_t, kernels::trellis_states / 2> d_outputs{};
    std::vector<std::uint8_t> d_survivors;
};

} // namespace gr::sparsechan
