// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/sounding_profile.h"

#include "channel/delay_profile.h"
#include "em/significance.h"
#include "kernels/median.h"

#include <numeric>

namespace gr::sparsechan {
namespace {

//! Under Hann's window, the noise's power is alike over so many resolution cells.
constexpr double cells_per_look = 1.94;
//! Lower peaks tell nothing, and more of them are a crowd.
constexpr float least_peak = 2;
constexpr int most_peaks = 16;

} // namespace

std::pair<double, double> highest_lobe(const std::vector<float>& values)
{
    const auto top = std::max_element(values.begin(), values.end());
    const auto place = static_cast<double>(top - values.begin());
    if (top == values.begin() || top + 1 == values.end() || !(std::min(top[-1], top[1]) > 0))
        return { place, *top };
    const auto [shift, height] =
        parabola_peak(std::log(top[-1] / *top), 0, std::log(top[1] / *top));
    return { place + shift, *top * std::exp(height) };
}

double sounding_profile::looks_in(double n_taps) const
{
    const double n_own = std::min(n_taps * step / resolution, n_cells) / cells_per_look;
    return n_looks * std::max(1.0, n_own);
}

double sounding_profile::evidence() const
{
    const auto surprise = [](double mean, double looks) {
        return mean > 1 ? looks * (mean - 1 - std::log(mean)) : 0;
    };
    const double log_places = std::log(1 + 2 * n_cells);

    // Paths that stand apart each pay for their place, and the later ones less for their order.
    std::vector<float> peaks;
    const int n_own =
        std::min(size_of(powers) - 1, static_cast<int>(n_cells * resolution / step) + 2);
    for (int tap = 1; tap < n_own; ++tap)
        if (powers[tap] > least_peak && powers[tap] > powers[tap - 1] &&
            powers[tap] >= powers[tap + 1])
            peaks.push_back(powers[tap]);
    std::sort(peaks.rbegin(), peaks.rend());
    double most = -log_places, sum = 0;
    for (int rank = 0; rank < std::min(size_of(peaks), most_peaks); ++rank) {
        sum += surprise(peaks[rank], n_looks) - log_places + std::log(rank + 1);
        most = std::max(most, sum);
    }

    // Paths that crowd raise the mean over a run of 1, 2, 4... taps.
    std::vector<float> sums = powers;
    for (std::size_t width = 1; !sums.empty(); width *= 2) {
        const auto n_taps = static_cast<double>(width);
        const double mean = *std::max_element(sums.begin(), sums.end()) / n_taps;
        most = std::max(most, surprise(mean, looks_in(n_taps)) - log_places);
        const std::size_t count = sums.size() - std::min(sums.size(), width);
        for (std::size_t tap = 0; tap < count; ++tap)
            sums[tap] += sums[tap + width];
        sums.resize(count);
    }
    return most;
}

double sounding_profile::sharpness() const
{
    return std::inner_product(powers.begin(), powers.end(), powers.begin(), 0.0);
}

double sounding_profile::share_within(double n_samples) const
{
    std::vector<double> sums(powers.size() + 1);
    std::partial_sum(powers.begin(), powers.end(), sums.begin() + 1);
    const auto width = std::min(static_cast<std::size_t>(n_samples / step) + 1, powers.size());
    double most = 0;
    for (std::size_t tap = width; tap < sums.size(); ++tap)
        most = std::max(most, sums[tap] - sums[tap - width]);
    return (most - static_cast<double>(width) * noise()) / sums.back();
}

float sounding_profile::noise() const
{
    // An even sample is enough. The mean of n exponential powers has its median 1 / 3n below 1.
    constexpr std::size_t sample_size = 1024;
    std::vector<float> some;
    for (std::size_t tap = 0; tap < powers.size(); tap += powers.size() / sample_size + 1)
        some.push_back(powers[tap]);
    const float median = median_of(std::move(some));
    // Noise cannot be more than all there is, as it would seem where paths fill the delays.
    return std::clamp(median / (1 - 1 / (3 * static_cast<float>(n_looks))), 1e-6f, 1.0f);
}

std::vector<float> sounding_profile::paths() const
{
    const double nats = em::one_in::fifty + std::log(1 + n_cells);
    const float ceiling = noise() * static_cast<float>(em::most_by_chance(n_looks, nats) / n_looks);
    const float floor = std::min(*std::max_element(powers.begin(), powers.end()) / 2, ceiling);
    std::vector<float> excess(powers.size());
    std::transform(powers.begin(), powers.end(), excess.begin(),
                   [floor](float power) { return std::max(0.0f, power - floor); });
    return excess;
}

} // namespace gr::sparsechan
