// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/differential.h"

#include "kernels/median.h"

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! Over the median.
constexpr float largest_size = 4;

//! Scales the \p changes, and returns how well their phases keep to \p n_phases, from 0 to 1.
float level(std::vector<gr_complex>& changes, int n_phases)
{
    std::vector<float> sizes(changes.size());
    std::transform(changes.begin(), changes.end(), sizes.begin(), [](gr_complex change) {
        return static_cast<float>(std::sqrt(std::norm(std::complex<double>(change))));
    });
    const float median = median_of(sizes);
    gr_complex agreement;
    for (std::size_t at = 0; at < changes.size(); ++at) {
        if (!std::isnormal(sizes[at]))
            continue;
        gr_complex phase = changes[at] / sizes[at];
        for (int power = 1; power < n_phases; power *= 2)
            phase *= phase;
        agreement += phase;
        changes[at] /= std::max(median, sizes[at] / largest_size);
    }
    return std::abs(agreement) / static_cast<float>(changes.size());
}

} // namespace

std::vector<gr_complex> changes_between(const keyed_cells& cells)
{
    std::vector<gr_complex> sums((cells.n_symbols - 1) * cells.carriers.size()), own;
    float total = 0;
    for (int antenna = 0; antenna < cells.n_antennas && !sums.empty(); ++antenna) {
        own.clear();
        const gr_complex* dc = cells.dc + antenna * cells.antenna_stride;
        for (int symbol = 1; symbol < cells.n_symbols; ++symbol, dc += cells.fft_len)
            for (const int carrier : cells.carriers)
                own.push_back(dc[cells.fft_len + carrier] * std::conj(dc[carrier]));
        const float weight = level(own, cells.n_phases);
        total += weight;
        for (std::size_t at = 0; weight > 0 && at < sums.size(); ++at)
            sums[at] += (own[at] - sums[at]) * (weight / total);
    }
    return sums;
}

} // namespace gr::sparsechan
