// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_standard.h"

#include "kernels/pool.h"
#include "standards/lte/lte_cell.h"
#include "sync/resampler.h"
#include "sync/tone_removal.h"

#include <algorithm>

namespace gr::sparsechan::lte {
namespace {

//! In seconds. One search has the eight frames that the MIB of a weak cell needs. Searches that
//! find nothing come ever more seldom, up to the longest pause.
constexpr double search_time = 0.08, longest_pause = 2.56;
constexpr double least_width = (least_blocks * carriers_per_block + 1) * carrier_spacing;
//! In Hz: further off, the broadcast channel would leave the band that is searched.
constexpr double widest_reach = 380e3;

//! The middle of the stream at `least_rate`, free of aliases for a cell up to \p reach_hz off.
std::vector<gr_complex> narrowed(const stream_span& stream, double samp_rate, double reach_hz)
{
    const gr_complex* first = stream.antennas.front();
    if (samp_rate == least_rate)
        return { first, first + stream.size() };
    resampler filter(samp_rate, least_rate, least_rate / 2,
                     std::max(least_rate - least_width - 2 * reach_hz, least_rate / 10), 1);
    // In pieces that stay in the cache.
    constexpr std::int64_t piece = 1 << 14;
    std::vector<gr_complex> samples;
    for (std::int64_t at = 0; at < stream.size(); at += piece)
        filter.process(first + at, std::min(piece, stream.size() - at), at + piece >= stream.size(),
                       samples);
    return samples;
}

void remove_spur(std::vector<gr_complex>& samples)
{
    // A millisecond at a time, so that it may drift.
    constexpr int piece = half_frame_len / 5;
    for (int at = 0; at + piece <= size_of(samples); at += piece)
        remove_tone(&samples[at], piece);
}

} // namespace

standard::standard(double input_rate, std::optional<double> center_freq)
    : cellular_standard(input_rate, center_freq, least_rate, least_width)
{
}

void standard::check(const options& opt) const
{
    const int longest = cellular::numerology(stream_rate(), carrier_spacing).fft_len();
    check_options(*frame_reader::format_of({}, std::min(longest, channel_widths.back().fft_len), 1),
                  opt);
}

void standard::set_input(double freq_offset, std::optional<double> center_freq)
{
    const auto before = std::pair(tuned().freq_offset, tuned().center_freq);
    cellular_standard::set_input(freq_offset, center_freq);
    if (before != std::pair(tuned().freq_offset, tuned().center_freq))
        d_last_cfo_hz.reset();
}

std::int64_t standard::search_len() const { return samples_in(search_time); }

std::int64_t standard::search_step(int n_followed, int n_fruitless) const
{
    // Each fruitless search makes the pause four times as long, but for the first. With a cell at
    // hand the others are not urgent, and seldom come.
    constexpr int most_counted = 8, doublings_with_a_cell = 3;
    const int n_counted = std::min(n_fruitless, most_counted);
    const int n_doublings =
        n_followed > 0 ? 2 * n_counted + doublings_with_a_cell : 2 * (n_counted - 1);
    return samples_in(std::clamp(std::ldexp(search_time, n_doublings), search_time, longest_pause));
}

signal_list
standard::search(const stream_span& stream, const signal_list& followed, frame_tools& tools)
{
    const double seconds = static_cast<double>(stream.size()) / stream_rate();
    if (seconds < frame_time / subframes_per_frame / carrier_spacing)
        return {};
    const double reach_hz =
        std::min(widest_reach,
                 tools.opt.max_cfo ? *tools.opt.max_cfo * carrier_spacing : tuned().worst_offset());
    if (!followed.empty())
        d_last_cfo_hz = static_cast<const followed_cell&>(*followed.front()).cfo_hz();

    for (const stream_span& antenna : antennas_to_search(stream)) {
        std::vector<gr_complex> samples = narrowed(
            antenna, stream_rate(), followed.empty() ? reach_hz : std::abs(*d_last_cfo_hz));
        remove_spur(samples);
        cell_search cells(samples, search_tools());
        std::vector<found_cell> found;
        if (d_last_cfo_hz)
            found = cells.at_offset(*d_last_cfo_hz);
        if (found.empty() && followed.empty())
            found = cells.anywhere(reach_hz);
        if (found.empty())
            continue;
        d_last_cfo_hz = found.front().sync().cfo_hz;
        signal_list signals;
        for (const found_cell& cell : found)
            signals.push_back(std::make_unique<followed_cell>(
                cell, tuned(), static_cast<double>(stream.begin), seconds));
        return signals;
    }
    return {};
}

} // namespace gr::sparsechan::lte
