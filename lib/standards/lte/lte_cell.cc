// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_cell.h"

#include <algorithm>

namespace gr::sparsechan::lte {
namespace {

//! A cell is estimated whole if it is within the first share of the input's band. A wider one folds
//! into the edges, where the radio's filter falls off, so then only the second share is used.
constexpr double whole_share = 0.96, clean_share = 0.86;
//! The flywheel hears one port, and needs more signal than the MIB does. So some frames that it has
//! missed are read all the same. A fade that outlasts some more is found again by a search.
constexpr int most_unheard_frames = 6, most_missed_frames = 4;
//! In Hz: the deviation that a search leaves, and what a crystal that warms up does in a frame.
constexpr double first_cfo_std = 100, cfo_walk = 3;
//! In seconds: how well a search places the ends of its samples.
constexpr double timing_std = 1e-6;
//! From here on, the flywheel can do with fewer soundings.
constexpr double strong_snr_db = 6;
//! What a crystal that warms up does in a frame.
constexpr double sfo_walk = 0.02e-6;
//! In FFT lengths. Staggered pilots tell a third apart, but the gap at DC leaves each path a faint
//! image a sixth away, which should not draw the windows to it.
constexpr double normal_delay_span = 0.2;

carrier_range held_carriers(const cellular::stream_tuning& tuned, double cfo_hz, int n_blocks)
{
    const carrier_range whole = carrier_range::of_blocks(n_blocks);
    const carrier_range least = carrier_range::of_blocks(least_blocks);
    const auto within = [&](double share) {
        const auto [low, high] = tuned.held(share);
        const auto reach = static_cast<int>(share * tuned.samp_rate / 2 / carrier_spacing);
        const int most = std::max(std::min(whole.highest, reach), least.highest);
        return carrier_range{
            std::clamp(static_cast<int>((low - cfo_hz) / carrier_spacing), -most, least.lowest),
            std::clamp(static_cast<int>((high - cfo_hz) / carrier_spacing), least.highest, most)
        };
    };
    const carrier_range widest = within(whole_share);
    return widest.lowest == whole.lowest && widest.highest == whole.highest ? whole
                                                                            : within(clean_share);
}

//! The part of \p carriers that the shortest FFT holds.
carrier_range middle_of(carrier_range carriers)
{
    constexpr int reach = least_fft_len / 2 - 1;
    return { std::max(carriers.lowest, -reach), std::min(carriers.highest, reach) };
}

std::vector<sounding> soundings_of(const found_cell& found, const frame_reader& middle)
{
    // Longer soundings hear a weaker cell, but TDD may have too few subframes to tell the offset.
    if (found.identity.structure.is_tdd)
        return middle.soundings(found.odds, 1);
    // A strong cell needs only the four subframes that are certain.
    pilot_odds odds = found.odds;
    if (found.snr_db > strong_snr_db)
        std::replace_if(
            odds.begin(), odds.end(), [](float own) { return std::isfinite(own); }, 0);
    return middle.soundings(odds, 2);
}

flywheel make_wheel(const found_cell& found,
                    const cellular::numerology& symbols,
                    const symbol_shape& shape,
                    double origin,
                    double seconds)
{
    const double rate = symbols.samp_rate();
    const double start =
        origin + found.place.start * rate / least_rate - lead_share * shape.guard_len;
    return { { shape,
               frame_time * shape.fft_len,
               { first_cfo_std / rate, std::min(cellular::worst_clock, timing_std / seconds) },
               { cfo_walk / rate, sfo_walk },
               std::max(normal_delay_span * shape.fft_len, 4.0 / 3 * shape.guard_len) },
             symbols.place(start, found.sync().cfo_hz, found.place.sfo) };
}

} // namespace

struct followed_cell::cell_reader {
    cell_reader(const found_cell& found, const cellular::stream_tuning& tuned)
        : identity(found.identity), symbols(tuned.samp_rate, carrier_spacing),
          frames(identity,
                 symbols,
                 held_carriers(tuned, found.sync().cfo_hz, found.mib.n_blocks()),
                 found.mib.n_ports),
          decoder(identity)
    {
    }

    void describe(const master_information& mib, bool crc_ok, frame_reading& reading) const
    {
        const frame_structure& structure = identity.structure;
        reading.lowest_carrier = frames.carriers().lowest;
        reading.highest_carrier = frames.carriers().highest;
        reading.fields = {
            { "cell_id", long{ identity.id } },
            { "duplex", std::string(structure.is_tdd ? "tdd" : "fdd") },
            { "cyclic_prefix", std::string(structure.has_extended_prefix ? "extended" : "normal") },
            { "n_rb", long{ mib.n_blocks() } },
            { "phich_duration", std::string(mib.has_extended_phich() ? "extended" : "normal") },
            { "phich_resource", std::string(mib.phich_resource()) },
            { "frame_number", long{ mib.frame_number() } },
            { "crc_ok", crc_ok },
        };
    }

    cell_identity identity;
    cellular::numerology symbols;
    frame_reader frames;
    broadcast_decoder decoder;
};

followed_cell::followed_cell(const found_cell& found,
                             const cellular::stream_tuning& tuned,
                             double origin,
                             double seconds)
    : d_cell(std::make_shared<cell_reader>(found, tuned)),
      d_middle(found.identity, d_cell->symbols, middle_of(d_cell->frames.carriers()), 1),
      d_odds(found.odds), d_soundings(soundings_of(found, d_middle)),
      d_wheel(make_wheel(found, d_cell->symbols, d_middle.shape(), origin, seconds)),
      d_due(found.mib)
{
}

std::string followed_cell::name() const { return std::to_string(d_cell->identity.id); }

int followed_cell::most_missed() const { return most_missed_frames; }

bool followed_cell::differs_from(const followed_signal& found) const
{
    return !d_due.has_format_of(static_cast<const followed_cell&>(found).d_due);
}

double followed_cell::cfo_hz() const { return d_cell->symbols.cfo_hz(d_wheel.place()); }

sample_range followed_cell::next_frame() const
{
    return d_wheel.range(frame_time * d_middle.shape().fft_len);
}

std::optional<frame_task> followed_cell::take_frame(const stream_span& stream, frame_tools& tools)
{
    const bool was_heard = d_wheel.follow(stream, d_soundings, tools.cutter);
    const signal_place place = d_wheel.place();
    d_wheel.advance();
    const master_information due = std::exchange(d_due, d_due.later(1));
    d_n_unheard = was_heard ? 0 : d_n_unheard + 1;
    const bool is_held = d_middle.holds_broadcast(stream, place);
    if (d_n_unheard > (is_held ? most_unheard_frames : 0))
        return std::nullopt;
    if (!is_held)
        return frame_task{};

    auto read = [cell = d_cell, odds = d_odds, place, due, was_heard](
                    const stream_span& samples, frame_tools& worker, frame_reading& reading) {
        const heard_frame heard = cell->frames.read(samples, place, odds, worker, reading.estimate);
        const auto mib = cell->decoder.read(heard.soft_bits, due);
        cell->symbols.finish(place, 0, cell->frames.shape().n_bins, reading);
        cell->describe(mib.value_or(due), mib.has_value(), reading);
        // Other pilots were sent than were looked for, until a search finds the cell anew.
        if (mib && !mib->has_format_of(due) && reading.estimate.valid())
            reading.estimate.status = frame_status::poor_fit;
        return was_heard || mib;
    };
    return frame_task{ place.start, std::move(read) };
}

} // namespace gr::sparsechan::lte
