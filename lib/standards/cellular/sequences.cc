// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/cellular/sequences.h"

#include <cmath>

namespace gr::sparsechan::cellular {

std::vector<float> gold_signs(std::uint32_t seed, int count)
{
    // The taps are the lowest four of 31 bits, so a step can make many bits at once.
    constexpr int step = 25, discarded = 1600;
    constexpr std::uint32_t mask = (1u << step) - 1;
    const auto shifted = [](std::uint32_t state, std::uint32_t feedback) {
        return state >> step | (feedback & mask) << (31 - step);
    };
    std::vector<float> signs(count);
    std::uint32_t first = 1, second = seed & 0x7fffffff;
    for (int at = -discarded; at < count; at += step) {
        for (int bit = 0; at >= 0 && bit < step && at + bit < count; ++bit)
            signs[at + bit] = (first ^ second) >> bit & 1 ? -1 : 1;
        first = shifted(first, first ^ first >> 3);
        second = shifted(second, second ^ second >> 1 ^ second >> 2 ^ second >> 3);
    }
    return signs;
}

std::vector<gr_complex> qpsk_points(const std::vector<float>& signs)
{
    std::vector<gr_complex> points(signs.size() / 2);
    for (std::size_t at = 0; at < points.size(); ++at)
        points[at] = gr_complex(signs[2 * at], signs[2 * at + 1]) * static_cast<float>(M_SQRT1_2);
    return points;
}

std::vector<float> m_sequence(int degree, unsigned taps, unsigned start)
{
    std::vector<float> signs((1u << degree) - 1);
    unsigned state = start;
    for (float& sign : signs) {
        sign = state & 1 ? -1 : 1;
        state = state >> 1 | __builtin_parity(state & taps) << (degree - 1);
    }
    return signs;
}

} // namespace gr::sparsechan::cellular
