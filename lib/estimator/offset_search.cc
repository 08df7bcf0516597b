// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/offset_search.h"

#include "channel/delay_profile.h"
#include "em/significance.h"

namespace gr::sparsechan {
namespace {

constexpr int pair_budgets[] = { 48, 128, 512, 4096 };
constexpr int most_symbols = 64;
//! What each class of pairs scores by chance, give or take as much: the limiter's power, squared.
constexpr float chance_score = 0.45f;
//! What the half-carrier interpolation keeps of a score.
constexpr float half_carrier_loss = 0.75f;
//! Candidates lie half a carrier apart; from this many on they are different answers.
constexpr int rival_steps = 3;
//! Between two candidates, the true offset keeps this share of the score that it would have had.
constexpr float worst_share = 0.65f;
//! Each candidate stands for the offsets this far from it.
constexpr double candidate_reach = 0.35;
//! The evidence of a strong signal is uncertain by this share of itself.
constexpr double score_doubt = 0.03;
//! In nats, far more than a false-alarm rate would ask, since the merits are rough.
constexpr double decisive_merit = 20;
//! On whole shifts, and as many between them.
constexpr int most_candidates = 5, most_faint_candidates = 2;

//! The scores of all whole and half shifts.
struct shift_scores {
    float operator[](int candidate) const { return rows[candidate & 1][candidate >> 1]; }
    double cfo(double candidate) const { return first_shift + candidate / 2; }

    int best(int away_from = -rival_steps) const
    {
        int found = -1;
        float most = -1;
        for (int candidate = first; candidate <= last; ++candidate) {
            const float own =
                std::abs(candidate - away_from) >= rival_steps ? (*this)[candidate] : -1;
            found += (own > most) * (candidate - found);
            most = std::max(most, own);
        }
        return found;
    }

    double peak_near(int candidate) const
    {
        const auto height = [&](int at) {
            return std::sqrt((*this)[at] / (at % 2 == 0 ? 1 : half_carrier_loss));
        };
        return cfo(candidate +
                   static_cast<double>(parabola_peak(height(candidate - 1), height(candidate),
                                                     height(candidate + 1))
                                           .first));
    }

    //! About the log-likelihood of a score: the deviations by which its root is above chance.
    float evidence(float score) const
    {
        const float excess = std::max(0.0f, score / chance_score - n_classes);
        return excess - n_classes * std::log1p(excess / n_classes);
    }

    real_row rows[2];
    double first_shift;
    int first, last;
    float n_classes;
};

shift_scores score_shifts(const cell_pairs& pairs,
                          int n_symbols,
                          const cell_map& cells,
                          const list<int>& symbols,
                          const demodulator& received,
                          offset_range range,
                          double tuned)
{
    range.middle -= tuned;
    // One candidate more at each end gives the interpolation its neighbours.
    const auto lowest = static_cast<int>(std::lround(2 * (range.middle - range.reach)));
    const auto highest = static_cast<int>(std::lround(2 * (range.middle + range.reach)));
    const auto first_shift = static_cast<int>(std::floor((lowest - 1) / 2.0));
    const int last = highest - 2 * first_shift, n_shifts = kernels::padded((last + 1) / 2 + 1);
    const band& carriers = cells.carriers();
    complex_matrix whole(n_symbols, carriers.count + n_shifts), half(n_symbols, whole.width());
    const int width = whole.width() + kernels::row_block;
    list<complex_row> bins(n_symbols);
    for (int row = 0; row < n_symbols; ++row)
        bins[row] = received.bins(symbols[row], carriers.first + first_shift, width, tuned);
    shift_scores scores{ { real_row(n_shifts, 0), real_row(n_shifts, 0) },
                         tuned + first_shift,
                         lowest - 2 * first_shift,
                         last,
                         static_cast<float>(std::max(1, pairs.n_classes()) *
                                            received.n_antennas()) };
    for (int antenna = 0; antenna < received.n_antennas(); ++antenna) {
        for (int row = 0; row < n_symbols; ++row)
            kernels::search_math().limit(*part(bins[row], antenna, width), row, whole, half);
        kernels::row_math().add(pairs.score(whole, n_shifts), scores.rows[0]);
        kernels::row_math().add(pairs.score(half, n_shifts), scores.rows[1]);
    }
    return scores;
}

//! Few pilots leave doubt, and a comb of equal pilots or a chirp fits many shifts.
list<std::pair<double, int>>
likeliest(const shift_scores& scores, const band_occupancy& band, double middle, int parity)
{
    const float top = scores[scores.best()];
    const double temperature = 1 + score_doubt * scores.evidence(top);
    list<std::pair<double, int>> ranking;
    for (int candidate = scores.first + (scores.first + parity) % 2; candidate <= scores.last;
         candidate += 2) {
        const double cfo = scores.cfo(candidate);
        const float score =
            std::min(top, scores[candidate] / (candidate % 2 == 0 ? 1 : half_carrier_loss));
        ranking.emplace_back(scores.evidence(score) / temperature + band.log_likelihood(cfo) +
                                 offset_log_prior(cfo, middle),
                             candidate);
    }
    const auto end = ranking.begin() + std::min(size_of(ranking), most_candidates);
    std::partial_sort(ranking.begin(), end, ranking.end(), std::greater<>());
    ranking.erase(end, ranking.end());
    return ranking;
}

//! The places in a stack of known cells at which each cell is the strongest port's.
list<int> leading_cells(const symbol_map& map)
{
    const int width = map.is_data.width();
    list<int> places;
    for (const int index : map.known_indices) {
        int lead = index;
        for (int at = index + width; at < map.known.width(); at += width)
            lead = std::norm(map.known[at]) > std::norm(map.known[lead]) ? at : lead;
        places.push_back(lead);
    }
    if (map.known.width() > width)
        std::sort(places.begin(), places.end());
    return places;
}

offset_range range_about(const shift_scores& scores, int at)
{
    const bool is_peak = scores[at] > std::max(scores[at - 1], scores[at + 1]) &&
                         worst_share * scores[at] > std::min(scores[at - 1], scores[at + 1]);
    const double cfo = is_peak ? scores.peak_near(at) : scores.cfo(at);
    return { cfo, candidate_reach + std::abs(cfo - scores.cfo(at)) };
}

} // namespace

list<offset_range> offset_search::find(const cell_map& cells,
                                       const list<int>& symbols,
                                       const demodulator& received,
                                       offset_range whole) const
{
    if (whole.reach <= candidate_reach)
        return { whole };
    for (std::size_t index = 0;; ++index) {
        if (index == d_looks.size())
            d_looks.push_back(plan_look(cells, symbols, pair_budgets[index]));
        const look& own = d_looks[index];
        const shift_scores scores =
            score_shifts(own.pairs, own.n_symbols, cells, symbols, received, whole, 0);
        const int best = scores.best(), rival = scores.best(best);
        const float lead = scores.evidence(worst_share * scores[best]) -
                           (rival < 0 ? 0 : scores.evidence(scores[rival]));
        if (lead > em::one_in::million)
            return { { scores.peak_near(best), candidate_reach } };
        if (index + 1 < std::size(pair_budgets))
            continue;
        list<offset_range> ranges;
        const band_occupancy band(cells, received, std::nullopt);
        auto ranking = likeliest(scores, band, whole.middle, 0);
        for (const auto& between : likeliest(scores, band, whole.middle, 1))
            ranking.push_back(between);
        std::sort(ranking.begin(), ranking.end(), std::greater<>());
        // Where nothing stands out from noise, the rest of the ranking is chance.
        if (scores.evidence(scores[best]) < em::one_in::million)
            ranking.resize(std::min(size_of(ranking), most_faint_candidates));
        // Fades that are wider than a carrier can pass for the band's edges, so they have no veto.
        const auto middle = static_cast<int>(std::lround(2 * (whole.middle - scores.first_shift)));
        for (const int candidate : { best, middle })
            if (std::none_of(ranking.begin(), ranking.end(),
                             [&](const auto& own) { return own.second == candidate; }))
                ranking.emplace_back(ranking.front().first, candidate);
        for (const auto& [merit, candidate] : ranking) {
            if (merit < ranking.front().first - decisive_merit)
                continue;
            ranges.push_back(range_about(scores, candidate));
        }
        return ranges;
    }
}

offset_search::shifts offset_search::whole_shifts(const cell_map& cells,
                                                  const list<int>& symbols,
                                                  const demodulator& received,
                                                  offset_range whole,
                                                  const band_occupancy& band) const
{
    const look& last = d_looks.back();
    const shift_scores scores =
        score_shifts(last.pairs, last.n_symbols, cells, symbols, received, whole, band.cfo());
    shifts found;
    const auto ranking = likeliest(scores, band, whole.middle, 0);
    for (const auto& [merit, candidate] : ranking)
        if (merit > ranking.front().first - decisive_merit)
            found.offsets.push_back(scores.cfo(candidate));
    const auto& [least_merit, least] = ranking.back();
    found.are_too_many = size_of(ranking) == most_candidates &&
                         least_merit > ranking.front().first - em::one_in::fifty &&
                         scores.evidence(scores[least]) > decisive_merit;
    // Fades can pass for the band's edges, so the smallest offset is always tried.
    if (ranking.size() > 1 && ranking[1].first > ranking[0].first - decisive_merit)
        found.offsets.push_back(band.cfo() + std::round(whole.middle - band.cfo()));
    return found;
}

offset_search::look
offset_search::plan_look(const cell_map& cells, const list<int>& symbols, int budget)
{
    list<std::pair<std::int64_t, kernels::cell_pair>> pairs;
    const int width = cells.carriers().width();
    list<list<int>> places;
    const auto room = [&] { return budget - size_of(pairs); };
    const auto add = [&](std::int64_t step, int first_row, int first, int second_row, int second) {
        const gr_complex turn = cells[symbols[second_row]].known[second] *
                                std::conj(cells[symbols[first_row]].known[first]);
        // A class holds the pairs of one port.
        const int port = first / width;
        if (second / width == port)
            pairs.push_back({ step * cells.n_ports() + port,
                              { first_row, first % width, second_row, second % width,
                                turn / std::sqrt(std::norm(turn)) } });
    };
    // Where there are more pairs than room, they are spread over the band, as parts of it fade.
    const auto add_neighbours = [&](int row, int apart, int most) {
        const list<int>& indices = places[row];
        const int count = size_of(indices) - apart;
        for (int i = 0; i < count && most > 0; i += (count + most - 1) / most)
            add(indices[i + apart] - indices[i], row, indices[i], row, indices[i + apart]);
        return count > 0;
    };

    // Neighbours over frequency and over time say most.
    int n_rows = 0;
    list<int> last_seen(static_cast<std::size_t>(cells.n_ports()) * width, -1);
    for (; n_rows < std::min(size_of(symbols), most_symbols) && room() >= budget / 8; ++n_rows) {
        const symbol_map& own = cells[symbols[n_rows]];
        places.push_back(leading_cells(own));
        add_neighbours(n_rows, 1, std::min(room(), budget / 2));
        const int stride = 1 + own.n_known() / std::max(room(), budget / 4);
        int skipped = 0;
        for (const int index : places.back()) {
            const int earlier = std::exchange(last_seen[index], n_rows);
            if (earlier < 0 || skipped++ % stride != 0)
                continue;
            const double apart = cells.time(symbols[n_rows]) - cells.time(symbols[earlier]);
            add(-std::llround(apart * cells.format().fft_len()), earlier, index, n_rows, index);
        }
    }
    for (int apart = 2, any = 1; any != 0 && room() >= budget / 8; ++apart) {
        any = 0;
        for (int row = 0; row < n_rows; ++row)
            any += add_neighbours(row, apart, room());
    }
    return { cell_pairs(std::move(pairs)), n_rows };
}

} // namespace gr::sparsechan
