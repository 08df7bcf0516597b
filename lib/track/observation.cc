// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/observation.h"

#include "em/require.h"
#include "estimator/calibration.h"
#include "kernels/stacks.h"

#include <gnuradio/sparsechan/limits.h>

namespace gr::sparsechan::tracking {
namespace {

//! Of one carrier in one frame: 60 dB. Beyond it the arithmetic's own noise would be followed.
constexpr float most_snr = 1e6;
//! More delays are the taps of a grid, from which a fit of paths would gain nothing but cost.
constexpr std::size_t most_seeds = 64;

//! Delays this far apart look alike on the measured carriers; and how alike any closer ones look.
std::pair<double, float> aliasing_of(const measurement& seen, const band& on, fft_plans& plans)
{
    constexpr float alike = 0.5f;
    list<real_row> weights;
    for (const link_sums& link : seen)
        weights.push_back(link.weight);
    double period = on.fft_len;
    float level = 0;
    for (const delay_peak& alias : aliases_of(weights, on, plans)) {
        if (alias.power > alike)
            period = std::min(period, alias.delay);
        else
            level = std::max(level, alias.power);
    }
    return { period, level };
}

//! The frame's paths, and room for later ones: no prefix is longer than about a quarter.
delay_window window_around(const std::vector<float>& delays, const band& on, double period)
{
    constexpr double before = 1.0 / 8, after = 3.0 / 8;
    const double first = delays.empty() ? 0 : delays.front(),
                 last = delays.empty() ? 0 : delays.back();
    const double spare = std::max(0.0, period - on.resolution() - (last - first));
    const double room = std::min<double>(on.fft_len, spare / (before + after));
    return { first - before * room, last + after * room };
}

} // namespace

void check_frame(const channel_estimate& frame, const options& opt)
{
    require(frame.n_antennas >= 1 && frame.n_antennas <= limits::max_antennas &&
                frame.n_ports >= 1 && frame.n_ports <= limits::max_ports,
            "estimate", "cannot have ", frame.n_antennas, " antennas and ", frame.n_ports,
            " ports");
    const std::size_t size = frame.response.size();
    const int fft_len = fft_len_of(frame);
    require(size % n_links_of(frame) == 0 && fft_len >= limits::min_fft_len &&
                fft_len <= limits::max_fft_len,
            "response", size, " values are not a row of fft_len for each antenna and port");
    require(frame.measured.size() == size && frame.measured_precision.size() == size, "measured",
            "it and measured_precision must be shaped as the response");
    require(
        kernels::are_finite(frame.response, frame.measured, frame.measured_precision, frame.delays),
        "estimate", "has a value that is not finite");
    const auto is_in_reach = [&](double earliest, double latest) {
        return latest - earliest <= fft_len && std::abs(earliest) <= 2 * fft_len;
    };
    require(frame.delays.empty() || (std::is_sorted(frame.delays.begin(), frame.delays.end()) &&
                                     is_in_reach(frame.delays.front(), frame.delays.back())),
            "delays", "must rise, and count samples");
    require(!opt.delay_range || is_in_reach(opt.delay_range->first, opt.delay_range->second),
            "delay_range",
            "is too wide or too far from zero for an estimate with fft_len = ", fft_len);
    require(opt.calibration.empty() || opt.calibration.size() == size, "calibration", "has ",
            opt.calibration.size(), " values and the response ", size,
            ": it was made for another format");
    require(opt.antennas.positions().empty() || opt.antennas.size() == frame.n_antennas, "antennas",
            "there are ", opt.antennas.size(), ", but the estimate has ", frame.n_antennas);
}

band band_of(const channel_estimate& frame)
{
    const int fft_len = fft_len_of(frame);
    int first = fft_len, last = -1;
    for (int start = 0; start < size_of(frame.response); start += fft_len) {
        const auto is_measured = [&](int k) { return frame.measured_precision[start + k] > 0; };
        for (int k = 0; k < first; ++k)
            first = is_measured(k) ? k : first;
        for (int k = fft_len - 1; k > last; --k)
            last = is_measured(k) ? k : last;
    }
    return { fft_len, first, std::max(0, last - first + 1) };
}

track_units::track_units(const channel_estimate& frame, const band& carriers, const options& opt)
{
    if (!opt.calibration.empty()) {
        list<antenna_input> antennas;
        for (int antenna = 0; antenna < frame.n_antennas; ++antenna)
            antennas.push_back({ antenna, 1 });
        const calibration known(opt.calibration, antennas, frame.n_ports, carriers);
        complex_row flat = complex_row::zeros(carriers.count);
        row_math().add_tone(1, {}, flat);
        const complex_row all =
            known.applied_to(repeated(flat, carriers.width(), n_links_of(frame)));
        for (int link = 0; link < n_links_of(frame); ++link)
            radios.push_back(row_math().turned(*part(all, link, carriers.width()),
                                               known.size_of_link(link), {}));
    }
    double energy = 0, weight = 0;
    for (int link = 0; link < n_links_of(frame); ++link) {
        for (int k = 0; k < carriers.count; ++k) {
            const int at = link * carriers.fft_len + carriers.first + k;
            const double precision = std::max(0.0f, frame.measured_precision[at]);
            energy += precision * std::norm(std::complex<double>(frame.response[at]));
            weight += precision * (radios.empty() ? 1 : std::norm(radios[link][k]));
        }
    }
    level = static_cast<float>(std::sqrt(energy / weight));
}

observation
observe(const channel_estimate& frame, double time, const band& carriers, const track_units& units)
{
    observation made{ {}, {}, {}, time };
    if (frame.delays.size() <= most_seeds)
        made.delays.assign(frame.delays.begin(), frame.delays.end());
    for (int link = 0; link < n_links_of(frame); ++link) {
        complex_row measured = read_link(frame.measured, link, carriers, 1 / units.level),
                    own = read_link(frame.response, link, carriers, 1 / units.level);
        real_row weight(carriers.count, 0);
        const float* precision =
            &frame.measured_precision[link * carriers.fft_len + carriers.first];
        for (int k = 0; k < carriers.count; ++k)
            weight[k] = std::max(0.0f, precision[k]) * units.level * units.level;
        const float snr = row_math().energy(own, weight) / static_cast<float>(carriers.count);
        if (snr > most_snr)
            weight = scaled(std::move(weight), most_snr / snr);

        if (!units.radios.empty()) {
            const complex_row& radios = units.radios[link];
            const real_row powers = row_math().powers(radios);
            measured = divided(row_math().conj_times(radios, measured), powers);
            own = divided(row_math().conj_times(radios, own), powers);
            weight = product(std::move(weight), powers);
        }
        made.seen.push_back({ row_math().weighted(measured, weight), weight });
        made.own.push_back(std::move(own));
    }
    return made;
}

track_grid grid_for(const channel_estimate& frame,
                    const observation& first,
                    const band& carriers,
                    const options& opt,
                    fft_plans& plans)
{
    const auto [period, alias_level] = aliasing_of(first.seen, carriers, plans);
    delay_search search(carriers,
                        opt.delay_range
                            ? delay_window{ opt.delay_range->first, opt.delay_range->second }
                            : window_around(frame.delays, carriers, period),
                        plans);
    search.alias_level = alias_level;
    return { carriers, frame.n_antennas, frame.n_ports, search, period };
}

} // namespace gr::sparsechan::tracking
