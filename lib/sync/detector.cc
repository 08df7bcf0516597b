// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/detector.h"

#include "em/require.h"
#include "sync/tone_removal.h"
#include "sync/tuner.h"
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

//! Sync words that explain this share leave no room for a better reading of their samples.
constexpr float settling_share = 0.9f;

//! How far the format's carriers can move before one of them leaves the band.
double guard_band(const frame_format& format)
{
    const occupied_band band = occupied_band::of(format);
    const int fft_len = format.fft_len();
    const auto lowest = static_cast<int>(std::lround(band.lowest * fft_len + 0.5));
    const auto highest = static_cast<int>(std::lround(band.highest * fft_len - 0.5));
    return std::max(lowest + fft_len / 2, (fft_len - 1) / 2 - highest) + 0.5;
}

int min_symbols(const waveform& kind)
{
    return kind.format().n_sync_words() + kind.header_symbols() + kind.min_payload_symbols();
}

std::deque<preamble_search> searches_for(const std::vector<preamble>& ports, double max_cfo)
{
    std::deque<preamble_search> searches;
    for (const preamble& sync : ports)
        searches.emplace_back(sync, max_cfo);
    return searches;
}

//! Each antenna and their beam, for each port.
std::size_t n_searches(int n_antennas, std::size_t n_ports)
{
    return (n_antennas > 1 ? n_antennas + 1 : 1) * n_ports;
}

//! All ports' words through a perfect channel, after \p lead zeros.
std::vector<gr_complex> flawless(const std::vector<preamble>& ports, int lead)
{
    std::vector<gr_complex> samples(lead + ports.front().length());
    for (const preamble& sync : ports)
        kernels::add_multiple(sync.samples.data(), 1, sync.length(), &samples[lead]);
    return samples;
}

} // namespace

detector::detector(const waveform& kind, std::optional<double> max_cfo, int n_antennas)
    : detector(kind, distinct_preambles(kind.format()), max_cfo, n_antennas)
{
}

detector::detector(const waveform& kind,
                   const std::vector<preamble>& ports,
                   std::optional<double> max_cfo,
                   int n_antennas)
    : d_max_cfo(max_cfo.value_or(guard_band(kind.format()))), d_leveller(ports.front()),
      d_searches(searches_for(ports, d_max_cfo)), d_search(d_searches.front()),
      d_beam_gate(ports.front(), d_search.block_len(), d_search.n_starts()),
      d_antennas(n_antennas, { d_beam_gate }), d_sizes(n_antennas), d_reader(kind.format(), ports),
      d_rivalry(kind.format(), ports.front()),
      d_threshold(evidence_per_offset +
                  std::log(static_cast<float>(d_search.n_offsets() *
                                              n_searches(n_antennas, ports.size())))),
      d_has_ports(kind.format().ports() > 1), d_cp_len(ports.front().cp_len),
      d_fft_len(ports.front().fft_len),
      d_period(2 * ports.front().longest_repeat.length >= ports.front().length()
                   ? ports.front().longest_repeat.lag
                   : 0),
      d_min_length(kind.format().symbol_start(min_symbols(kind))),
      d_look_back(window_trim::reach(kind.format()))
{
    const preamble& sync = ports.front();
    if (n_searches(n_antennas, ports.size()) > 1)
        d_blocks.resize(static_cast<std::size_t>(n_antennas + 1) * d_search.block_len());
    require(d_reader.measure(flawless(ports, d_reader.lead()).data(), 0, 0).evidence > d_threshold,
            "sync_words", "their ", sync.n_cells,
            " cells are too few to be told from noise: add a sync word");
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
    for (antenna_block& each : d_antennas)
        each.gate.reset();
}

std::int64_t detector::oldest_needed() const
{
    const std::int64_t next = position() - d_period - d_cp_len - d_fft_len;
    return std::min(next, d_state.best ? d_state.best->start : next) - d_look_back;
}

std::optional<detection> detector::scan(const antenna_streams& streams)
{
    const std::optional<detection> found = examine_block(streams);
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
    if (d_state.best && is_part_of_frame_on_air(*d_state.best))
        d_state.best.reset();
    return std::exchange(d_state.best, std::nullopt);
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

float detector::least_share(int antenna) const
{
    const auto covers = [&](const detection& frame, std::int64_t end) {
        const antenna_reading& reading = frame.antennas[antenna];
        return reading.share > clear_share &&
               d_antennas[antenna].variance > steady_level * reading.block_variance &&
               position() + d_search.n_starts() + d_cp_len <= end;
    };
    const auto& [_, dc, best, on_air] = d_state;
    return (best && covers(*best, best->start + d_min_length)) ||
                   (on_air && covers(on_air->frame, on_air->end))
               ? rival_share
               : 0;
}

bool detector::is_settled() const
{
    const std::optional<detection>& best = d_state.best;
    return best && !best->is_in_doubt && !best->cfo_has_rivals &&
           best->antennas[best->clearest].share > settling_share &&
           position() + d_search.n_starts() <= best->arrival + d_rivalry.least_spacing();
}

std::int64_t detector::doubt_end(const detection& found) const
{
    return found.arrival - d_resolver->reach() + d_resolver->span();
}

void detector::resolve(detection& found, const antenna_streams& streams, frame_estimator& estimator)
{
    found.is_in_doubt = false;
    const std::int64_t first = found.arrival - d_resolver->reach() - d_reader.lead();
    const std::int64_t length = doubt_end(found) - first;
    const auto count = static_cast<int>(std::min(length, streams.front().end() - first));
    d_doubtful_samples.assign(n_antennas() * length, 0);
    std::vector<const gr_complex*> rows;
    for (const sample_buffer& stream : streams) {
        gr_complex* row = &d_doubtful_samples[rows.size() * length];
        if (d_leveller.level(stream.at(first), count, row))
            remove_tone(row, count);
        else
            std::fill_n(row, count, 0);
        rows.push_back(row + d_reader.lead());
    }

    const auto place = d_resolver->resolve(rows, found.clearest, found.cfo, estimator);
    const auto evidence_at = [&](int antenna) {
        const gr_complex* words =
            rows[antenna] - d_reader.lead() + d_resolver->reach() + place.start;
        return d_reader.measure(words, 0, place.cfo).evidence;
    };
    // The prefixes miss the strongest path by a little, which costs evidence.
    if (evidence_at(found.clearest) < d_threshold / 2) {
        found.cfo_has_rivals = true;
        return;
    }
    for (int step = 0; step < n_antennas(); ++step) {
        const int antenna = (found.clearest + step) % n_antennas();
        antenna_reading anew;
        if (step == 0 || evidence_at(antenna) > 0)
            d_reader.describe(anew);
        found.antennas[antenna].words_agree = anew.words_agree;
    }
    found.arrival += place.start;
    found.cfo = place.cfo;
    found.cfo_has_rivals = place.has_rivals;
    d_reader.place(found);
}

std::optional<detection> detector::examine_block(const antenna_streams& streams)
{
    for (int antenna = 0; antenna < n_antennas(); ++antenna)
        screen(streams[antenna], antenna);
    std::optional<detection> best;
    if (is_settled())
        return best;
    if (n_antennas() > 1 && screen_beam(streams))
        search(streams, the_beam, best);
    for (int antenna = 0; antenna < n_antennas(); ++antenna) {
        const bool is_clear = best && best->antennas[best->clearest].share > clear_share;
        if (d_antennas[antenna].passes && !is_clear)
            search(streams, antenna, best);
    }
    return best;
}

gr_complex* detector::block_of(int antenna)
{
    const std::size_t row = antenna == the_beam ? n_antennas() : antenna;
    return d_blocks.empty() ? d_search.block() : &d_blocks[row * d_search.block_len()];
}

void detector::screen(const sample_buffer& stream, int antenna)
{
    antenna_block& own = d_antennas[antenna];
    gr_complex* block = block_of(antenna);
    const auto levels = d_leveller.level(stream.at(position()), d_search.block_len(), block);
    own.variance = levels ? levels->variance : 0;
    d_sizes[antenna] = levels ? levels->size : 0;
    own.passes = own.has_tone = false;
    if (!levels)
        return own.gate.reset();
    d_state.dc[antenna].add(levels->mean, levels->variance, d_search.n_starts());
    const float share = least_share(antenna);
    if (!own.gate.passes(block, levels->size, share))
        return;
    own.has_tone = remove_tone(block, d_search.block_len());
    own.passes = !own.has_tone || own.gate.still_passes(block, share);
}

bool detector::screen_beam(const antenna_streams& streams)
{
    const int block_len = d_search.block_len();
    gr_complex* block = block_of(the_beam);
    if (!d_beam.steer(d_blocks.data(), block_len, d_sizes) ||
        !d_leveller.level(d_beam.form(streams, position(), block_len), block_len, block))
        return false;
    remove_tone(block, block_len);
    float share = 0;
    for (int antenna = 0; antenna < n_antennas(); ++antenna)
        share = std::max(share, least_share(antenna));
    // Its level changes with its weights, so only a repeat counts, and no rise in power.
    return d_beam_gate.still_passes(block, share);
}

void detector::search(const antenna_streams& streams, int antenna, std::optional<detection>& best)
{
    const auto consider = [&](std::int64_t arrival, double cfo) {
        const auto score = measure(streams, antenna, arrival, cfo);
        const float evidence = score.evidence / d_threshold;
        if (evidence > (best ? best->evidence : 1))
            best = describe(streams, antenna, arrival, cfo, score);
        return evidence > 0.5f && score.share < clear_share;
    };
    for (preamble_search& port : d_searches) {
        if (!d_blocks.empty())
            std::copy_n(block_of(antenna), port.block_len(), port.block());
        // When the start of a periodic preamble is lost, the rest matches as well one period later.
        for (const auto& [start, cfo] : port.find())
            if (const bool fits_in_part = consider(position() + start, cfo);
                fits_in_part && d_period > 0)
                consider(position() + start - d_period, cfo);
    }
}

sync_word_reader::score
detector::measure(const antenna_streams& streams, int antenna, std::int64_t arrival, double cfo)
{
    const std::int64_t first = arrival - d_reader.lead();
    const auto dc_of = [&](int at) { return d_state.dc[at].offset(cfo, d_fft_len); };
    if (antenna != the_beam)
        return d_reader.measure(streams[antenna].at(first), dc_of(antenna), cfo);
    gr_complex dc;
    for (int each = 0; each < n_antennas(); ++each)
        dc += d_beam.weights()[each] * dc_of(each);
    return d_reader.measure(d_beam.form(streams, first, d_reader.length()), dc, cfo);
}

detection detector::describe(const antenna_streams& streams,
                             int measured,
                             std::int64_t arrival,
                             double cfo,
                             sync_word_reader::score score)
{
    detection found;
    found.antennas.resize(d_antennas.size());
    found.arrival = arrival;
    found.is_in_doubt = d_resolver.has_value();
    // One port's words at another offset look much like the next port's.
    found.cfo_has_rivals = d_has_ports;
    sync_word_reader::score best = score;
    float clearest = -1;
    for (int step = 0; step < n_antennas(); ++step) {
        const int antenna = (std::max(measured, 0) + step) % n_antennas();
        if (d_antennas[antenna].variance == 0)
            continue;
        const auto own = antenna == measured ? score : measure(streams, antenna, arrival, cfo);
        antenna_reading& reading = found.antennas[antenna];
        reading.share = own.share;
        reading.block_variance = d_antennas[antenna].variance;
        reading.dc = d_state.dc[antenna].offset(cfo, d_fft_len);
        reading.has_tone = d_antennas[antenna].has_tone;
        // Without evidence there is no path to be seen, and perhaps nothing was read.
        if (own.evidence > 0)
            d_reader.describe(reading);
        if (own.evidence > clearest) {
            clearest = own.evidence;
            found.clearest = antenna;
        }
        if (own.evidence > best.evidence)
            best = own;
    }
    found.evidence = best.evidence / d_threshold;
    found.cfo = best.cfo;
    d_reader.place(found);
    return found;
}

} // namespace gr::sparsechan
