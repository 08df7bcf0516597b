// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/acquisition.h"

#include "estimator/leakage.h"
#include "estimator/verdict.h"

namespace gr::sparsechan {
namespace {

//! A peak of the periodogram is fitted if it has this share of the highest, or is this close to it.
constexpr double rival_share = 0.7, rival_distance = 5;
constexpr int most_rivals = 12;
//! A head is long enough when its response has this SNR, and its clocks foretell the next symbol
//! that counts to this many radians.
constexpr double least_response_snr = 30, most_phase_doubt = 0.15;
//! Offsets that are closer than this, in carriers or in their deviations, are one answer.
constexpr double same_offset = 0.01, same_deviations = 3;
constexpr double same_fraction = 0.05;
//! In the periodogram's lobes: peaks this close are one.
constexpr double same_peak = 0.125;
//! In nats: by how much two searches for paths in the same cells can differ. Within a chirp they
//! also trade the offset against the delays.
constexpr double luck_per_parameter = 0.5, luck_per_chirp_cell = 0.1;
//! At whole carriers from the truth, some words fit as well, but for their edges. Leakage can then
//! pass for further paths and halve the noise, which at 30 dB is this share of the odds.
constexpr double luck_of_shifts = 0.1;
//! How many deviations from a shorter head's offset the next one searches.
constexpr double reach_deviations = 6;

//! In carriers: how far apart two offsets must be for this head to resolve them.
double lobe_of(const frame& given, int head_length)
{
    const list<int>& symbols = given.pilots.symbols;
    return 1 /
           std::max(1.0, given.cells.time(symbols[head_length - 1]) - given.cells.time(symbols[0]));
}

list<offset_peak> highest_peaks(const frame& given,
                                int head_length,
                                const list<offset_range>& ranges,
                                const noise_weights& weights)
{
    list<offset_peak> peaks;
    for (const offset_range& range : ranges)
        for (const offset_peak& peak :
             find_offset_peaks(given, head_length, range, weights.carriers))
            peaks.push_back(peak);
    std::sort(peaks.begin(), peaks.end(),
              [](const offset_peak& a, const offset_peak& b) { return a.height > b.height; });

    const double lobe = lobe_of(given, head_length);
    list<offset_peak> kept;
    for (const offset_peak& peak : peaks) {
        if (size_of(kept) == most_rivals ||
            peak.height < std::min(rival_share * peaks[0].height, peaks[0].height - rival_distance))
            break;
        if (std::none_of(kept.begin(), kept.end(), [&](const offset_peak& other) {
                return std::abs(other.cfo - peak.cfo) < same_peak * lobe;
            }))
            kept.push_back(peak);
    }
    return kept;
}

//! A lower peak would not stand out from noise, so nothing is fitted to it.
double least_height_of(const frame& given, int head_length)
{
    // Few cells bound the height, since the signal is part of what is taken for noise.
    constexpr double most_per_cell = 0.15;
    int n_known = 0;
    for (int row = 0; row < head_length; ++row)
        n_known += given.cells[given.pilots.symbols[row]].n_known();
    return std::min(em::one_in::ten_thousand + given.pilots.by_pilots.log_cells + 1,
                    most_per_cell * n_known);
}

bool are_whole_carriers_apart(double cfo, double other)
{
    const double apart = std::abs(cfo - other);
    return apart > 0.5 && std::abs(apart - std::round(apart)) < same_fraction;
}

const rival& fittest_of(const list<rival>& rivals)
{
    return *std::max_element(rivals.begin(), rivals.end(), [](const rival& a, const rival& b) {
        return a.log_odds < b.log_odds;
    });
}

//! Windows are cut so that echoes end within the prefix: a channel that lies later is unlikely.
double delay_log_prior(const frame& given, const frame_fit& fit)
{
    const double latest = widest_window(given.cells.format(), given.opt, prior::none).latest;
    double late = 0, all = 1e-30;
    for (const path& own : fit.channel.sparse.paths) {
        all += own.gains.power();
        late += own.delay > latest ? own.gains.power() : 0;
    }
    return -em::one_in::million * late / all;
}

//! Whether the head's fit is good enough to go on from, symbol by symbol.
bool holds_lock(const frame& given, const frame_fit& fit, int head_length)
{
    const list<int>& symbols = given.pilots.symbols;
    const double ahead =
        given.cells.time(symbols[head_length]) - given.cells.time(symbols[(head_length - 1) / 2]);
    return fit.seen.energy > least_response_snr * fit.noise_var * (fit.channel.freedom + 1) &&
           fit.clocks.cfo_variance * square(two_pi * ahead) < square(most_phase_doubt);
}

//! The rival offsets of one head after another.
struct head_contest {
    const frame& given;
    offset_range whole;
    bool lacks_whole_part;
    noise_weights weights;
    std::optional<band_occupancy> band{};
    bool is_crowded = false;

    //! The evidence beyond what the search for the offset gains on noise at the false-alarm rate.
    double margin_of(const rival& own) const
    {
        const double n_offsets =
            1 + 2 * whole.reach / std::sqrt(two_pi * own.fit.clocks.cfo_variance);
        return own.evidence - std::log(n_offsets) - em::one_in::ten_thousand;
    }

    void add_draft(int head_length, offset_peak peak, list<rival>& rivals) const
    {
        rival own = fit_head(given, head_length, peak, weights, fit_effort::draft);
        if (own.log_odds > -HUGE_VAL)
            rivals.push_back(std::move(own));
    }

    //! Offsets that are whole carriers from one with a clear signal wait for the band's edges.
    list<rival> drafts(int head_length, const list<offset_peak>& peaks) const
    {
        list<rival> rivals;
        for (auto peak = peaks.begin(); peak != peaks.end(); ++peak) {
            const auto shares_fraction = [&](const offset_peak& earlier) {
                return are_whole_carriers_apart(earlier.cfo, peak->cfo);
            };
            if (band || peak->height < clear_height ||
                std::none_of(peaks.begin(), peak, shares_fraction))
                add_draft(head_length, *peak, rivals);
        }
        return rivals;
    }

    //! With the fraction of the offset known, the band's edges are sharp, and tell its whole part.
    list<rival> with_whole_shifts(int head_length, list<rival> rivals, bool is_retry = false)
    {
        if (!std::exchange(lacks_whole_part, false))
            return rivals;
        const rival& first = fittest_of(rivals);
        const double sfo = first.fit.clocks.sfo, first_odds = first.log_odds;
        band.emplace(given.cells, given.received, first.fit.clocks.cfo);
        if (margin_of(first) < 0)
            return rivals;
        const auto found = given.pilots.offsets.whole_shifts(given.cells, given.pilots.symbols,
                                                             given.received, whole, *band);
        is_crowded = found.are_too_many;
        for (const double cfo : found.offsets) {
            const auto is_there = [&](const rival& own) {
                return std::abs(own.fit.clocks.cfo - cfo) < 2 * same_fraction;
            };
            if (std::none_of(rivals.begin(), rivals.end(), is_there))
                add_draft(head_length, { cfo, sfo }, rivals);
        }
        // One of them may have found the fraction that the first had missed.
        const double moved = fittest_of(rivals).fit.clocks.cfo - band->cfo();
        if (is_retry || std::abs(moved - std::round(moved)) < same_offset)
            return rivals;
        rival fittest = fittest_of(rivals);
        if (fittest.log_odds * (1 - luck_of_shifts) < first_odds + decisive_lead)
            return rivals;
        lacks_whole_part = true;
        return with_whole_shifts(head_length, { std::move(fittest) }, true);
    }

    //! Until carriers come again, a slightly different offset passes for the same paths at their
    //! aliases. The periodogram shows the two as one peak.
    list<rival> with_neighbours(int head_length, list<rival> rivals) const
    {
        const frame_fit& best = fittest_of(rivals).fit;
        if (head_length == 1 || !has_few_repeats(best.seen) ||
            given.pilots.by_pilots.alias_level == 0)
            return rivals;
        const offset_peak middle{ best.clocks.cfo, best.clocks.sfo };
        for (const double side : { -1, 1 })
            add_draft(head_length,
                      { middle.cfo + side * lobe_of(given, head_length) / 3, middle.sfo }, rivals);
        return rivals;
    }

    //! Drafts are as close as a share of their cells, so those that may win are fitted exactly.
    list<rival> finalists(int head_length, list<rival> rivals) const
    {
        const auto weigh = [&](rival& own) {
            const double cfo = own.fit.clocks.cfo;
            own.log_prior = offset_log_prior(cfo, whole.middle) + delay_log_prior(given, own.fit) +
                            (band ? band->log_likelihood(cfo) : 0);
        };
        if (rivals.size() > 1)
            std::for_each(rivals.begin(), rivals.end(), weigh);
        const double slack = 2 * decisive_lead + rivals.front().fit.seen.count() * draft_share;
        rivals = contenders(std::move(rivals), slack);
        if (rivals.size() == 1 && margin_of(rivals.front()) > 0)
            return rivals;
        for (rival& own : rivals) {
            // Each starts afresh, so that none gains or loses by the way that it came.
            own = fit_head(given, head_length, { own.fit.clocks.cfo, own.fit.clocks.sfo }, weights,
                           fit_effort::final);
            weigh(own);
        }
        return contenders(std::move(rivals), 2 * decisive_lead);
    }
};

} // namespace

offset_range search_range(const frame& given)
{
    const band& carriers = given.carriers();
    const int guard = std::max(carriers.first, carriers.fft_len - carriers.first - carriers.count);
    const double reach = given.view.cfo_reach.value_or(given.opt.max_cfo.value_or(guard + 0.5));
    return { given.view.cfo_hint, std::min(reach, carriers.fft_len / 2.0 - 0.5) };
}

list<rival> contenders(list<rival> rivals, double margin)
{
    if (rivals.size() < 2)
        return rivals;
    // Fits of the same cells differ by the luck of their searches. So much is forgiven.
    const rival& fittest = fittest_of(rivals);
    const double usual_luck =
        luck_per_parameter * fittest.fit.channel.freedom +
        (is_chirp(fittest.fit.delay_coupling) ? luck_per_chirp_cell * fittest.fit.seen.count() : 0);
    list<std::pair<double, rival*>> order;
    for (rival& own : rivals) {
        const double behind = fittest.log_odds - own.log_odds;
        const double luck = are_whole_carriers_apart(own.fit.clocks.cfo, fittest.fit.clocks.cfo)
                                ? std::max(usual_luck, luck_of_shifts * fittest.log_odds)
                                : usual_luck;
        order.emplace_back(own.log_prior - std::max(behind - luck, behind / (1 + luck)), &own);
    }
    std::sort(order.begin(), order.end(),
              [](const auto& a, const auto& b) { return a.first > b.first; });
    list<rival> kept;
    for (const auto& [standing, own] : order) {
        const auto is_same = [&b = own->fit.clocks](const rival& better) {
            const clock_fit& a = better.fit.clocks;
            return square(a.cfo - b.cfo) <
                   square(same_offset) +
                       square(same_deviations) * std::min(a.cfo_variance, b.cfo_variance);
        };
        if (kept.empty() || (standing > order.front().first - margin &&
                             std::none_of(kept.begin(), kept.end(), is_same)))
            kept.push_back(std::move(*own));
    }
    return kept;
}

acquisition acquire(const frame& given)
{
    const pilot_plan& plan = given.pilots;
    const offset_range whole = search_range(given);
    list<offset_range> ranges = plan.offsets.find(given.cells, plan.symbols, given.received, whole);
    const int fullest = plan.symbols[plan.head_lengths.front() - 1];
    head_contest heads{ given, whole, ranges.size() > 1,
                        screen_carriers(given.received.cells(
                                            fullest, rough_tuning(given, ranges.front().middle)),
                                        given.cells[fullest].known_powers, given.cells.n_ports()) };
    acquisition best;
    for (const int head_length : plan.head_lengths) {
        const bool is_last = head_length == plan.head_lengths.back();
        const list<offset_peak> peaks = highest_peaks(given, head_length, ranges, heads.weights);
        if (peaks.empty() || peaks.front().height < least_height_of(given, head_length))
            continue;
        list<rival> rivals = heads.drafts(head_length, peaks);
        if (rivals.empty())
            continue;
        rivals = heads.with_whole_shifts(head_length, std::move(rivals));
        if (is_last)
            rivals = heads.with_neighbours(head_length, std::move(rivals));
        rivals = heads.finalists(head_length, std::move(rivals));

        // A longer head that explains less has outlasted the channel.
        const double evidence = heads.margin_of(rivals.front());
        if (!(evidence > best.evidence))
            continue;
        const frame_fit& fit = rivals.front().fit;
        const first_head first = best.evidence > 0
                                     ? best.rivals.front().fit.first
                                     : first_head{ fit.model.n_symbols, fit.noise(), snr_of(fit) };
        for (rival& own : rivals)
            own.fit.first = first;
        best = { std::move(rivals), evidence, heads.is_crowded };
        if (evidence < decisive_lead || is_last)
            continue;
        if (best.rivals.size() == 1 && holds_lock(given, best.rivals.front().fit, head_length))
            break;
        ranges.clear();
        for (const rival& own : best.rivals) {
            const clock_fit& clocks = own.fit.clocks;
            ranges.push_back(
                { clocks.cfo,
                  std::min(0.5, same_offset + reach_deviations * std::sqrt(clocks.cfo_variance)) });
        }
    }
    return best;
}

} // namespace gr::sparsechan
