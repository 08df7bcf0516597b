// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_standard.h"

#include "standards/nr/nr_beam.h"

#include <algorithm>

namespace gr::sparsechan::nr {
namespace {

//! In seconds: the period of a cell that phones can find by themselves, and the longest of any.
constexpr double usual_period = 20e-3, longest_period = 160e-3;
//! In seconds. It is an odd number of usual periods, so the searches walk through the longest.
constexpr double pause = 101 * usual_period;

followed_beam& beam_of(const std::unique_ptr<followed_signal>& signal)
{
    return static_cast<followed_beam&>(*signal);
}

//! The middle of the stream, where a block is if the user has said so, and those of known beams.
std::vector<double> watched_frequencies(const signal_list& followed, double spacing)
{
    std::vector<double> all = { 0 };
    for (const auto& signal : followed) {
        const double own = beam_of(signal).frequency_hz();
        if (std::none_of(all.begin(), all.end(),
                         [&](double other) { return std::abs(other - own) < spacing / 4; }))
            all.push_back(own);
    }
    return all;
}

//! Tells the beam that \p block belongs to, if \p is_its finds one.
template <class Test>
bool attribute(const signal_list& beams, const found_block& block, Test is_its)
{
    const auto beam = std::find_if(beams.begin(), beams.end(), [&](const auto& signal) {
        return (beam_of(signal).*is_its)(block);
    });
    if (beam != beams.end())
        beam_of(*beam).learn_from(block);
    return beam != beams.end();
}

} // namespace

standard::standard(double input_rate, std::optional<double> center_freq)
    : cellular_standard(input_rate,
                        center_freq,
                        n_bins * carrier_spacings[0],
                        block_carriers * carrier_spacings[0])
{
}

void standard::check(const options& opt) const { check_options(*body_format(), opt); }

std::int64_t standard::search_len() const
{
    return samples_in(usual_period + (block_symbols + 1) * symbol_time / carrier_spacings[0]);
}

std::int64_t standard::search_step(int n_followed, int n_fruitless) const
{
    return samples_in(n_followed == 0 && n_fruitless < std::lround(longest_period / usual_period)
                          ? usual_period
                          : pause);
}

signal_list
standard::search(const stream_span& stream, const signal_list& followed, frame_tools& tools)
{
    signal_list found;
    for (const stream_span& antenna : antennas_to_search(stream)) {
        for (const double spacing : carrier_spacings) {
            const cellular::numerology symbols(stream_rate(), spacing);
            if (symbols.fft_len() < n_bins)
                continue;
            const double worst_offset =
                tools.opt.max_cfo ? std::min(*tools.opt.max_cfo * spacing, stream_rate() / 2)
                                  : tuned().worst_offset();
            for (const sync_candidate& candidate :
                 scan_band(antenna, symbols, watched_frequencies(followed, spacing),
                           tools.cutter.plans()))
                for (const found_block& block :
                     identify_blocks(antenna, symbols, candidate, search_tools()))
                    if (!attribute(followed, block, &followed_beam::expects) &&
                        !attribute(found, block, &followed_beam::has_sent))
                        found.push_back(
                            std::make_unique<followed_beam>(block, tuned(), worst_offset));
        }
        if (!found.empty() || !followed.empty())
            break;
    }
    return found;
}

} // namespace gr::sparsechan::nr
