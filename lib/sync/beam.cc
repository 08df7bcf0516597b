// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/beam.h"

#include "kernels/sample_sums.h"

#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! Of the power method. Where more would be needed, the second direction is nearly as good.
constexpr int n_rounds = 4;
//! Two antennas' noise is this much alike in one block of twelve. To pass over the rest saves time.
constexpr float chance_deviations = 1.5f;

float energy_of(const gr_complex* values, std::size_t count)
{
    return std::accumulate(values, values + count, 0.0f,
                           [](float sum, gr_complex value) { return sum + std::norm(value); });
}

} // namespace

bool beam::steer(const gr_complex* blocks, int block_len, const std::vector<double>& sizes)
{
    const auto count = static_cast<int>(sizes.size());
    const int summed = block_len / kernels::chunk_step * kernels::chunk_step;
    d_scales.assign(count, 0);
    d_correlations.assign(sizes.size() * count, 0);
    for (int row = 0; row < count; ++row) {
        float energy = 0;
        if (sizes[row] > 0)
            kernels::chunk_energies(blocks + row * block_len, summed, 1, &energy);
        if (energy == 0)
            continue;
        d_scales[row] = 1 / std::sqrt(energy);
        for (int column = 0; column < row; ++column) {
            gr_complex& correlation = d_correlations[row * count + column];
            if (d_scales[column] > 0)
                kernels::chunk_correlations(blocks + column * block_len, (row - column) * block_len,
                                            summed, 1, &correlation);
            correlation *= d_scales[row] * d_scales[column];
            d_correlations[column * count + row] = std::conj(correlation);
        }
    }
    if (!find_direction(summed))
        return false;
    d_weights.assign(count, 0);
    for (int row = 0; row < count; ++row)
        if (d_scales[row] > 0)
            d_weights[row] =
                std::conj(d_direction[row]) * static_cast<float>(d_scales[row] / sizes[row]);
    return true;
}

bool beam::find_direction(int n_samples)
{
    const std::size_t count = d_scales.size();
    std::size_t most_alike = 0;
    float most = 0;
    for (std::size_t row = 0; row < count; ++row) {
        if (const float shared = energy_of(&d_correlations[row * count], count); shared > most) {
            most = shared;
            most_alike = row;
        }
    }
    const auto n_others = static_cast<float>(count - 1);
    if (most * static_cast<float>(n_samples) <= n_others + chance_deviations * std::sqrt(n_others))
        return false;

    // The diagonal changes no eigenvector. At the others' size it makes the first prevail soonest.
    const float diagonal = std::sqrt(most / n_others);
    d_direction.assign(count, 0);
    d_direction[most_alike] = 1;
    d_next.resize(count);
    for (int round = 0; round < n_rounds; ++round) {
        for (std::size_t row = 0; row < count; ++row)
            d_next[row] =
                std::inner_product(d_direction.begin(), d_direction.end(),
                                   &d_correlations[row * count], diagonal * d_direction[row]);
        const float scale = 1 / std::sqrt(energy_of(d_next.data(), count));
        for (std::size_t row = 0; row < count; ++row)
            d_direction[row] = scale * d_next[row];
    }
    return true;
}

const gr_complex* beam::form(const antenna_streams& streams, std::int64_t first, int count)
{
    d_samples.assign(count, 0);
    for (std::size_t antenna = 0; antenna < streams.size(); ++antenna)
        if (d_weights[antenna] != gr_complex{})
            kernels::add_multiple(streams[antenna].at(first), d_weights[antenna], count,
                                  d_samples.data());
    return d_samples.data();
}

} // namespace gr::sparsechan
