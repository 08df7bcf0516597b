// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/sounding.h"

#include "channel/delay_profile.h"
#include "kernels/fft_plans.h"

#include <numeric>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! Under Hann's window: how many resolution cells a path's power covers, and the band's rms width
//! as a share of the whole.
constexpr double cells_per_lobe = 1.5, rms_width = 0.141;
//! Gaps that differ by less than this share are one, as where prefixes differ by a sample.
constexpr double same_gap = 0.01;
//! In resolution cells: a parabola places no lobe better.
constexpr double least_slide_std = 0.005;

//! The lowest and the highest bin that is known in any of the soundings.
std::pair<int, int> known_band(const std::vector<const sounding*>& soundings, int n_bins)
{
    int lowest = n_bins, highest = -1;
    for (const sounding* group : soundings) {
        for (const known_symbol& symbol : *group) {
            for (int bin = 0; bin < lowest; ++bin)
                lowest = symbol.cells[bin] != gr_complex(0) ? bin : lowest;
            for (int bin = n_bins - 1; bin > highest; --bin)
                highest = symbol.cells[bin] != gr_complex(0) ? bin : highest;
        }
    }
    return { lowest, highest };
}

} // namespace

sounded_cells::sounded_cells(const stream_span& stream,
                             const signal_place& cut_at,
                             const symbol_shape& given_shape,
                             const std::vector<sounding>& soundings,
                             symbol_cutter& cutter,
                             bool all_bins)
    : place(cut_at), shape(given_shape), n_antennas(stream.n_antennas()),
      n_bins(all_bins ? shape.fft_len : shape.n_bins)
{
    std::vector<double> windows;
    for (const sounding& group : soundings) {
        // A window that lacks a quarter still tells most of what it would.
        const double first = place.position(group.front().window + shape.fft_len / 4.0),
                     last = place.position(group.back().window + 3 * shape.fft_len / 4.0);
        if (first < static_cast<double>(stream.begin) || last > static_cast<double>(stream.end))
            continue;
        held.push_back(&group);
        for (const known_symbol& symbol : group)
            windows.push_back(symbol.window);
    }
    symbol_shape kept = shape;
    kept.n_bins = n_bins;
    cutter.cut(stream, place, kept, windows, cells);
}

channel_soundings::channel_soundings(const sounded_cells& received,
                                     double delay_span,
                                     symbol_cutter& cutter,
                                     int shift,
                                     int most_carriers)
    : d_place(received.place), d_n_antennas(received.n_antennas)
{
    const symbol_shape& shape = received.shape;
    const auto [first, last] = known_band(received.held, shape.n_bins);
    const int count = std::min(last - first + 1, most_carriers),
              lowest = (first + last + 1 - count) / 2;
    if (count < 2)
        return;
    for (const sounding* group : received.held)
        d_times.push_back((group->front().window + group->back().window + shape.fft_len) / 2);

    // The taper ends one spacing beyond the outer cells, so that these count too.
    const int beyond = std::max(static_cast<int>(shape.fft_len / delay_span) - 1, 0);
    const real_row wide_taper = band_taper({ shape.n_bins, lowest, count + 2 * beyond });
    real_row taper(count, 0);
    std::copy_n(wide_taper.data() + beyond, count, taper.data());

    // With carriers counted from the band's middle, a path has one phase all over its lobe.
    const int size = fft_plans::fast_size(2 * (count + 2 * beyond)), half = count / 2;
    const int middle = lowest + half - shape.n_bins / 2;
    d_middle = static_cast<double>(middle) / shape.fft_len;
    d_profile.resolution = static_cast<double>(shape.fft_len) / (count + 2 * beyond);
    d_profile.step = static_cast<double>(shape.fft_len) / size;
    d_profile.n_cells = delay_span / d_profile.resolution;
    // A span shorter than the guard is shown twice, so that every lobe is whole once.
    const double shown = delay_span < shape.guard_len ? 2 * delay_span : delay_span;
    const int n_taps = std::clamp(static_cast<int>(shown / d_profile.step), 1, size);
    const auto first_tap = static_cast<int>(shape.guard_len / 2.0 / d_profile.step) - n_taps / 2;
    d_profile.first_delay = first_tap * d_profile.step;

    real_row total(n_taps, 0);
    d_responses.resize(received.held.size() * d_n_antennas * n_taps);
    gr_complex* out = d_responses.data();
    const gr_complex* row = received.cells.data();
    const kernels::cyclic_run sent_run{ shape.n_bins, lowest, count },
        heard_run{ received.n_bins, lowest - shape.n_bins / 2 + received.n_bins / 2 + shift,
                   count };
    for (int antenna = 0; antenna < d_n_antennas; ++antenna) {
        for (const sounding* group : received.held) {
            complex_row match = complex_row::zeros(count);
            float energy = 0;
            for (const known_symbol& symbol : *group) {
                const complex_row own = row_math().weighted(
                    row_math().conj_times(row_math().read(symbol.cells, sent_run, 1),
                                          row_math().read(row, heard_run, 1)),
                    taper);
                energy += row_math().inner(own, own).real();
                // A higher signal has turned further by each later symbol.
                const double turns = -shift * symbol.window / shape.fft_len;
                match = row_math().plus(
                    match,
                    shift == 0 ? own : row_math().turned(own, 1, { turns - std::round(turns), 0 }),
                    1);
                row += received.n_bins;
            }
            if (std::isnormal(energy)) {
                const complex_row taps =
                    transform(cutter.plans().inverse(size), match, { size, -half, count },
                              { size, first_tap, n_taps }, 1 / std::sqrt(energy));
                row_math().write(taps, { n_taps, 0, n_taps }, out);
                row_math().add(row_math().powers(taps), total);
                d_profile.unit += (energy - d_profile.unit) / ++d_profile.n_looks;
            }
            out += n_taps;
        }
    }
    if (d_profile.n_looks == 0)
        return;
    d_profile.powers.assign(total.data(), total.data() + n_taps);
    for (float& power : d_profile.powers)
        power *= 1 / static_cast<float>(d_profile.n_looks);
}

void channel_soundings::find_path_taps()
{
    d_noise = d_profile.noise();
    const std::vector<float> paths = d_profile.paths();
    for (int tap = 0; tap < size_of(paths); ++tap)
        if (paths[tap] > 0)
            d_path_taps.emplace_back(tap, paths[tap] / d_profile.powers[tap]);
}

const gr_complex* channel_soundings::response(int index, int antenna) const
{
    return &d_responses[(antenna * d_times.size() + index) * d_profile.powers.size()];
}

double channel_soundings::mean_time() const
{
    return std::accumulate(d_times.begin(), d_times.end(), 0.0) / size_of(d_times);
}

std::vector<std::pair<int, int>> channel_soundings::pairs() const
{
    std::vector<std::pair<int, int>> all;
    const int last = size_of(d_times) - 1;
    for (int lag = 1; lag < last; lag *= 2)
        for (int first = 0; first + lag <= last; first += lag)
            all.emplace_back(first, first + lag);
    if (last > 0)
        all.emplace_back(0, last);
    return all;
}

std::vector<double> channel_soundings::gaps() const
{
    std::vector<double> all;
    for (const auto& [first, second] : pairs())
        all.push_back(d_times[second] - d_times[first]);
    std::sort(all.begin(), all.end());
    const auto are_same = [](double a, double b) { return b - a < same_gap * a; };
    all.erase(std::unique(all.begin(), all.end(), are_same), all.end());
    return all;
}

sounding_change channel_soundings::change_over(double gap, double expected, double reach)
{
    if (d_path_taps.empty())
        find_path_taps();
    const int n_taps = size_of(d_profile.powers);
    const int n_each_way = std::min(static_cast<int>(reach / d_profile.step) + 2, n_taps);
    const int first_shift = static_cast<int>(std::lround(expected / d_profile.step)) - n_each_way;
    std::vector<gr_complex> products(2 * n_each_way + 1);
    double energy = 0, n_cells = 0;
    int n_pairs = 0;
    for (const auto& [first, second] : pairs()) {
        if (const double own = d_times[second] - d_times[first];
            own < gap || own - gap >= same_gap * gap)
            continue;
        ++n_pairs;
        for (int antenna = 0; antenna < d_n_antennas; ++antenna) {
            const gr_complex *early = response(first, antenna), *late = response(second, antenna);
            for (const auto& [tap, share] : d_path_taps) {
                const gr_complex weight = share * std::conj(early[tap]);
                const int from = tap + first_shift;
                for (int at = std::max(0, -from); at < std::min(size_of(products), n_taps - from);
                     ++at)
                    products[at] += weight * late[from + at];
                energy += share * (std::norm(early[tap]) + std::norm(late[tap])) / 2;
                n_cells += share;
            }
        }
    }
    std::vector<float> powers(products.size());
    std::transform(products.begin(), products.end(), powers.begin(),
                   [](gr_complex product) { return std::norm(product); });
    const auto [place, power] = highest_lobe(powers);
    const double slide = (first_shift + place) * d_profile.step;

    // The phase is blurred by noise, and by whatever else the channel has changed.
    const double taps_per_lobe = cells_per_lobe * d_profile.resolution / d_profile.step;
    const double snr = std::sqrt(power) / (d_noise * taps_per_lobe);
    const double n_lobes = std::max<double>(n_pairs, n_cells / taps_per_lobe);
    const double unexplained = std::max(0.0, square(energy) / power - 1);
    const double variance =
        ((1 + n_lobes / (2 * snr)) / snr + unexplained / (2 * n_lobes)) / square(two_pi);
    const double slide_variance =
        (variance / square(rms_width) + square(least_slide_std)) * square(d_profile.resolution);
    return { std::arg(products[std::lround(place)]) / two_pi + d_middle * slide,
             variance + square(d_middle) * slide_variance, slide, slide_variance };
}

} // namespace gr::sparsechan
