// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/dab/dab_format.h"

#include <array>
#include <cmath>
#include <string_view>

namespace gr::sparsechan::dab {
namespace {

constexpr int block_len = 32, half = n_carriers / 2;

//! In quarter turns: the four sequences h, which repeat, and the n of each block of carriers.
constexpr std::array<std::string_view, 4> sequences = { "0200001120002211", "0323013021232330",
                                                        "0002021322022013", "0121033223212132" };
constexpr std::string_view block_turns = "120132232123123322211312"
                                         "311122102233021333303011";

//! The carriers rise with \p index, and leave out DC.
int carrier_at(int index) { return index - half + (index >= half); }

std::vector<gr_complex> phase_reference()
{
    constexpr std::array<gr_complex, 4> quarters = { { { 1, 0 }, { 0, 1 }, { -1, 0 }, { 0, -1 } } };
    std::vector<gr_complex> cells(fft_len);
    for (int index = 0; index < n_carriers; ++index) {
        const int block = index / block_len;
        const std::string_view sequence = sequences[(index < half ? block : 3 * block) % 4];
        const int turns = (sequence[index % sequence.size()] - '0') + (block_turns[block] - '0');
        cells[fft_len / 2 + carrier_at(index)] = quarters[turns % 4];
    }
    return cells;
}

} // namespace

frame_format format()
{
    std::vector<int> carriers(n_carriers);
    for (int index = 0; index < n_carriers; ++index)
        carriers[index] = carrier_at(index);
    constexpr auto level = static_cast<float>(M_SQRT1_2);
    return frame_format(
        { fft_len,
          { guard_len },
          carrier_sets{ carriers },
          carrier_sets{},
          symbol_sets{},
          symbol_sets{ phase_reference() },
          { { level, level }, { -level, level }, { level, -level }, { -level, -level } } });
}

const std::vector<int>& interleaved_carriers()
{
    static const std::vector<int> carriers = [] {
        std::vector<int> all;
        for (int bin = 0; all.size() < n_carriers; bin = (13 * bin + 511) % fft_len)
            if (const int carrier = bin - fft_len / 2; carrier != 0 && std::abs(carrier) <= half)
                all.push_back(carrier);
        return all;
    }();
    return carriers;
}

} // namespace gr::sparsechan::dab
