// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/alphabets.h"

#include <cmath>
#include <optional>
#include <set>

namespace gr::sparsechan {
namespace {

using kernels::axis_levels;
using kernels::information_table;

//! As a share of the rms size: points that differ by less lie on one level of a grid.
constexpr float level_rounding = 1e-5f;
//! In noise variances: the least squared spacing at which three levels hold the posterior.
constexpr float least_level_snr = 1.5f;
//! The information is measured on so many cells; on fewer where each must weigh so many points.
constexpr int usual_cells = 1024, fewer_cells = 128;
constexpr std::size_t many_points = 256;
//! A prime above any number of points, so that its multiples visit them all.
constexpr std::size_t point_stride = 7919;
//! The table begins at this SNR, and ends where the posterior's variance is this share of the
//! noise.
constexpr float lowest_snr = 1.0f / 16, negligible_variance = 1e-4f;
//! One weight serves amplitude and phase. It leans to the larger, lest steps overshoot.
constexpr float larger_weight = 1.3f;

std::optional<axis_levels> even_levels(std::vector<float> values, float slack)
{
    std::sort(values.begin(), values.end());
    const auto alike = [&](float a, float b) { return b - a < slack; };
    values.erase(std::unique(values.begin(), values.end(), alike), values.end());
    axis_levels axis{ static_cast<int>(values.size()), values.front(), 1 };
    if (axis.count > 1)
        axis.spacing = (values.back() - values.front()) / static_cast<float>(axis.count - 1);
    for (int level = 0; level < axis.count; ++level)
        if (std::abs(axis.lowest + static_cast<float>(level) * axis.spacing - values[level]) >
            slack)
            return std::nullopt;
    return axis;
}

void find_grid(alphabet& set)
{
    std::vector<float> reals, imags;
    for (const gr_complex& point : set.points) {
        reals.push_back(point.real());
        imags.push_back(point.imag());
    }
    const float slack = level_rounding * std::sqrt(set.mean_energy);
    const auto real = even_levels(reals, slack), imag = even_levels(imags, slack);
    if (!real || !imag)
        return;
    std::set<std::pair<long, long>> places;
    for (const gr_complex& point : set.points)
        places.emplace(std::lround((point.real() - real->lowest) / real->spacing),
                       std::lround((point.imag() - imag->lowest) / imag->spacing));
    set.is_grid = places.size() == static_cast<std::size_t>(real->count) * imag->count;
    set.real_levels = *real;
    set.imag_levels = *imag;
}

//! The outermost points are the first that a turn or an error of the response puts on others.
void study_outermost(alphabet& set)
{
    constexpr float slack = 1e-3f;
    const auto by_size = [](gr_complex a, gr_complex b) { return std::norm(a) < std::norm(b); };
    const gr_complex outermost = *std::max_element(set.points.begin(), set.points.end(), by_size);
    float nearest = 4 * std::norm(outermost);
    set.symmetry = 0;
    for (const gr_complex point : set.points) {
        set.symmetry += std::norm(point) > (1 - slack) * std::norm(outermost);
        if (point != outermost)
            nearest = std::min(nearest, std::norm(point - outermost));
    }
    set.margin = nearest / (4 * std::norm(outermost));
}

//! On a long axis the kernel weighs three levels, which is too few once the noise spans more.
bool posterior_is_accurate(const alphabet& set, float snr)
{
    const auto suits = [&](const axis_levels& axis) {
        return axis.count <= 2 || axis.count == 4 ||
               snr * axis.spacing * axis.spacing >= least_level_snr;
    };
    return !set.is_grid || (suits(set.real_levels) && suits(set.imag_levels));
}

//! Fisher information is the mean square of the score. A spiral samples the noise evenly.
void measure_information(alphabet& set)
{
    const int n_cells = set.is_grid || set.points.size() <= many_points ? usual_cells : fewer_cells;
    constexpr double golden_ratio = 1.618033988749895;
    std::vector<gr_complex> noise(n_cells), sent(n_cells);
    float ideal_on_response = 0, ideal_on_phase = 0;
    for (int i = 0; i < n_cells; ++i) {
        noise[i] = std::polar(std::sqrt(-std::log((i + 0.5) / n_cells)), two_pi * golden_ratio * i);
        sent[i] = set.points[static_cast<std::size_t>(i) * point_stride % set.points.size()];
        const gr_complex score = std::conj(sent[i]) * noise[i];
        ideal_on_response += std::norm(score);
        ideal_on_phase += score.imag() * score.imag();
    }

    complex_row cells(n_cells);
    information_table& table = set.information;
    table.lowest_snr = lowest_snr / set.mean_energy;
    table.on_response.fill(set.mean_energy);
    table.on_phase.fill(set.mean_energy);
    for (int entry = 0; entry < information_table::size; ++entry) {
        constexpr int steps = information_table::steps_per_octave;
        const float within_octave = 1 + (static_cast<float>(entry % steps) + 0.5f) / steps;
        const float snr = std::ldexp(table.lowest_snr * within_octave, entry / steps);
        if (entry == 0 || !posterior_is_accurate(set, snr)) {
            table.on_response[entry] = table.on_phase[entry] = 0;
            continue;
        }
        for (int i = 0; i < n_cells; ++i)
            cells.set(i, sent[i] + noise[i] / std::sqrt(snr));
        const auto [means, variances] = kernels::cell_math().posterior(set, cells, snr);

        float on_amplitude = 0, on_phase = 0, variance = 0;
        for (int i = 0; i < n_cells; ++i) {
            const gr_complex score = std::conj(means[i]) * (cells[i] - means[i]) - variances[i];
            on_amplitude += snr * score.real() * score.real();
            on_phase += snr * score.imag() * score.imag();
            variance += snr * variances[i];
        }
        if (variance < negligible_variance * static_cast<float>(n_cells)) {
            table.first_certain = entry;
            break;
        }
        const float on_response =
            std::max(on_amplitude + on_phase, larger_weight * std::max(on_amplitude, on_phase));
        table.on_response[entry] *= std::min(1.0f, on_response / ideal_on_response);
        table.on_phase[entry] *= std::min(1.0f, on_phase / ideal_on_phase);
    }
}

} // namespace

alphabet::alphabet(const gr_complex* first_point, int n_points)
{
    points.assign(first_point, first_point + n_points);
    for (const gr_complex& point : points)
        mean_energy += std::norm(point) / static_cast<float>(n_points);
    find_grid(*this);
    study_outermost(*this);
    measure_information(*this);
}

void alphabet::scale_by(float factor)
{
    for (gr_complex& point : points)
        point *= factor;
    for (axis_levels* axis : { &real_levels, &imag_levels })
        *axis = { axis->count, axis->lowest * factor, axis->spacing * factor };
    for (auto* column : { &information.on_response, &information.on_phase })
        for (float& entry : *column)
            entry *= factor * factor;
    information.lowest_snr /= factor * factor;
    mean_energy *= factor * factor;
}

std::shared_ptr<const alphabet> alphabet_cache::find(const gr_complex* points, int n_points)
{
    constexpr std::size_t capacity = 16;
    if (n_points == 0)
        return nullptr;
    for (const auto& known : d_recent)
        if (std::equal(points, points + n_points, known->points.begin(), known->points.end()))
            return known;
    if (d_recent.size() == capacity)
        d_recent.erase(d_recent.begin());
    return d_recent.emplace_back(std::make_shared<alphabet>(points, n_points));
}

} // namespace gr::sparsechan
