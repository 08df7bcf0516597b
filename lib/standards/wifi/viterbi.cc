// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/viterbi.h"

#include <volk/volk.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

constexpr int memory = 6;
constexpr int n_states = 1 << memory;

} // namespace

viterbi_decoder::viterbi_decoder() : d_branches(n_states), d_metrics(2 * n_states)
{
    for (int state = 0; state < n_states / 2; ++state) {
        const unsigned sent = convolve(2 * state);
        d_branches[state] = sent & 1 ? 255 : 0;
        d_branches[n_states / 2 + state] = sent & 2 ? 255 : 0;
    }
}

void viterbi_decoder::decode(std::uint8_t* soft_bits, int n_bits, std::uint8_t* bytes)
{
    // The block starts in state zero. A larger penalty would overflow VOLK's generic kernel.
    std::fill(d_metrics.begin(), d_metrics.end(), 63);
    d_metrics[0] = 0;
    // That kernel also ORs its decisions in: one bit for each state and step.
    d_decisions.assign(2 * static_cast<std::size_t>(n_bits + memory), 0);
    volk_8u_x4_conv_k7_r2_8u(d_metrics.data() + n_states, d_metrics.data(), soft_bits,
                             reinterpret_cast<std::uint8_t*>(d_decisions.data()), n_bits, memory,
                             d_branches.data());

    // A decision names the bit that left the register, which entered six steps before.
    const std::uint32_t* decisions = d_decisions.data() + 2 * memory;
    unsigned state = 0, byte = 0;
    for (std::size_t bit = n_bits; bit-- > 0;) {
        const std::uint64_t step = decisions[2 * bit] | std::uint64_t{ decisions[2 * bit + 1] }
                                                            << 32;
        const unsigned value = step >> state & 1;
        state = state >> 1 | value << (memory - 1);
        byte = byte << 1 | value;
        bytes[bit / 8] = static_cast<std::uint8_t>(byte);
    }
}

} // namespace gr::sparsechan
