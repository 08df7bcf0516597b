// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/modulation_guess.h"

#include <array>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::cell_math;
using kernels::row_math;

constexpr int n_samples = 256, least_samples = 40;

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

//! The sparsest first, since a dense one fits anything better.
constexpr std::array<modulation, 7> modulations = { { { 2, false, 0 },
                                                      { 4, true, 0 },
                                                      { 8, false, 0 },
                                                      { 8, false, 0.5 },
                                                      { 16, true, 0 },
                                                      { 64, true, 0 },
                                                      { 256, true, 0 } } };

// d_cells holds a complex row of equalized cells, and then their precisions.
constexpr int precisions_at = 2 * n_samples;

} // namespace

const alphabet* modulation_guess::recognise(const cell_map& map,
                                            spectra& frame,
                                            const phase_track& track,
                                            const float* response,
                                            double noise_var)
{
    const int count = sample_cells(map, frame, track, response, static_cast<float>(noise_var));
    if (count < least_samples)
        return nullptr;
    const float* precisions = d_cells[0] + precisions_at;
    const float power =
        (row_math().energy(d_cells[0], precisions, n_samples) - static_cast<float>(count)) /
        row_math().total(precisions, n_samples);
    const float most_precise = row_math().peak(precisions, n_samples);

    d_candidates.resize(modulations.size());
    for (std::size_t index = 0; index < modulations.size(); ++index) {
        const float distance_squared = modulations[index].least_distance_squared();
        if (!(power * distance_squared * most_precise > 20))
            break;
        if (!d_candidates[index]) {
            const auto points = modulations[index].points();
            d_candidates[index].emplace(points.data(), modulations[index].order);
        }
        if (const auto scale =
                fitting_scale(*d_candidates[index], distance_squared, std::sqrt(power))) {
            d_found = d_candidates[index];
            d_found->scale_by(*scale);
            return &*d_found;
        }
    }
    return nullptr;
}

//! Takes data cells evenly from up to sixteen symbols spread over the frame.
int modulation_guess::sample_cells(const cell_map& map,
                                   spectra& frame,
                                   const phase_track& track,
                                   const float* response,
                                   float noise_var)
{
    const band& carriers = map.carriers();
    const int width = carriers.width(), symbol_step = (map.n_symbols() + 15) / 16;
    d_rows.resize(2, 2 * width);
    d_cells.assign(1, 3 * n_samples, 0);
    d_symbol.resize(carriers.count);
    cell_math().invert(response, map.is_used(), map.is_used(), noise_var, width, d_rows[0],
                       d_rows[1]);

    int available = 0, count = 0;
    for (int symbol = symbol_step / 2; symbol < map.n_symbols(); symbol += symbol_step)
        available += map[symbol].n_data;
    const int stride = 1 + available / n_samples;
    for (int symbol = symbol_step / 2; symbol < map.n_symbols(); symbol += symbol_step) {
        if (map[symbol].n_data == 0)
            continue;
        cell_math().equalize(frame.cells(symbol), track.ramp(symbol), d_rows[0], carriers.count,
                             width, d_symbol.data());
        for (int index = symbol * 7 % stride; index < carriers.count && count < n_samples;
             index += stride) {
            if (map[symbol].is_data()[index] == 0)
                continue;
            kernels::set_complex(d_cells[0], n_samples, count, d_symbol[index]);
            d_cells[0][precisions_at + count++] = d_rows[1][index];
        }
    }
    return count;
}

std::optional<float>
modulation_guess::fitting_scale(const alphabet& points, float least_distance_squared, float scale)
{
    // Cells spread evenly between the points would be at least 3.3 noise variances from them.
    constexpr float least_snr = 20, most_error = 1.9f;
    const float* precisions = d_cells[0] + precisions_at;
    d_rows.assign(4, 2 * n_samples, 0);
    float *weights = d_rows[0], *cells = d_rows[1], *nearest = d_rows[2], *scratch = d_rows[3];
    const float least_precision = least_snr / (least_distance_squared * scale * scale);
    for (int i = 0; i < n_samples; ++i)
        weights[i] = precisions[i] > least_precision ? precisions[i] : 0;
    const int count = row_math().count_positive(weights, n_samples);
    if (count < least_samples)
        return std::nullopt;

    for (int round = 0; round < 3; ++round) {
        std::fill_n(cells, 2 * n_samples, 0);
        row_math().add_scaled(cells, d_cells[0], 1 / scale, 2 * n_samples, cells);
        cell_math().posterior(points, cells, 100 / least_distance_squared, n_samples, nearest,
                              scratch);
        const float sent = row_math().energy(nearest, weights, n_samples);
        std::copy_n(nearest, 2 * n_samples, scratch);
        row_math().weigh(weights, n_samples, scratch);
        scale = row_math().dot(scratch, d_cells[0], 2 * n_samples) / sent;
        row_math().add_scaled(d_cells[0], nearest, -scale, 2 * n_samples, scratch);
        const float error =
            row_math().energy(scratch, weights, n_samples) / static_cast<float>(count);
        if (error < most_error && round > 0)
            return scale;
        // What is as far from the points as it could be will not come closer.
        if (error * static_cast<float>(count) >
            least_distance_squared * scale * scale * row_math().total(weights, n_samples) / 7)
            break;
    }
    return std::nullopt;
}

} // namespace gr::sparsechan::ofdm
