// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/packet/crc_repair.h"

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! Errors that are e^this times less likely than none are not believed.
constexpr float max_cost = 12;

struct flip {
    float cost;
    int bit;
    std::uint32_t effect;
};

void toggle(std::vector<std::uint8_t>& bytes, int bit) { bytes[bit / 8] ^= 1 << bit % 8; }

} // namespace

bool check_or_repair(std::vector<std::uint8_t>& bytes,
                     const float* llrs,
                     int n_bits,
                     int n_doubtful,
                     const syndrome_function& syndrome)
{
    const std::uint32_t fault = syndrome(bytes);
    if (fault == 0)
        return true;

    std::vector<flip> flips;
    for (int bit = 0; bit < n_bits; ++bit)
        if (std::abs(llrs[bit]) < max_cost)
            flips.push_back({ std::abs(llrs[bit]), bit, 0 });
    const auto end = flips.begin() + std::min(n_doubtful, static_cast<int>(flips.size()));
    std::partial_sort(flips.begin(), end, flips.end(),
                      [](const flip& one, const flip& other) { return one.cost < other.cost; });
    flips.erase(end, flips.end());
    for (flip& each : flips) {
        toggle(bytes, each.bit);
        each.effect = syndrome(bytes) ^ fault;
        toggle(bytes, each.bit);
    }

    unsigned best = 0;
    float least_cost = max_cost;
    for (unsigned chosen = 1; chosen < 1U << flips.size(); ++chosen) {
        float cost = 0;
        std::uint32_t left = fault;
        for (std::size_t index = 0; index < flips.size(); ++index) {
            if (chosen >> index & 1) {
                cost += flips[index].cost;
                left ^= flips[index].effect;
            }
        }
        if (left == 0 && cost < least_cost) {
            best = chosen;
            least_cost = cost;
        }
    }
    for (std::size_t index = 0; index < flips.size(); ++index)
        if (best >> index & 1)
            toggle(bytes, flips[index].bit);
    return best != 0;
}

} // namespace gr::sparsechan
