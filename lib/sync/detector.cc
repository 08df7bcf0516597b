// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/detector.h"

#include "em/require.h"
#include "sync/tone_removal.h"
#include "sync/window_trim.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gr::sparsechan {
namespace {

//! With one more nat for each e-fold of offsets, noise gives under one frame in 10^8 samples.
constexpr float evidence_per_offset = 18;
//! After the sync words, so many symbols settle a chirp's offset.
constexpr int resolving_symbols = 7;
//! While a frame of this share goes on at no less than this of its level, the gate asks for the
//! share that a rival would need at the very least.
constexpr float clear_share = 0.7f, steady_level = 0.5f, rival_share = 0.5f;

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

int min_symbols(const waveform& kind)
{
    return kind.format().n_sync_words() + kind.header_symbols() + kind.min_payload_symbols();
}

} // namespace

detector::detector(const waveform& kind, std::optional<double> max_cfo)
    : detector(kind, preamble(kind.format()), max_cfo)
{
}

detector::detector(const waveform& kind, const preamble& sync, std::optional<double> max_cfo)
    : d_max_cfo(max_cfo.value_or(guard_band(kind.format(), sync))), d_leveller(sync),
      d_search(sync, d_max_cfo), d_gate(sync, d_search.block_len(), d_search.n_starts()),
      d_fit(kind.format(), sync), d_rivalry(kind.format(), sync),
      d_threshold(evidence_per_offset + std::log(static_cast<float>(d_search.n_offsets()))),
      d_cp_len(sync.cp_len), d_fft_len(sync.fft_len),
      d_period(2 * sync.longest_repeat.length >= sync.length() ? sync.longest_repeat.lag : 0),
      d_min_length(kind.format().symbol_start(min_symbols(kind))),
      d_look_back(window_trim::reach(kind.format()))
{
    std::vector<gr_complex> flawless(d_fit.lead());
    flawless.insert(flawless.end(), sync.samples.begin(), sync.samples.end());
    require(d_fit.measure(flawless.data(), 0, 0).evidence > d_threshold, "sync_words", "their ",
            sync.n_cells, " cells are too few to be told from noise: add a sync word");
    if (chirp_resolver::suits(kind.format())) {
        const int n_words = static_cast<int>(sync.window_starts.size());
        d_resolver.emplace(kind.format(), std::min(min_symbols(kind), n_words + resolving_symbols),
                           kind.header_symbols() > 0, d_max_cfo);
        // The resolver's reach, and then that of the window's placement.
        d_look_back += 2 * d_fft_len;
    }
}

void detector::restart(std::int64_t position)
{
    d_state = {};
    // A frame that lacks part of its first prefix is still whole.
    d_state.position = position - d_cp_len;
    d_gate.reset();
}

std::int64_t detector::oldest_needed() const
{
    const std::int64_t next = position() - d_period - d_cp_len - d_fft_len;
    return std::min(next, d_state.best ? d_state.best->start : next) - d_look_back;
}

std::optional<detection> detector::scan(const sample_buffer& stream)
{
    const std::optional<detection> found = examine_block(stream);
    d_state.position += d_search.n_starts();

    if (found && !is_part_of_frame_on_air(*found))
        if (const auto earlier = compete(*found); earlier && !is_part_of_frame_on_air(*earlier))
            return earlier;
    const bool is_unrivalled =
        d_state.best && position() - d_state.best->arrival >= d_rivalry.reach();
    return is_unrivalled ? flush() : std::nullopt;
}

std::optional<detection> detector::flush()
{
    const std::optional<detection> best = std::exchange(d_state.best, std::nullopt);
    return best && !is_part_of_frame_on_air(*best) ? best : std::nullopt;
}

std::optional<detection> detector::compete(const detection& found)
{
    std::optional<detection>& best = d_state.best;
    if (best && found.arrival - best->arrival >= d_rivalry.least_spacing()) {
        const bool is_forerunner = d_rivalry.is_part_of(*best, found, found.start + d_min_length);
        const std::optional<detection> earlier = std::exchange(best, found);
        return is_forerunner ? std::nullopt : earlier;
    }
    if (!best || found.evidence > best->evidence)
        best = found;
    return std::nullopt;
}

bool detector::is_part_of_frame_on_air(const detection& found) const
{
    return d_state.on_air &&
           d_rivalry.is_part_of(found, d_state.on_air->frame, d_state.on_air->end);
}

float detector::least_share(double variance) const
{
    const auto covers = [&](const detection& frame, std::int64_t end) {
        return frame.share > clear_share && variance > steady_level * frame.block_variance &&
               position() + d_search.n_starts() + d_cp_len <= end;
    };
    const auto& [_, dc, best, on_air] = d_state;
    return (best && covers(*best, best->start + d_min_length)) ||
                   (on_air && covers(on_air->frame, on_air->end))
               ? rival_share
               : 0;
}

std::int64_t detector::doubt_end(const detection& found) const
{
    return found.arrival - d_resolver->reach() + d_resolver->span();
}

void detector::resolve(detection& found, const sample_buffer& stream, frame_estimator& estimator)
{
    found.is_in_doubt = false;
    const std::int64_t first = found.arrival - d_resolver->reach() - d_fit.lead();
    const auto count = static_cast<int>(std::min(doubt_end(found), stream.end()) - first);
    d_doubtful_samples.assign(doubt_end(found) - first, 0);
    if (!d_leveller.level(stream.at(first), count, d_doubtful_samples.data()))
        return;
    remove_tone(d_doubtful_samples.data(), count);

    const auto [start, cfo, has_rivals] =
        d_resolver->resolve(&d_doubtful_samples[d_fit.lead()], found.cfo, estimator);
    // The prefixes miss the strongest path by a little, which costs evidence.
    const gr_complex* words = &d_doubtful_samples[d_resolver->reach() + start];
    if (d_fit.measure(words, 0, cfo).evidence < d_threshold / 2) {
        found.cfo_has_rivals = true;
        return;
    }
    const double power = found.power;
    found.arrival += start;
    found.cfo = cfo;
    found.cfo_has_rivals = has_rivals;
    d_fit.describe(found);
    found.power = power;
}

std::optional<detection> detector::examine_block(const sample_buffer& stream)
{
    const int block_len = d_search.block_len();
    gr_complex* block = d_search.block();
    const auto levels = d_leveller.level(stream.at(position()), block_len, block);
    if (!levels) {
        d_gate.reset();
        return std::nullopt;
    }
    d_state.dc.add(levels->mean, levels->variance, d_search.n_starts());
    const float share = least_share(levels->variance);
    if (!d_gate.passes(block, levels->size, share))
        return std::nullopt;
    const bool has_tone = remove_tone(block, block_len);
    if (has_tone && !d_gate.still_passes(block, share))
        return std::nullopt;

    std::optional<detection> best;
    const auto consider = [&](std::int64_t arrival, double cfo) {
        detection found;
        found.arrival = arrival;
        found.dc = d_state.dc.offset(cfo, d_fft_len);
        const auto score = d_fit.measure(stream.at(arrival - d_fit.lead()), found.dc, cfo);
        found.evidence = score.evidence / d_threshold;
        if (found.evidence > (best ? best->evidence : 1)) {
            found.cfo = score.cfo;
            found.share = score.share;
            found.block_variance = levels->variance;
            found.has_tone = has_tone;
            found.is_in_doubt = d_resolver.has_value();
            d_fit.describe(found);
            best = found;
        }
        return found.evidence > 0.5f && score.share < clear_share;
    };
    // When the start of a periodic preamble is lost, the rest matches as well one period later.
    for (const auto& [start, cfo] : d_search.find())
        if (const bool fits_in_part = consider(position() + start, cfo);
            fits_in_part && d_period > 0)
            consider(position() + start - d_period, cfo);
    return best;
}

} // namespace gr::sparsechan
