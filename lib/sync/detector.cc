// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/detector.h"

#include "em/require.h"
#include "kernels/sample_sums.h"
#include "sync/tone_removal.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gr::sparsechan {
namespace {

//! With one more nat for each e-fold of offsets, noise gives under one frame in 10^8 samples.
constexpr float evidence_per_offset = 18;
//! After the sync words, so many symbols settle a chirp's offset.
constexpr int resolving_symbols = 7;

//! How far the format's carriers can move before one of them leaves the band.
double guard_band(const frame_format& format, const preamble& sync)
{
    int lowest = sync.carriers.front(), highest = sync.carriers.back();
    for (const auto* sets : { &format.occupied_carriers(), &format.pilot_carriers() }) {
        for (const auto& set : *sets) {
            for (int carrier : set) {
                lowest = std::min(lowest, carrier);
                highest = std::max(highest, carrier);
            }
        }
    }
    const int fft_len = format.fft_len();
    return std::max(lowest + fft_len / 2, (fft_len - 1) / 2 - highest) + 0.5;
}

} // namespace

detector::detector(const frame_format& format, int min_symbols, std::optional<double> max_cfo)
    : detector(format, preamble(format), min_symbols, max_cfo)
{
}

detector::detector(const frame_format& format,
                   const preamble& sync,
                   int min_symbols,
                   std::optional<double> max_cfo)
    : d_search(sync, max_cfo.value_or(guard_band(format, sync))),
      d_gate(sync, d_search.block_len(), d_search.n_starts()), d_profile(format, sync),
      d_threshold(evidence_per_offset + std::log(static_cast<float>(d_search.n_offsets()))),
      d_cp_len(sync.cp_len), d_fft_len(sync.fft_len),
      d_rival_reach(sync.length() - sync.fft_len / 4)
{
    std::vector<gr_complex> flawless(d_profile.lead());
    flawless.insert(flawless.end(), sync.samples.begin(), sync.samples.end());
    require(d_profile.measure(flawless.data(), 0) > d_threshold, "sync_words", "their ",
            sync.n_cells, " cells are too few to be told from noise: add a sync word");
    if (chirp_resolver::suits(format)) {
        const int n_words = static_cast<int>(sync.window_starts.size());
        d_resolver.emplace(format, std::min(min_symbols, n_words + resolving_symbols),
                           max_cfo.value_or(guard_band(format, sync)));
        // The resolver's reach, and then that of the delay profile.
        d_look_back = 2 * d_fft_len;
    }
}

void detector::restart(std::int64_t position)
{
    // A frame that lacks part of its first prefix is still whole.
    d_position = position - d_cp_len;
    d_best.reset();
    d_dc = {};
}

void detector::resume(const detector& other)
{
    d_position = other.d_position;
    d_best = other.d_best;
    d_dc = other.d_dc;
}

std::int64_t detector::oldest_needed() const
{
    return std::min(d_position - d_cp_len - d_fft_len, d_best ? d_best->start : d_position) -
           d_look_back;
}

std::optional<detection> detector::scan(const sample_buffer& stream)
{
    const std::optional<detection> found = examine_block(stream);
    d_position += d_search.n_starts();

    if (found && d_best && found->arrival - d_best->arrival >= d_rival_reach)
        return std::exchange(d_best, found);
    if (found && (!d_best || found->evidence > d_best->evidence))
        d_best = found;
    if (d_best && d_position - d_best->arrival >= d_rival_reach)
        return std::exchange(d_best, std::nullopt);
    return std::nullopt;
}

std::int64_t detector::doubt_end(const detection& found) const
{
    return found.start - d_resolver->reach() + d_resolver->span();
}

void detector::resolve(detection& found, const sample_buffer& stream)
{
    found.is_in_doubt = false;
    const std::int64_t first = found.start - d_resolver->reach() - d_profile.lead();
    const auto count = static_cast<int>(std::min(doubt_end(found), stream.end()) - first);
    d_doubtful_samples.assign(doubt_end(found) - first, 0);
    if (!kernels::centre(stream.at(first), count, d_doubtful_samples.data()))
        return;
    remove_tone(d_doubtful_samples.data(), count);

    const auto [start, cfo] = d_resolver->resolve(&d_doubtful_samples[d_profile.lead()], found.cfo);
    // The prefixes miss the strongest path by a little, which costs evidence.
    if (d_profile.measure(&d_doubtful_samples[d_resolver->reach() + start], cfo) < d_threshold / 2)
        return;
    found.arrival = found.start + start;
    found.start = found.arrival + d_profile.best_start();
    found.cfo = cfo;
}

std::optional<detection> detector::examine_block(const sample_buffer& stream)
{
    const int block_len = d_search.block_len();
    const auto centred = kernels::centre(stream.at(d_position), block_len, d_search.block());
    if (!centred)
        return std::nullopt;
    const double size = centred->size;
    float energy = 0;
    kernels::chunk_energies(d_search.block(), block_len, 1, &energy);
    d_dc.add(centred->mean, size * size * energy / block_len, d_search.n_starts());
    if (!d_gate.passes(d_search.block()))
        return std::nullopt;
    const bool has_tone = remove_tone(d_search.block(), block_len);
    if (has_tone && !d_gate.passes(d_search.block()))
        return std::nullopt;

    std::optional<detection> best;
    for (const auto& [start, cfo] : d_search.find()) {
        const std::int64_t arrival = d_position + start;
        const float evidence =
            d_profile.measure(stream.at(arrival - d_profile.lead()), cfo) / d_threshold;
        if (evidence > (best ? best->evidence : 1))
            best = { arrival + d_profile.best_start(),
                     arrival,
                     cfo,
                     d_dc.offset(cfo, d_fft_len),
                     evidence,
                     has_tone,
                     d_resolver.has_value() };
    }
    return best;
}

} // namespace gr::sparsechan
