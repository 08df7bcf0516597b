// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/detector.h"

#include "em/require.h"
#include "grid/used_bins.h"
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

//! Sync words that explain this share leave no room for a better reading of their samples.
constexpr float settling_share = 0.9f;
//! In thresholds. On few carriers, data can have a high share by chance, but not this evidence.
constexpr float sure_evidence = 3;
//! In thresholds: what words keep that are read a little off their place, or by half.
constexpr float partial_evidence = 0.5f;

//! How far the format's carriers can move before one of them leaves the band.
double guard_band(const frame_format& format)
{
    const std::vector<int> bins = bins_in_use(format);
    return std::max(bins.front(), format.fft_len() - 1 - bins.back()) + 0.5;
}

float repeating_share(const preamble& sync)
{
    return static_cast<float>(sync.longest_repeat.length) / static_cast<float>(sync.length());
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
    : d_n_antennas(n_antennas), d_max_cfo(max_cfo.value_or(guard_band(kind.format()))),
      d_leveller(ports.front()), d_searches(searches_for(ports, d_max_cfo)),
      d_search(d_searches.front()),
      d_screen(ports.front(), d_search.block_len(), d_search.n_starts(), n_antennas),
      d_reader(kind.format(), ports), d_rivalry(kind.format(), ports.front()),
      d_threshold(evidence_per_offset +
                  std::log(static_cast<float>(d_search.n_offsets() *
                                              n_searches(n_antennas, ports.size())))),
      d_has_ports(kind.format().ports() > 1), d_cp_len(ports.front().cp_len),
      d_fft_len(ports.front().fft_len),
      d_period(2 * repeating_share(ports.front()) >= 1 ? ports.front().longest_repeat.lag : 0),
      d_aligned_share(std::max(clear_share, (1 + repeating_share(ports.front())) / 2)),
      d_min_length(kind.format().symbol_start(min_symbols(kind))),
      d_look_back(window_trim::reach(kind.format()))
{
    const preamble& sync = ports.front();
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
    d_state.position = d_state.block = d_state.unseen = position - d_cp_len;
    d_screen.reset();
}

std::int64_t detector::oldest_needed() const
{
    const std::int64_t next = position() - d_period - d_cp_len - d_fft_len;
    return std::min(next, d_state.best ? d_state.best->start : next) - d_look_back;
}

std::optional<detection> detector::scan(const antenna_streams& streams)
{
    const bool is_new = d_state.block == d_state.unseen;
    screen(streams, d_state.block);
    if (is_new)
        d_state.unseen += d_search.n_starts();
    if (is_new && may_postpone()) {
        d_state.block = d_state.unseen;
        return std::nullopt;
    }
    const std::optional<detection> found = is_settled() ? std::nullopt : search_block(streams);
    if (position() < d_state.block && !(found && settles_postponed(streams, *found))) {
        d_state.block = position();
        d_screen.reset();
        return std::nullopt;
    }
    d_state.position = d_state.block += d_search.n_starts();

    if (found && !is_part_of_frame_on_air(*found))
        if (const auto earlier = compete(*found); earlier && !is_part_of_frame_on_air(*earlier))
            return earlier;
    const bool is_passed = d_state.best && position() - d_state.best->arrival >= d_rivalry.reach();
    return is_passed ? flush() : std::nullopt;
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
               d_screen[antenna].levels.variance > steady_level * reading.block_variance &&
               d_screen.position() + d_search.n_starts() + d_cp_len <= end;
    };
    const std::optional<detection>& best = d_state.best;
    const std::optional<claim>& on_air = d_state.on_air;
    return (best && covers(*best, best->start + d_min_length)) ||
                   (on_air && covers(on_air->frame, on_air->end))
               ? rival_share
               : 0;
}

bool detector::is_settled() const
{
    const std::optional<detection>& best = d_state.best;
    return best && is_unrivalled(*best, position() - best->arrival) &&
           position() + d_search.n_starts() <= best->arrival + d_rivalry.least_spacing();
}

bool detector::may_postpone() const
{
    return d_screen.sign() == preamble_sign::ahead && !d_state.best && !d_resolver &&
           d_state.unseen - position() < d_min_length;
}

bool detector::settles_postponed(const antenna_streams& streams, const detection& found)
{
    const std::int64_t distance = found.arrival - d_state.block;
    if (distance < 0 || !is_unrivalled(found, distance) || is_part_of_frame_on_air(found))
        return false;
    if (found.start - position() < d_min_length)
        return true;
    // A whole frame that begins in the first of them could have ended by now.
    d_screen.reset();
    screen(streams, position());
    return !search_block(streams);
}

bool detector::is_unrivalled(const detection& found, std::int64_t distance) const
{
    // Within a prefix, another path of the same words may be the stronger.
    const bool is_apart = distance > d_cp_len && found.evidence > sure_evidence;
    return !found.is_in_doubt && !found.cfo_has_rivals &&
           found.antennas[found.clearest].share >
               (is_apart ? d_aligned_share : std::max(d_aligned_share, settling_share));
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
    if (evidence_at(found.clearest) < partial_evidence * d_threshold) {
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

void detector::screen(const antenna_streams& streams, std::int64_t block)
{
    d_screen.take(streams, block);
    for (int antenna = 0; antenna < n_antennas(); ++antenna) {
        const leveller::levels& levels = d_screen[antenna].levels;
        if (block == d_state.unseen && levels.size > 0)
            d_state.dc[antenna].add(levels.mean, levels.variance, d_search.n_starts());
        d_screen.gate(antenna, least_share(antenna));
    }
}

std::optional<detection> detector::search_block(const antenna_streams& streams)
{
    std::optional<detection> best;
    if (n_antennas() > 1) {
        float share = 0;
        for (int antenna = 0; antenna < n_antennas(); ++antenna)
            share = std::max(share, least_share(antenna));
        if (d_screen.beam_passes(streams, share))
            search(streams, block_screen::the_beam, best);
    }
    for (int antenna = 0; antenna < n_antennas(); ++antenna) {
        const bool is_clear = best && best->antennas[best->clearest].share > clear_share;
        if (d_screen[antenna].sign != preamble_sign::none && !is_clear)
            search(streams, antenna, best);
    }
    return best;
}

void detector::search(const antenna_streams& streams, int antenna, std::optional<detection>& best)
{
    const auto consider = [&](std::int64_t arrival, double cfo) {
        const auto score = measure(streams, antenna, arrival, cfo);
        const float evidence = score.evidence / d_threshold;
        if (evidence > (best ? best->evidence : 1))
            best = describe(streams, antenna, arrival, cfo, score);
        return evidence > partial_evidence && score.share < clear_share;
    };
    for (preamble_search& port : d_searches) {
        std::copy_n(d_screen.samples(antenna), port.block_len(), port.block());
        // When the start of a periodic preamble is lost, the rest matches as well one period later.
        for (const auto& [start, cfo] : port.find())
            if (const bool fits_in_part = consider(d_screen.position() + start, cfo);
                fits_in_part && d_period > 0)
                consider(d_screen.position() + start - d_period, cfo);
    }
}

sync_word_reader::score
detector::measure(const antenna_streams& streams, int antenna, std::int64_t arrival, double cfo)
{
    const std::int64_t first = arrival - d_reader.lead();
    const auto dc_of = [&](int at) { return d_state.dc[at].offset(cfo, d_fft_len); };
    if (antenna != block_screen::the_beam)
        return d_reader.measure(streams[antenna].at(first), dc_of(antenna), cfo);
    beam& steered = d_screen.steered_beam();
    gr_complex dc;
    for (int each = 0; each < n_antennas(); ++each)
        dc += steered.weights()[each] * dc_of(each);
    return d_reader.measure(steered.form(streams, first, d_reader.length()), dc, cfo);
}

detection detector::describe(const antenna_streams& streams,
                             int measured,
                             std::int64_t arrival,
                             double cfo,
                             sync_word_reader::score score)
{
    detection found;
    found.antennas.resize(n_antennas());
    found.arrival = arrival;
    found.is_in_doubt = d_resolver.has_value();
    // One port's words at another offset look much like the next port's.
    found.cfo_has_rivals = d_has_ports;
    sync_word_reader::score best = score;
    float clearest = -1;
    for (int step = 0; step < n_antennas(); ++step) {
        const int antenna = (std::max(measured, 0) + step) % n_antennas();
        if (d_screen[antenna].levels.variance == 0)
            continue;
        const auto own = antenna == measured ? score : measure(streams, antenna, arrival, cfo);
        antenna_reading& reading = found.antennas[antenna];
        reading.share = own.share;
        reading.block_variance = d_screen[antenna].levels.variance;
        reading.dc = d_state.dc[antenna].offset(cfo, d_fft_len);
        reading.has_tone = d_screen[antenna].has_tone;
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
