// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/report.h"

#include "channel/angles.h"

#include <numeric>

namespace gr::sparsechan::tracking {
namespace {

void write_link(const complex_row& row, int link, const band& on, std::vector<gr_complex>& all)
{
    row_math().write(row, { on.fft_len, on.first, on.count },
                     &all[static_cast<std::size_t>(link) * on.fft_len]);
}

void report_paths(const list<traced_path>& paths,
                  const band& carriers,
                  float level,
                  tracked_estimate& result)
{
    const int count = size_of(paths);
    result.delays.resize(count);
    result.delay_std.resize(count);
    result.doppler.resize(count);
    result.path_ids.resize(count);
    result.gains.resize(paths.size() * n_links_of(result));
    for (int p = 0; p < count; ++p) {
        const traced_path& own = paths[p];
        result.delays[p] = static_cast<float>(own.delay);
        result.delay_std[p] = static_cast<float>(std::sqrt(std::max(0.0, own.delay_variance)));
        result.doppler[p] = own.doppler;
        result.path_ids[p] = own.id;
        const gr_complex at_dc =
            level * phasor(two_pi * carriers.middle() * own.delay / carriers.fft_len);
        for (int link = 0; link < size_of(own.gains); ++link)
            result.gains[link * count + p] = own.gains[link] * at_dc;
    }
    result.delay_spread = delay_spread_of(paths);
}

void report_angles(const list<traced_path>& paths, const options& opt, tracked_estimate& result)
{
    const int size = fft_len_of(result);
    list<float> variances;
    for (int link = 0; link < n_links_of(result); ++link) {
        const auto precisions = result.measured_precision.begin() + std::ptrdiff_t{ link } * size;
        const double weight = std::accumulate(precisions, precisions + size, 0.0);
        for (const traced_path& own : paths)
            variances.push_back(weight > 0 ? static_cast<float>(1 / (weight * own.n_frames))
                                           : std::numeric_limits<float>::max());
    }
    result.antenna_used.resize(result.n_antennas, true);
    find_angles(opt.antennas, variances.data(), result);
}

//! Outside the band only the listed paths say anything, and nothing does of the radios.
void report_response(const responses& air,
                     const band& carriers,
                     const track_units& units,
                     tracked_estimate& result)
{
    const int size = carriers.fft_len, count = size_of(result.delays);
    const band all{ size, 0, size };
    double diffuse = 0, energy = 0;
    for (int link = 0; link < size_of(air); ++link) {
        complex_row listed = complex_row::zeros(size);
        for (int p = 0; p < count; ++p)
            row_math().add_tone(result.gains[link * count + p], all.steering(result.delays[p]),
                                listed);
        write_link(listed, link, all, result.response);
        const complex_row fitted = row_math().turned(air[link], units.level, {});
        const complex_row rest =
            row_math().plus(fitted, read_link(result.response, link, carriers, 1), -1);
        if (!units.radios.empty())
            write_link(complex_row::zeros(size), link, all, result.response);
        write_link(units.radios.empty() ? fitted : row_math().times(fitted, units.radios[link]),
                   link, carriers, result.response);

        real_row is_used(carriers.count, 0);
        for (int k = 0; k < carriers.count; ++k)
            is_used[k] = result.measured_precision[link * size + carriers.first + k] > 0;
        diffuse += row_math().energy(rest, is_used);
        energy += row_math().energy(fitted, is_used);
    }
    result.diffuse_power = energy > diffuse ? diffuse / energy : 1;
}

//! What was measured, and its noise, go into the track's phase and scale too.
void report_offsets(const alignment& offsets, const track_grid& grid, tracked_estimate& result)
{
    const band& carriers = grid.carriers;
    float power = 0;
    for (const port_offset& offset : offsets) {
        result.frame_delay.push_back(static_cast<float>(offset.delay));
        result.frame_gain.push_back(
            offset.gain * phasor(two_pi * carriers.middle() * offset.delay / carriers.fft_len));
        power += std::norm(offset.gain) / grid.n_ports;
    }
    result.noise_var /= power;
    for (double& noise_var : result.antenna_noise_var)
        noise_var /= power;

    responses measured;
    for (int link = 0; link < grid.n_links(); ++link)
        measured.push_back(read_link(result.measured, link, carriers, 1));
    measured = aligned(measured, offsets, grid);
    for (int link = 0; link < grid.n_links(); ++link) {
        write_link(measured[link], link, carriers, result.measured);
        const float factor = std::norm(offsets[grid.port_of(link)].gain);
        for (int k = 0; k < carriers.fft_len; ++k)
            result.measured_precision[link * carriers.fft_len + k] *= factor;
    }
}

} // namespace

void report(const tracked_frame& found,
            const track_grid& grid,
            const track_units& units,
            const options& opt,
            tracked_estimate& result)
{
    report_offsets(found.offsets, grid, result);
    report_paths(found.paths, grid.carriers, units.level, result);
    report_angles(found.paths, opt, result);
    report_response(found.response, grid.carriers, units, result);
}

} // namespace gr::sparsechan::tracking
