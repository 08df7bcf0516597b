// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/modulation.h"

#include "estimator/equalizer.h"

#include <array>

namespace gr::sparsechan {
namespace {

using kernels::cell_math;

constexpr int n_samples = 256, least_samples = 24;
//! In noise variances: points whose squared distance is less tell next to nothing.
constexpr float least_separation = 6;
//! In nats a cell: only the points that were sent, or more, fit this much better than Gaussian
//! data.
constexpr double unmistakable = 0.7;
constexpr int scale_steps = 3;

//! Square QAM, or else PSK, at unit power.
struct modulation {
    int order;
    bool is_square;
    //! In steps between neighbouring points.
    double rotation;

    float least_distance_squared() const
    {
        return static_cast<float>(is_square ? 6.0 / (order - 1) : 2 - 2 * std::cos(two_pi / order));
    }

    std::vector<gr_complex> points() const
    {
        std::vector<gr_complex> made(order);
        const auto side = static_cast<int>(std::lround(std::sqrt(order)));
        const double spacing = std::sqrt(least_distance_squared()), middle = (side - 1) / 2.0;
        for (int index = 0; index < order; ++index) {
            const auto [row, column] = std::div(index, side);
            made[index] = is_square ? spacing * std::complex(column - middle, row - middle)
                                    : std::polar(1.0, two_pi * (index + rotation) / order);
        }
        return made;
    }
};

//! The sparsest first.
constexpr std::array<modulation, 7> modulations = { { { 2, false, 0 },
                                                      { 4, true, 0 },
                                                      { 8, false, 0 },
                                                      { 8, false, 0.5 },
                                                      { 16, true, 0 },
                                                      { 64, true, 0 },
                                                      { 256, true, 0 } } };

struct cell_sample {
    complex_row cells = complex_row::zeros(n_samples);
    real_row precisions{ n_samples, 0 };
    int count = 0;
};

//! The first data cells, whose phase is the best known, equalized.
cell_sample sample_cells(const frame& given, const frame_fit& fit)
{
    const band& carriers = given.carriers();
    cell_sample sample;
    list<gr_complex> cells(carriers.count);
    list<float> precisions(carriers.count);
    stream_equalizer streams(given, fit);
    const auto kept = static_cast<float>(
        1 / (1 + given.cells.n_ports() * fit.channel.freedom / fit.seen.total_weight));
    for (int symbol = 0; symbol < fit.model.n_symbols && sample.count < n_samples; ++symbol) {
        const symbol_map& map = given.cells[symbol];
        if (map.n_data == 0)
            continue;
        streams.turn_to(symbol);
        streams.write_cells(symbol % given.cells.n_ports(), cells.data());
        streams.write_precisions(symbol % given.cells.n_ports(), precisions.data());
        for (int k = 0; k < carriers.count && sample.count < n_samples;
             k += 1 + map.n_data / n_samples) {
            if (map.is_data[k] == 0)
                continue;
            sample.cells.set(sample.count, cells[k]);
            sample.precisions[sample.count++] = precisions[k] * kept;
        }
    }
    return sample;
}

double gaussian_likelihood(const cell_sample& sample, float power)
{
    real_row precisions = sample.precisions, shares = sample.precisions;
    for (int i = 0; i < sample.count; ++i) {
        shares[i] = 1 / (1 + power * precisions[i]);
        precisions[i] *= shares[i];
    }
    return row_math().log_total(shares) - row_math().energy(sample.cells, precisions);
}

//! The log-likelihood of these points at the best scale near \p scale, and that scale.
std::pair<double, float>
fit_scale(const cell_sample& sample, const alphabet& points, float sharpness, float scale)
{
    const auto at_unit_scale = [&] { return row_math().turned(sample.cells, 1 / scale, {}); };
    for (int step = 0; step < scale_steps; ++step) {
        const complex_row nearest = cell_math().posterior(points, at_unit_scale(), sharpness).first;
        scale =
            row_math().inner(row_math().weighted(nearest, sample.precisions), sample.cells).real() /
            row_math().energy(nearest, sample.precisions);
    }
    real_row precisions = sample.precisions;
    for (int i = 0; i < sample.count; ++i)
        precisions[i] *= square(scale);
    return { cell_math().log_match(points, at_unit_scale(), precisions), scale };
}

} // namespace

const alphabet* modulation_finder::recognise(const frame& given, const frame_fit& fit)
{
    const cell_sample sample = sample_cells(given, fit);
    if (sample.count < least_samples)
        return nullptr;
    const float total = row_math().total(sample.precisions),
                mean_precision = total / static_cast<float>(sample.count);
    const float power =
        (row_math().energy(sample.cells, sample.precisions) - static_cast<float>(sample.count)) /
        total;
    if (!(power > 0))
        return nullptr;

    const double gaussian = gaussian_likelihood(sample, power);
    double best = gaussian, second = -HUGE_VAL;
    std::optional<std::pair<std::size_t, float>> found;
    d_candidates.resize(modulations.size());
    for (std::size_t index = 0;
         index < modulations.size() && best < gaussian + unmistakable * sample.count; ++index) {
        const float distance_squared = modulations[index].least_distance_squared();
        if (power * distance_squared * mean_precision < least_separation)
            break;
        if (!d_candidates[index])
            d_candidates[index].emplace(modulations[index].points().data(),
                                        modulations[index].order);
        // Sharp enough to pick the nearest point.
        constexpr float sharpness = 100;
        const auto [likelihood, scale] =
            fit_scale(sample, *d_candidates[index], sharpness / distance_squared, std::sqrt(power));
        second = std::max(second, std::min(best, likelihood));
        if (likelihood > best) {
            best = likelihood;
            found = { index, scale };
        }
    }
    if (!found || best < second + em::one_in::thousand)
        return nullptr;
    if (d_n_found == d_found.size())
        d_found.push_back(*d_candidates[found->first]);
    alphabet& points = d_found[d_n_found++] = *d_candidates[found->first];
    points.scale_by(found->second);
    return &points;
}

} // namespace gr::sparsechan
