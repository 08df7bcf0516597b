// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/gaussian_data.h"

#include <cmath>

namespace gr::sparsechan::ofdm {

void gaussian_data::measure(const cell_map& map, spectra& frame)
{
    d_width = map.carriers().width();
    d_rows.assign(4, d_width, 0);
    for (int symbol = 0; symbol < map.n_symbols(); ++symbol)
        if (map[symbol].n_data > 0)
            kernels::cell_math().add_data_power(frame.cells(symbol), map[symbol].is_data(), d_width,
                                                d_rows[0], d_rows[1]);
}

bool gaussian_data::add_evidence(const float* response,
                                 const fit_summary& last_fit,
                                 float* match,
                                 float* weight)
{
    const auto& math = kernels::row_math();
    const float *powers = d_rows[0], *counts = d_rows[1];
    float *excess = d_rows[2], *sensitivity = d_rows[3];
    const auto noise = static_cast<float>(last_fit.noise_var);
    const float n_cells = math.total(counts, d_width), known_weight = math.total(weight, d_width);
    const float beta =
        (math.total(powers, d_width) - n_cells * noise) / math.energy(response, counts, d_width);
    if (!(beta > 0) || !std::isfinite(beta))
        return false;

    // Each carrier's power over what is expected of it, less one; and how it grows with
    // |response|^2.
    for (int i = 0; i < d_width; ++i) {
        const float expected = beta * std::norm(kernels::complex_at(response, d_width, i)) + noise;
        excess[i] = powers[i] / (std::max(counts[i], 1.0f) * expected) - std::min(counts[i], 1.0f);
        sensitivity[i] = beta / expected;
    }
    float pull = 0, stiffness = 0;
    for (int i = 0; i < d_width; ++i) {
        const float signal_share = 1 - sensitivity[i] * noise / beta;
        pull += counts[i] * signal_share * excess[i];
        stiffness += counts[i] * signal_share * signal_share;
    }
    const float beta_error = pull / (stiffness + 1e-20f);
    const auto response_error = static_cast<float>(last_fit.freedom) * noise / known_weight;
    float surprise = 0;
    for (int i = 0; i < d_width; ++i) {
        const float signal_share = 1 - sensitivity[i] * noise / beta;
        excess[i] -= beta_error * signal_share;
        const float chance = 1 + 4 * counts[i] * response_error * sensitivity[i] * signal_share;
        surprise += counts[i] * excess[i] * excess[i] / chance;
    }
    const auto n_carriers = static_cast<float>(math.count_positive(counts, d_width));
    if (!(surprise < n_carriers + 9 * std::sqrt(n_carriers)))
        return false;

    // The evidence is on amplitude alone, so its weight is doubled. It may not outweigh the known
    // cells, or it would hold the phase where it is.
    const float most = known_weight / n_carriers;
    for (int i = 0; i < d_width; ++i) {
        const gr_complex own = kernels::complex_at(response, d_width, i);
        const float strength = counts[i] * noise * sensitivity[i] * 1.0f;
        const float full_weight = 2.0f * strength * sensitivity[i] * std::norm(own);
        const float kept = most / std::max(most, full_weight);
        const gr_complex added =
            own * (kept * (full_weight + strength * std::min(excess[i], 4.0f)));
        kernels::set_complex(match, d_width, i, kernels::complex_at(match, d_width, i) + added);
        weight[i] += kept * full_weight;
    }
    return true;
}

} // namespace gr::sparsechan::ofdm
