// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/interference.h"

#include <cmath>
#include <utility>

namespace gr::sparsechan::ofdm {
namespace {

//! A sum of `count` noise powers passes this about once in a million times.
float most_by_chance(float count) { return 1.15f * (count + 4 * std::sqrt(count) + 7); }

//! Scales one noise sum so that the median of many is the noise variance.
float per_count(error_sum error) { return error.energy / (error.count - 0.3f); }

bool set_trust(float& trust, error_sum error, float usual, float limit)
{
    const float count = std::max(error.count, 1.0f);
    const float before = std::exchange(trust, error.energy > limit * most_by_chance(count)
                                                  ? std::min(1.0f, usual * count / error.energy)
                                                  : 1);
    return trust > 3 * before || 3 * trust < before;
}

} // namespace

void interference::start(int width, int n_symbols)
{
    d_width = width;
    d_carrier_trust.assign(1, width, 1);
    d_symbol_trust.assign(n_symbols, 1);
    d_trusts_all_carriers = true;
}

void interference::screen(const float* response)
{
    const auto power_at = [&](int i) {
        return std::norm(kernels::complex_at(response, d_width, i));
    };
    const float mean = kernels::row_math().energy(response, carrier_trust(), d_width) /
                       static_cast<float>(d_width);
    int n_strong = 0;
    for (int i = 0; i < d_width; ++i)
        n_strong += power_at(i) > 7 * mean;
    if (n_strong == 0)
        return;
    d_values.clear();
    for (int i = 0; i < d_width; ++i)
        if (power_at(i) > 0)
            d_values.push_back(power_at(i));
    const float usual = median();
    for (int i = 0; i < d_width; ++i) {
        if (power_at(i) > 20 * usual) {
            d_carrier_trust[0][i] = usual / power_at(i);
            d_trusts_all_carriers = false;
        }
    }
}

bool interference::judge_carriers(const float* energies,
                                  const float* counts,
                                  float noise_var,
                                  float unfitted_share)
{
    // Interference raises the mean noise, so a lower bar decides whether to look for the median.
    int n_suspects = 0;
    for (int i = 0; i < d_width; ++i)
        n_suspects += energies[i] > noise_var * (1.8f * counts[i] + 10);
    if (n_suspects == 0 && d_trusts_all_carriers)
        return false;

    d_values.clear();
    for (int i = 0; i < d_width; ++i)
        if (counts[i] > 0.9f)
            d_values.push_back(per_count({ energies[i], counts[i] }));
    if (d_values.size() < 8)
        return false;
    const float usual = std::max(
        d_least_noise, std::clamp(1.2f * median() / unfitted_share, noise_var / 100, noise_var));
    d_trusts_all_carriers = true;
    for (int i = 0; i < d_width; ++i)
        d_trusts_all_carriers &= energies[i] <= usual * most_by_chance(std::max(counts[i], 1.0f));

    // An interferer has skirts, so once there is one, a smaller excess is believed too.
    const float bar = d_trusts_all_carriers ? 1 : 0.5f;
    bool has_changed = false;
    for (int i = 0; i < d_width; ++i) {
        float& trust = d_carrier_trust[0][i];
        if (counts[i] > 0.5f || d_trusts_all_carriers)
            has_changed |= set_trust(trust, { energies[i], counts[i] }, usual, bar * usual);
    }
    return has_changed;
}

bool interference::judge_symbols(const std::vector<error_sum>& errors)
{
    error_sum total;
    for (const error_sum& error : errors) {
        total.energy += error.energy;
        total.count += error.count;
    }
    bool any_suspect = false;
    for (std::size_t symbol = 0; symbol < errors.size(); ++symbol)
        any_suspect |=
            d_symbol_trust[symbol] < 1 ||
            errors[symbol].energy * total.count > total.energy * (1.6f * errors[symbol].count + 9);
    if (!any_suspect)
        return false;

    d_values.clear();
    for (const error_sum& error : errors)
        if (error.count > 2.9f)
            d_values.push_back(per_count(error));
    if (d_values.size() < 3)
        return false;
    const float usual = std::max({ median(), total.energy / (1000 * total.count), d_least_noise });
    bool has_changed = false;
    for (std::size_t symbol = 0; symbol < errors.size() && usual > 0; ++symbol)
        has_changed |= set_trust(d_symbol_trust[symbol], errors[symbol], usual, 1.5f * usual);
    return has_changed;
}

float interference::median()
{
    const auto middle = d_values.begin() + static_cast<std::ptrdiff_t>(d_values.size() / 2);
    std::nth_element(d_values.begin(), middle, d_values.end());
    return *middle;
}

} // namespace gr::sparsechan::ofdm
