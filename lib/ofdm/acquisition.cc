// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/acquisition.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace gr::sparsechan::ofdm {
namespace {

using kernels::complex_at;
using kernels::row_math;

//! The head has this many symbols from the first known cell, or more while it has few known cells.
constexpr int usual_head = 16, moving_head = 5;
constexpr int enough_known_cells = 64;
constexpr std::size_t most_head_symbols = 64;

//! How far the coarse search may be off, in carriers.
constexpr double fine_reach = 0.4;

double mean_prefix(const frame_format& format)
{
    const auto& lengths = format.cp_len();
    return std::accumulate(lengths.begin(), lengths.end(), 0.0) /
           static_cast<double>(lengths.size());
}

//! Narrows \p window to \p period, keeping the prefix in the middle or else its start inside.
delay_window within_period(delay_window window, double period, double prefix)
{
    if (window.span() <= period)
        return window;
    const double earliest = -std::max((period - prefix) / 2, period / 8);
    return { earliest, earliest + period };
}

} // namespace

delay_window widest_window(const frame_format& format, const options& opt)
{
    if (opt.delay_range)
        return { opt.delay_range->first, opt.delay_range->second };
    const double prefix = mean_prefix(format);
    const double margin = std::max({ prefix / 2, format.fft_len() / 32.0, 2.0 });
    return within_period({ -margin, prefix + margin }, format.fft_len() - 1, prefix);
}

frame_status acquisition::run(const frame_view& view, interference& trust, float* response)
{
    if (d_version != d_map.version()) {
        d_version = 0;
        d_search.forget_plans();
        if (!study_head(usual_head))
            return frame_status::nothing_known;
        d_version = d_map.version();
    }

    const band& carriers = d_map.carriers();
    d_is_hinted = view.response_hint != nullptr;
    const offset_range range = search_range(view);
    const double head_time = d_map.time(d_symbols.back()) - d_map.time(d_symbols.front());
    d_log_search_size = std::log((1 + (range.highest - range.lowest) * (2 + 2 * head_time)) *
                                 (1 + window().span() / carriers.resolution()));

    double coarse = (range.lowest + range.highest) / 2;
    d_is_ambiguous = false;
    d_coarse_is_sharp = true;
    if (range.highest - range.lowest > 0.5) {
        const auto& found = d_search.find(d_map, d_symbols, d_frame, range);
        // One symbol can narrow down the aliases only if it is well above the noise.
        d_coarse_is_sharp = needs_leakage() || (d_has_aliases && found.offsets.size() == 1);
        coarse = d_coarse_is_sharp ? sharpest_offset(found.offsets) : found.offsets.front();
        coarse = std::clamp(coarse, range.lowest, range.highest);
        d_is_ambiguous = found.is_ambiguous;
    }
    start_at(view, coarse,
             { std::max(range.lowest, coarse - fine_reach),
               std::min(range.highest, coarse + fine_reach) },
             trust, response);
    return frame_status::ok;
}

void acquisition::rerun(const frame_view& view,
                        offset_range range,
                        bool is_moving,
                        interference& trust,
                        float* response)
{
    d_version = 0;
    study_head(is_moving ? moving_head : usual_head);
    d_has_aliases = false;
    start_at(view, (range.lowest + range.highest) / 2, range, trust, response);
}

void acquisition::start_at(
    const frame_view& view, double coarse, offset_range range, interference& trust, float* response)
{
    const band& carriers = d_map.carriers();
    // A whole number of carriers costs no FFTs, and a little leakage does no harm yet.
    const bool is_nearly_whole = !view.time_domain && std::abs(coarse - std::round(coarse)) <
                                                          (needs_leakage() ? 0.03 : 0.12);
    d_frame.tune(is_nearly_whole ? std::round(coarse) : coarse);

    if (view.response_hint != nullptr)
        row_math().split(view.response_hint + carriers.first, d_frame.scale(), carriers.count,
                         carriers.width(), response);
    else
        measure_response(response);
    trust.screen(response);
    if (view.response_hint == nullptr && d_interpolates) {
        row_math().weigh(trust.carrier_trust(), carriers.width(), response);
        interpolate_response(response);
    }

    d_coarse = coarse;
    d_fine_range = range;
    align_symbols(response, trust);
    if (std::abs(d_origin.cfo - d_frame.tuning()) > (needs_leakage() ? 0.12 : 0.015))
        d_frame.tune(d_origin.cfo);
}

bool acquisition::study_head(int least_length)
{
    d_symbols.clear();
    int n_known = 0;
    for (int symbol = 0; symbol < d_map.n_symbols() && d_symbols.size() < most_head_symbols;
         ++symbol) {
        if (n_known >= enough_known_cells && symbol >= d_symbols.front() + least_length)
            break;
        if (d_map[symbol].n_known() == 0)
            continue;
        if (d_symbols.empty() || d_map[symbol].n_known() > d_map[d_fullest].n_known())
            d_fullest = symbol;
        d_symbols.push_back(symbol);
        n_known += d_map[symbol].n_known();
    }
    if (n_known < 3)
        return false;

    const band& carriers = d_map.carriers();
    d_energies.assign(carriers.count, 0);
    int n_repeated = 0;
    double total = 0, times = 0, squares = 0;
    for (int symbol : d_symbols) {
        for (int index : d_map[symbol].known_indices) {
            d_energies[index] +=
                std::norm(complex_at(d_map[symbol].known(), carriers.width(), index));
            n_repeated += symbol > 0 &&
                          complex_at(d_map[symbol - 1].known(), carriers.width(), index) != 0.0f;
        }
        const double energy = d_map[symbol].known_energy, time = d_map.time(symbol);
        total += energy;
        times += energy * time;
        squares += energy * time * time;
    }
    d_time_variance = (squares - times * times / total) / total;
    d_has_aliases = !needs_leakage() && 8 * n_repeated < n_known;
    double covered = 0;
    for (int index : d_map[d_fullest].known_indices)
        covered += d_energies[index];
    const double own = d_map[d_fullest].known_energy;
    const bool others_share_carriers = covered - own >= 0.15 * (total - own);

    d_indices.clear();
    for (int index = 0; index < carriers.count; ++index)
        if (d_energies[index] > 0)
            d_indices.push_back(index);
    d_window = default_window(d_indices);
    d_fullest_window = default_window(d_map[d_fullest].known_indices);
    // Interpolation ties in symbols on other carriers, but misleads where it can alias a path.
    const bool can_alias = d_fullest_window.span() < 0.6 * d_window.span();
    d_interpolates =
        covered < 0.9 * total && (!others_share_carriers || (d_has_aliases && !can_alias));
    return true;
}

//! Known cells on every n-th carrier cannot tell apart delays that differ by fft_len / n.
delay_window acquisition::default_window(const std::vector<int>& indices)
{
    const frame_format& format = d_map.format();
    const delay_window widest = widest_window(format, d_options);
    if (d_options.delay_range || indices.size() < 2 ||
        3 * indices.size() > 2 * static_cast<std::size_t>(indices.back() - indices.front() + 1))
        return widest;
    d_gap_counts.assign(d_map.carriers().count, 0);
    for (std::size_t i = 1; i < indices.size(); ++i)
        ++d_gap_counts[indices[i] - indices[i - 1]];
    const auto usual_gap = static_cast<int>(
        std::max_element(d_gap_counts.begin(), d_gap_counts.end()) - d_gap_counts.begin());
    const auto share_followed_at = [&](int gap) {
        const auto count = std::count_if(indices.begin(), indices.end(), [&](int index) {
            return std::binary_search(indices.begin(), indices.end(), index + gap);
        });
        return static_cast<double>(count) / static_cast<double>(indices.size() - 1);
    };
    // Many scattered pilots also follow each other at any gap, by chance.
    if (usual_gap == 1 || share_followed_at(usual_gap) < 0.7 ||
        share_followed_at(usual_gap - 1) > 0.25)
        return widest;
    const double period = static_cast<double>(format.fft_len()) / usual_gap;
    return within_period(widest, period - std::min(period / 8, d_map.carriers().resolution()),
                         mean_prefix(format));
}

offset_range acquisition::search_range(const frame_view& view) const
{
    const band& carriers = d_map.carriers();
    const int guard = std::max(carriers.first, carriers.fft_len - carriers.first - carriers.count);
    const double reach = std::min(view.cfo_reach.value_or(d_options.max_cfo.value_or(guard + 0.5)),
                                  carriers.fft_len / 2.0 - 0.5);
    return { view.cfo_hint - reach, view.cfo_hint + reach };
}

/*!
 * Where no second symbol gives the fine offset beyond doubt, the search's answers get a finer test.
 * Of equally good ones, the first stands.
 */
double acquisition::sharpest_offset(const std::vector<double>& offsets)
{
    constexpr double step = 0.2;
    double best = offsets.front(), most = 0;
    for (double offset : offsets) {
        double before = sharpness(offset - step), own = sharpness(offset),
               after = sharpness(offset + step);
        for (int climbed = 0; climbed < 2 && std::max(before, after) > own; ++climbed) {
            if (before > after) {
                offset -= step;
                after = std::exchange(own, std::exchange(before, sharpness(offset - step)));
            } else {
                offset += step;
                before = std::exchange(own, std::exchange(after, sharpness(offset + step)));
            }
        }
        if (own > 1.15 * most) {
            most = own;
            best = offset + step * parabola_peak(before, own, after);
        }
    }
    return best;
}

//! How closely the power of the fullest symbol's known cells gathers at a few delays.
double acquisition::sharpness(double offset)
{
    const int width = d_map.carriers().width();
    d_rows.resize(2, 2 * width);
    d_frame.tune(offset);
    measure_response(d_rows[0]);
    const float energy = kernels::search_math().clip(
        d_rows[0], width, 5.0f / static_cast<float>(d_map[d_fullest].n_known()));
    const gr_complex* correlation = d_transform.correlate(d_rows[0]);
    const auto [first, last] = d_transform.taps_in(d_fullest_window);
    double total = 0;
    for (int tap = first; tap <= last; ++tap) {
        const float share = std::norm(correlation[d_transform.place(tap)]) / (energy + 1e-30f);
        total += share * share;
    }
    return total;
}

//! Least squares on the symbol with the most known cells; zero elsewhere.
void acquisition::measure_response(float* response)
{
    kernels::cell_math().divide(d_frame.cells(d_fullest), d_map[d_fullest].known(),
                                d_map.carriers().width(), response);
}

//! Keeps the delays that stand out, for symbols whose known cells are on other carriers.
void acquisition::interpolate_response(float* response)
{
    const band& carriers = d_map.carriers();
    const int width = carriers.width();
    const auto n_known = static_cast<float>(d_map[d_fullest].n_known());
    const gr_complex* correlation = d_transform.correlate(response);
    const auto [first, last] = d_transform.taps_in(d_fullest_window);
    float highest = 0;
    for (int tap = first; tap <= last; ++tap)
        highest = std::max(highest, std::norm(correlation[d_transform.place(tap)]));

    const float floor = 0.03f * highest;
    const float gain =
        static_cast<float>(carriers.count) / (n_known * static_cast<float>(d_transform.size()));
    gr_complex* taps = d_transform.cleared_taps();
    for (int tap = first; tap <= last; ++tap) {
        const gr_complex value = correlation[d_transform.place(tap)];
        if (std::norm(value) > floor)
            taps[d_transform.place(tap)] = value * (gain * (1 - floor / std::norm(value)));
    }
    d_rows.resize(1, 2 * width);
    d_transform.respond(d_rows[0]);

    // The least-squares scale, so that phase errors are measured at their true size.
    float fit = 0, energy = 0;
    for (int index : d_map[d_fullest].known_indices) {
        const gr_complex smooth = complex_at(d_rows[0], width, index);
        fit += (std::conj(smooth) * complex_at(response, width, index)).real();
        energy += std::norm(smooth);
    }
    std::fill_n(response, 2 * width, 0);
    if (energy > 0)
        row_math().add_scaled(response, d_rows[0], fit / energy, 2 * width, response);
}

//! The offset at which the symbols' phases, against the rough response, line up best.
const phase_track::origin& acquisition::align_symbols(const float* response,
                                                      const interference& trust)
{
    const double start_time = d_map.time(d_symbols.front());
    const double head_time = d_map.time(d_symbols.back()) - start_time;
    // Aliases are equally high, so the grid must be too fine to favour one.
    const double lobe = 1 / std::max(head_time, 4.0), step = lobe / (d_has_aliases ? 12 : 4);
    const double coarse = d_coarse;
    const offset_range range = d_fine_range;
    const int below =
        head_time > 0 ? static_cast<int>(std::min((coarse - range.lowest) / step, 2000.0)) + 1 : 1;
    const int above =
        head_time > 0 ? static_cast<int>(std::min((range.highest - coarse) / step, 2000.0)) + 1 : 1;
    const int count = below + above + 1, width = kernels::padded(count);
    const double lowest = coarse - below * step;

    // Times are taken from the middle, where the phase does not depend on the offset found.
    const double middle = start_time + head_time / 2;
    d_periodogram.assign(2, 2 * width, 0);
    for (int symbol : d_symbols) {
        const gr_complex match =
            kernels::cell_math().match_known(d_frame.cells(symbol), d_map[symbol].known(), response,
                                             trust.carrier_trust(), d_map.carriers().width());
        const double time = d_map.time(symbol) - middle;
        row_math().add_tone(match, { -lowest * time, -step * time }, width, d_periodogram[0]);
    }

    // Of aliases, the one nearest the coarse offset is likeliest.
    const auto value = [&](int point) { return complex_at(d_periodogram[0], width, point); };
    float* merits = d_periodogram[1];
    const auto unit = static_cast<float>(step);
    const float caution = d_has_aliases && d_coarse_is_sharp ? 3 : 0.5f;
    for (int point = 0; point < width; ++point) {
        const float away = static_cast<float>(point - below) * unit;
        merits[point] = std::norm(value(point)) * std::max(0.0f, 1 - caution * away * away);
    }
    const float most = row_math().peak(merits + 1, count - 2);
    const int best =
        most > 0 ? static_cast<int>(std::find(merits + 1, merits + count - 2, most) - merits)
                 : below;
    const gr_complex before = value(best - 1), peak = value(best), after = value(best + 1);
    const float shift =
        head_time > 0 ? parabola_peak(std::norm(before), std::norm(peak), std::norm(after)) : 0;
    const gr_complex top = peak + (after - before) * (shift / 2) +
                           (after + before - 2.0f * peak) * (shift * shift / 2);
    const double cfo = lowest + (best + static_cast<double>(shift)) * step;
    d_origin = { { std::arg(top) / two_pi - cfo * middle, 0 },
                 cfo,
                 head_time > 0 ? lobe * lobe / 64 : 0.01 };
    return d_origin;
}

} // namespace gr::sparsechan::ofdm
