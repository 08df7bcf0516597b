// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/rivalry.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gr::sparsechan {
namespace {

//! Sync words that explain this share are the strongest signal on the air, less what the fit
//! misses.
constexpr float dominant_share = 0.45f;
//! But one word for two, as in a later training field, also explains half.
constexpr float whole_share = 2.0f / 3;
//! A prefix, or the pilots among data, explain no more than this.
constexpr float slight_share = 0.25f;
//! Data may be this much stronger than the sync words, as GNU Radio's QPSK is.
constexpr double data_boost = 4;
//! The symbols of one frame are within this ratio of its sync words' power.
constexpr double level_range = 10;
//! Binary data spells sync words of fewer cells more than once in 10^9 symbols.
constexpr int fewest_unique_cells = 30;
//! A power that was measured on n cells is trusted to this many times 1 / sqrt(n).
constexpr double power_deviations = 3;

//! Whether a row's pilots are much of \p word, at any delay: neighbours' products ignore that.
bool resembles(const frame_format& format, int port, int row, const std::vector<gr_complex>& word)
{
    const std::vector<int>& carriers = format.pilot_carriers_at(row);
    std::vector<gr_complex> matches(word.size());
    for (std::size_t index = 0; index < carriers.size(); ++index) {
        const int bin = format.bin(carriers[index]);
        const gr_complex match =
            format.pilot_symbols_at(row)[port * carriers.size() + index] * std::conj(word[bin]);
        matches[bin] = match == gr_complex{} ? 0 : match / std::abs(match);
    }
    gr_complex sum, previous;
    int n_cells = 0;
    for (std::size_t bin = 0; bin < word.size(); ++bin) {
        n_cells += word[bin] != gr_complex{};
        if (matches[bin] != gr_complex{})
            sum += matches[bin] * std::conj(std::exchange(previous, matches[bin]));
    }
    return std::abs(sum) > slight_share * static_cast<float>(n_cells);
}

} // namespace

rivalry::rivalry(const frame_format& format, const preamble& sync)
    : d_format(format), d_words(sync.words), d_port(sync.port), d_length(sync.length()),
      d_cp_len(sync.cp_len), d_n_cells(sync.n_cells)
{
}

bool rivalry::is_part_of(const detection& found, const detection& frame, std::int64_t end) const
{
    // The share of the windows of `found` that the frame's paths can reach.
    const std::int64_t first = found.arrival + d_cp_len / 2, span = d_length - d_cp_len;
    const std::int64_t shared =
        std::min(first + span, end + d_cp_len) - std::max(first, frame.start);
    if (shared <= 0)
        return false;
    const double overlap = static_cast<double>(shared) / static_cast<double>(span);

    // They are compared where `found` has its best claim.
    const antenna_reading &own = found.antennas[found.clearest],
                          &whole = frame.antennas[found.clearest];
    const bool is_as_loud =
        own.power < level_range * whole.power && whole.power < level_range * own.power;
    const bool begins_within =
        found.arrival > frame.arrival && first + d_format.fft_len() / 2 < end;
    if (is_as_loud && begins_within &&
        may_repeat_words(first - frame.arrival, std::min(first + span, end) - frame.arrival))
        return true;

    // A later training field may come through another beam, and so at any level.
    if (begins_within && !own.words_agree && own.share <= whole_share)
        return true;
    if (found.evidence > frame.evidence / 2 ||
        own.share > (own.words_agree ? dominant_share : whole_share))
        return false;
    if (own.share * own.power > overlap * overlap * data_boost * whole.power)
        return false;

    // Were the frame still on the air, it would be in what `found` leaves unexplained.
    const double absent = (1 - whole.share) * whole.power;
    const double present = absent + overlap * whole.share * whole.power;
    const double doubt = std::exp(power_deviations / std::sqrt(d_n_cells));
    return own.share < slight_share ||
           (1 - own.share) * own.power * doubt > std::sqrt(absent * present);
}

bool rivalry::may_repeat_words(std::int64_t begin, std::int64_t end) const
{
    if (d_n_cells < fewest_unique_cells)
        return true;
    const auto cycle = static_cast<int>(d_format.cp_len().size());
    const auto row_at = [&](std::int64_t time) {
        return static_cast<int>(time * cycle / d_format.symbol_start(cycle)) -
               d_format.n_sync_words();
    };
    for (int row = std::max(0, row_at(begin)); row <= row_at(end - 1); ++row)
        for (const std::vector<gr_complex>& word : d_words)
            if (resembles(d_format, d_port, row, word))
                return true;
    return false;
}

} // namespace gr::sparsechan
