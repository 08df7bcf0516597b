// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/dvbt/dvbt_format.h"

#include <algorithm>
#include <cmath>

namespace gr::sparsechan::dvbt {
namespace {

//! The tables count from the lowest carrier, and begin again after so many.
constexpr int table_len = 1704;
constexpr std::array continual_pilots = { 0,    48,   54,   87,   141,  156,  192,  201,  255,
                                          279,  282,  333,  432,  450,  483,  525,  531,  618,
                                          636,  714,  759,  765,  780,  804,  873,  888,  918,
                                          939,  942,  969,  984,  1050, 1101, 1107, 1110, 1137,
                                          1140, 1146, 1206, 1269, 1323, 1377, 1491, 1683 };
constexpr std::array signalling = { 34,  50,   209,  346,  413,  569,  595,  688, 790,
                                    901, 1073, 1219, 1262, 1286, 1469, 1594, 1687 };
//! A symbol has a scattered pilot on every twelfth carrier, three further on than the last had.
constexpr int scatter_step = 3, scatter_cycle = 4;
constexpr float pilot_boost = 4.0f / 3;

int highest_index(int fft_len) { return fft_len / 2048 * table_len; }

template <class Table>
bool is_in(const Table& table, int index)
{
    return std::binary_search(table.begin(), table.end(), index % table_len);
}

std::vector<gr_complex> points_of(modulation data)
{
    std::vector<float> levels;
    float power = 0;
    for (int step = 0; step < 1 << (data.bits / 2 - 1); ++step) {
        const auto level = static_cast<float>(data.alpha + 2 * step);
        levels.insert(levels.end(), { level, -level });
        power += 4 * level * level;
    }
    const float scale = std::sqrt(static_cast<float>(levels.size()) / power);
    std::vector<gr_complex> points;
    for (const float real : levels)
        for (const float imag : levels)
            points.emplace_back(scale * real, scale * imag);
    return points;
}

frame_format::arguments carriers_of(int fft_len, int guard_divisor, bool with_continual)
{
    carrier_sets data(scatter_cycle), pilots(scatter_cycle);
    symbol_sets values(scatter_cycle);
    const int highest = highest_index(fft_len);
    // The pilots' signs are the sequence of x^11 + x^2 + 1, from all ones.
    unsigned sequence = 0x7FF;
    for (int index = 0; index <= highest; ++index) {
        const bool is_continual = is_in(continual_pilots, index);
        for (int symbol = 0; symbol < scatter_cycle; ++symbol) {
            if (index % (scatter_step * scatter_cycle) == scatter_step * symbol ||
                (is_continual && with_continual)) {
                pilots[symbol].push_back(index - highest / 2);
                values[symbol].emplace_back(sequence & 1 ? -pilot_boost : pilot_boost);
            } else if (!is_continual && !is_in(signalling, index)) {
                data[symbol].push_back(index - highest / 2);
            }
        }
        sequence = sequence >> 1 | ((sequence ^ sequence >> 2) & 1) << 10;
    }
    return { fft_len, { fft_len / guard_divisor }, data, pilots, values, symbol_sets{}, {} };
}

} // namespace

frame_format format(int fft_len, int guard_divisor, modulation data)
{
    frame_format::arguments all = carriers_of(fft_len, guard_divisor, /*with_continual=*/true);
    all.constellation = points_of(data);
    return frame_format(std::move(all));
}

frame_format scattered_format(int fft_len, int guard_divisor)
{
    return frame_format(carriers_of(fft_len, guard_divisor, /*with_continual=*/false));
}

std::vector<int> signalling_carriers(int fft_len)
{
    const int highest = highest_index(fft_len);
    std::vector<int> carriers;
    for (int first = 0; first < highest; first += table_len)
        for (const int index : signalling)
            carriers.push_back(first + index - highest / 2);
    return carriers;
}

} // namespace gr::sparsechan::dvbt
