// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_beam.h"

#include "kernels/rows.h"

namespace gr::sparsechan::nr {
namespace {

//! In half frames: two of the longest period.
constexpr int most_missed_halves = 64;
//! The offset that the raster implies may be so many deviations from the leakage's.
constexpr double most_deviations = 4;
//! In carriers: what a radio's phase noise adds to that deviation.
constexpr double phase_noise_bias = 0.004;
//! In carriers: the deviation that a search leaves. In Hz: what a crystal that warms up does in 5
//! ms.
constexpr double first_cfo_std = 0.02, cfo_walk = 2;
constexpr double sfo_walk = 0.02e-6;
//! In Hz: a block lies so many of these from the middle of its channel.
constexpr double channel_grid = 15e3;
//! In Hz: blocks that are closer are at one place of the raster.
constexpr double same_frequency = 7.5e3;
//! The DM-RS is on every fourth carrier.
constexpr double delay_share = 0.25;

flywheel make_wheel(const block_format& format, const signal_place& first)
{
    const cellular::numerology& symbols = format.symbols;
    return { { format.shape(),
               half_frame_time * symbols.spacing() * symbols.fft_len(),
               { first_cfo_std / symbols.fft_len(), cellular::worst_clock / 2 },
               { cfo_walk / symbols.samp_rate(), sfo_walk },
               delay_share * symbols.fft_len() },
             first };
}

} // namespace

followed_beam::channel followed_beam::locate(const found_block& block,
                                             const cellular::stream_tuning& tuned,
                                             double worst_offset_hz)
{
    const cellular::numerology& symbols = block.format.symbols;
    const double measured_hz = symbols.cfo_hz(block.place),
                 duration = symbol_time / symbols.spacing();
    channel own{ block.format, block.place };
    own.cfo_std_hz = std::hypot(block.cfo_std_hz, phase_noise_bias * symbols.spacing());
    const double nearest_on_grid = channel_grid * std::round(measured_hz / channel_grid);
    if (std::abs(measured_hz) > worst_offset_hz + symbols.spacing())
        own.nominal_hz = nearest_on_grid;

    // The right frequency gives the sender's turn, and so the offset from the turn that was seen.
    if (const auto middle = tuned.radio_freq()) {
        const double heard = *middle + measured_hz;
        std::vector<double> points = raster_near(heard, worst_offset_hz + symbols.spacing());
        const bool is_tuned_to =
            own.nominal_hz == 0 &&
            (points.empty() || std::abs(measured_hz) < std::abs(points.front() - heard));
        // A cell that phones need not find by themselves can lie off the raster.
        points.insert(is_tuned_to ? points.begin() : points.end(), *middle + own.nominal_hz);
        points.push_back(*middle + nearest_on_grid);
        const auto error_at = [&](double point) {
            return std::remainder(block.format.symbol_turn + point * duration, 1);
        };
        const auto match = std::find_if(points.begin(), points.end(), [&](double point) {
            return std::abs(error_at(point)) / duration < most_deviations * own.cfo_std_hz;
        });
        own.radio_freq = match != points.end() ? *match : points.front();
        own.nominal_hz = *own.radio_freq - *middle;
        if (match != points.end()) {
            own.format.symbol_turn -= error_at(*match);
            own.first.cfo += error_at(*match) / duration / symbols.samp_rate();
            own.cfo_std_hz = 0;
            // Most radios have one crystal. That keeps the next block of a long period in reach.
            const double clock_error = std::clamp((heard - *match) / *match, -cellular::worst_clock,
                                                  cellular::worst_clock);
            own.first.sfo = symbols.place(0, 0, clock_error).sfo;
        }
    }
    own.nominal_in_input_hz = own.nominal_hz + tuned.freq_offset;
    return own;
}

void followed_beam::channel::describe(const master_information& mib,
                                      bool crc_ok,
                                      frame_reading& reading) const
{
    const double spacing = format.symbols.spacing();
    if (channel_estimate& estimate = reading.estimate; estimate.noise_var > 0)
        estimate.cfo_std = std::hypot(estimate.cfo_std, cfo_std_hz / spacing);
    reading.lowest_carrier = -block_carriers / 2;
    reading.highest_carrier = block_carriers / 2 - 1;
    reading.fields = {
        { "cell_id", long{ format.cell_id } },
        { "ssb_index", long{ mib.ssb_index } },
        { "frame_number", long{ mib.frame_number() } },
        { "half_frame", long{ mib.half_frame() } },
        { "crc_ok", crc_ok },
        { "spacing_hz", spacing },
        { "ssb_offset_hz", nominal_in_input_hz },
        { "common_spacing_hz", mib.common_spacing() },
        { "k_ssb", long{ mib.k_ssb() } },
        { "pdcch_config_sib1", long{ mib.sib1_config() } },
        { "cell_barred", mib.is_barred() },
    };
    if (radio_freq)
        reading.fields.emplace_back("ssb_freq_hz", *radio_freq);
}

followed_beam::followed_beam(const found_block& first,
                             const cellular::stream_tuning& tuned,
                             double worst_offset_hz)
    : d_channel(locate(first, tuned, worst_offset_hz)),
      d_wheel(make_wheel(d_channel.format, d_channel.first)),
      d_due(first.mib), d_dmrs_index{ first.mib.ssb_index, first.dmrs_index }
{
}

std::string followed_beam::name() const
{
    const std::string beam =
        std::to_string(d_channel.format.cell_id) + "/" + std::to_string(d_due.ssb_index);
    // Carriers of one mast often share their identity.
    const long long megahertz =
        std::llround(d_channel.radio_freq.value_or(d_channel.nominal_in_input_hz) / 1e6);
    return megahertz == 0 ? beam : beam + "@" + std::to_string(megahertz);
}

int followed_beam::most_missed() const { return most_missed_halves; }

double followed_beam::frequency_hz() const
{
    return d_channel.format.symbols.cfo_hz(d_wheel.place());
}

bool followed_beam::has_sent(const found_block& block) const
{
    return block.format.cell_id == d_channel.format.cell_id &&
           block.mib.ssb_index == d_due.ssb_index &&
           std::abs(block.format.symbols.cfo_hz(block.place) - frequency_hz()) < same_frequency;
}

bool followed_beam::expects(const found_block& block) const
{
    const signal_place due = d_wheel.place();
    const cellular::numerology& symbols = d_channel.format.symbols;
    const double period = half_frame_time * symbols.spacing() * symbols.fft_len() / (1 + due.sfo);
    return has_sent(block) && std::abs(std::remainder(block.place.start - due.start, period)) <
                                  delay_share * symbols.fft_len() / 2;
}

void followed_beam::learn_from(const found_block& block)
{
    d_dmrs_index[block.mib.half_frame()] = block.dmrs_index;
}

sample_range followed_beam::next_frame() const
{
    return d_wheel.range(d_channel.format.window(block_symbols));
}

std::optional<frame_task> followed_beam::take_frame(const stream_span& stream, frame_tools& tools)
{
    const block_format& format = d_channel.format;
    const master_information due = std::exchange(d_due, d_due.later(1));
    const int dmrs_index = d_dmrs_index[due.half_frame()];
    const body_cells known = format.turned(known_cells(format.cell_id, dmrs_index));
    std::vector<sounding> soundings;
    for (int row = 0; row < body_symbols; ++row)
        soundings.push_back(
            { { format.window(row + 1), &known[static_cast<std::size_t>(row) * n_bins] } });
    const bool was_heard = d_wheel.follow(stream, soundings, tools.cutter);
    // The search has read the first block's MIB, which is better proof.
    const bool is_there = std::exchange(d_is_first, false) || was_heard;
    const signal_place place = d_wheel.place();
    d_wheel.advance();
    if (!is_there)
        return std::nullopt;
    if (!format.is_held(stream, place))
        return frame_task{};

    auto read = [own = d_channel, place, dmrs_index,
                 due](const stream_span& samples, frame_tools& worker, frame_reading& reading) {
        const auto mib = read_block(samples, own.format, place, { dmrs_index, due.ssb_index },
                                    worker, reading.estimate);
        // Most half frames are empty, and now and then one passes for a block.
        if (!mib && reading.estimate.status == frame_status::no_signal)
            return false;
        own.format.symbols.finish(place, own.nominal_hz, n_bins, reading);
        own.describe(mib.value_or(due), mib.has_value(), reading);
        return true;
    };
    return frame_task{ place.start, std::move(read) };
}

} // namespace gr::sparsechan::nr
