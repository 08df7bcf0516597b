// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/viterbi.h"

#include <algorithm>

namespace gr::sparsechan {
namespace {

using kernels::trellis_states;
using kernels::trellis_stride;

constexpr int memory = 6;
constexpr std::uint8_t reversed[] = { 0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15 };

} // namespace

viterbi_decoder::viterbi_decoder()
{
    for (std::size_t state = 0; state < d_outputs.size(); ++state)
        d_outputs[state] = convolve(2 * state);
}

void viterbi_decoder::decode(const std::int8_t* soft_bits, int n_bits, std::uint8_t* bytes)
{
    const int n_steps = n_bits + memory;
    const std::size_t n_strides = (n_steps + trellis_stride - 1) / trellis_stride;
    d_survivors.resize(std::max(d_survivors.size(), n_strides * trellis_states));
    kernels::run_trellis(d_outputs.data(), soft_bits, n_steps, d_survivors.data());

    // Each survivor gives the four bits before those in the state. `found` has the earliest lowest.
    unsigned state = 0, found = 0;
    const std::uint8_t* row = d_survivors.data() + n_strides * trellis_states;
    int first_found = n_bits;
    for (int byte = (n_bits + 7) / 8; byte-- > 0;) {
        for (; first_found > 8 * byte; first_found -= trellis_stride) {
            row -= trellis_states;
            found = found << trellis_stride | reversed[row[state]];
            state = row[state] << (memory - trellis_stride) | state >> trellis_stride;
        }
        bytes[byte] = static_cast<std::uint8_t>(found >> (8 * byte - first_found));
    }
}

} // namespace gr::sparsechan
