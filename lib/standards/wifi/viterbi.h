// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <volk/volk_alloc.hh>

#include <cstdint>

namespace gr::sparsechan {

//! The two bits that the K = 7 code (133, 171) sends, the first lowest. The newest bit is lowest.
inline unsigned convolve(unsigned last_seven_bits)
{
    return __builtin_parity(last_seven_bits & 0155) | __builtin_parity(last_seven_bits & 0117) << 1;
}

//! Decodes terminated blocks of that code, on VOLK's kernel.
class viterbi_decoder
{
public:
    //! A soft bit is this plus LLR times `steps_per_llr`, clipped to a byte.
    static constexpr std::uint8_t erasure = 128;
    /*!
     * The kernel keeps six bits of each branch's metric. Clipping LLRs at 10 leaves it within a
     * tenth of a decibel of exact arithmetic, punctured and in fading too.
     */
    static constexpr float steps_per_llr = 12.8f;

    viterbi_decoder();

    /*!
     * \brief Finds \p n_bits bits, an even number, that were followed by six zeros.
     * \param soft_bits  2 * (n_bits + 6) of them.
     * \param bytes      gets the bits, the first one lowest.
     */
    void decode(std::uint8_t* soft_bits, int n_bits, std::uint8_t* bytes);

private:
    volk::vector<std::uint8_t> d_branches;
    volk::vector<std::uint8_t> d_metrics;
    volk::vector<std::uint32_t> d_decisions;
};

} // namespace gr::sparsechan
