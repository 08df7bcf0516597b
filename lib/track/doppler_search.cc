// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/doppler_search.h"

#include "em/significance.h"
#include "kernels/median.h"
#include "kernels/path_math.h"
#include "track/variations.h"

namespace gr::sparsechan::tracking {
namespace {

using complex = std::complex<double>;

constexpr int least_searched_snapshots = 8;
//! In a run with fewer cycles, a step or a drift would pass for a Doppler shift.
constexpr double least_cycles = 1.25;
//! The most of a tone's power that may be its mean, as at the aliases of zero among bursts.
constexpr double most_constant = 0.5;
//! Doppler bins in each resolution cell, and at most for each snapshot on each side of zero.
constexpr int oversampling = 2, most_bins_per_snapshot = 4;
//! A search follows every few frames, so each must be strict.
constexpr double nats = em::one_in::million;

//! The variations at each delay, in deviations of the whole run's noise.
class delay_series
{
public:
    delay_series(const variations& run, const track_grid& grid)
        : energies(grid.search.coarse.count(), 0), d_run(run)
    {
        for (int link = 0; link < grid.n_links(); ++link) {
            complex_matrix& taps = d_taps.emplace_back(run.count(), grid.search.coarse.count());
            for (int at = 0; at < run.count(); ++at) {
                const complex_row row =
                    row_math().turned(grid.search.coarse.correlate(run.matches[at][link]),
                                      1 / std::sqrt(run.link_weights[link]), {});
                std::copy_n(row.data(), 2 * row.width(), taps.row(at));
                row_math().add(
                    scaled(row_math().powers(row), static_cast<float>(1 / run.shares[at])),
                    energies);
            }
        }
    }

    real_row powers(const list<gr_complex>& turns) const
    {
        real_row sum(energies.width(), 0);
        for (const complex_matrix& taps : d_taps)
            row_math().add(row_math().powers(kernels::path_math().combine(taps, turns)), sum);
        return sum;
    }

    //! The energy at \p tap that a tone explains, beside a constant.
    double explained(int tap, double doppler) const
    {
        const list<gr_complex> turns = d_run.undoing(doppler);
        return powers(turns)[tap] /
               std::max(1 - std::norm(d_run.constant_part(turns)), 1 - most_constant);
    }

    //! Over all Doppler shifts.
    real_row energies;

private:
    const variations& d_run;
    list<complex_matrix> d_taps;
};

struct doppler_peak {
    int tap = 0;
    double doppler = 0;
    float power = 0;
};

//! Up to where the usual spacing of the snapshots shows a shift without aliases.
int bins_each_way(const variations& run)
{
    list<double> gaps(run.times.size() - 1);
    std::transform(run.times.begin() + 1, run.times.end(), run.times.begin(), gaps.begin(),
                   std::minus<>());
    return static_cast<int>(std::min<double>(most_bins_per_snapshot * run.count(),
                                             oversampling * run.span() / (2 * median_of(gaps))));
}

//! The highest at each delay; the strongest first.
list<doppler_peak> doppler_peaks(const variations& run, const delay_series& series, int n_taps)
{
    const double step = 1 / (oversampling * run.span());
    list<doppler_peak> peaks(n_taps);
    const int n_bins = bins_each_way(run);
    for (const double way : { step, -step }) {
        const list<gr_complex> advance = run.undoing(way);
        list<gr_complex> turns = advance;
        for (int bin = 1; bin <= n_bins; ++bin) {
            const real_row powers = series.powers(turns);
            for (int tap = 0; tap < n_taps; ++tap)
                if (powers[tap] > peaks[tap].power)
                    peaks[tap] = { tap, bin * way, powers[tap] };
            std::transform(turns.begin(), turns.end(), advance.begin(), turns.begin(),
                           std::multiplies<>());
        }
    }
    std::sort(peaks.begin(), peaks.end(),
              [](const doppler_peak& a, const doppler_peak& b) { return a.power > b.power; });
    return peaks;
}

//! A burst of snapshots within a quarter cycle of this shift tells of it only as much as one.
int count_looks(const variations& run, double doppler)
{
    const double burst = std::min(run.span() / run.count() / 2, 1 / (4 * std::abs(doppler)));
    int count = 0;
    double start = -HUGE_VAL;
    for (const double time : run.times) {
        if (time > start + burst) {
            start = time;
            ++count;
        }
    }
    return count;
}

//! Parabolas through ever closer points.
template <class Score>
double refined(double place, double step, const Score& score)
{
    for (int round = 0; round < 3; ++round, step /= 3)
        place += step * parabola_peak(score(place - step), score(place), score(place + step)).first;
    return place;
}

//! The gains of one path that best explain the matches of a tone, beside each frame's offsets.
struct path_trial {
    path_trial(double delay, const responses& tone, const variations& run, const track_grid& grid)
        : gains(grid.n_links())
    {
        // A prior on the gains, for a path that the offsets could all but imitate.
        constexpr double ridge = 1e-4;
        const complex_row steering = grid.steering(delay);
        for (int port = 0; port < grid.n_ports; ++port) {
            // The normal equations are diagonal but for the two axes: Woodbury's identity.
            struct terms {
                complex match, first, second;
                double weight;
            };
            list<terms> links;
            double first_left = 1, second_left = 1;
            complex cross = 0, first_match = 0, second_match = 0;
            for (int link = port; link < grid.n_links(); link += grid.n_ports) {
                const terms own{ row_math().inner(steering, tone[link]),
                                 row_math().inner(steering, run.weighted_axes[0][link]),
                                 row_math().inner(steering, run.weighted_axes[1][link]),
                                 run.link_weights[link] * (1 + ridge) + 1 };
                first_left -= std::norm(own.first) / own.weight;
                second_left -= std::norm(own.second) / own.weight;
                cross += std::conj(own.first) * own.second / own.weight;
                first_match += std::conj(own.first) * own.match / own.weight;
                second_match += std::conj(own.second) * own.match / own.weight;
                links.push_back(own);
            }
            const double determinant = first_left * second_left - std::norm(cross);
            const complex first = (second_left * first_match + cross * second_match) / determinant,
                          second = (first_left * second_match + std::conj(cross) * first_match) /
                                   determinant;
            int link = port;
            for (const terms& own : links) {
                const complex gain =
                    (own.match + own.first * first + own.second * second) / own.weight;
                gains[link] = gain;
                explained += (std::conj(own.match) * gain).real();
                link += grid.n_ports;
            }
        }
    }

    list<gr_complex> gains;
    double explained = 0;
};

double strongest_still_delay(const variations& run, const track_grid& grid)
{
    const delay_grid& taps = grid.search.coarse;
    real_row profile(taps.count(), 0);
    for (const complex_row& row : run.weighted_axes[0])
        row_math().add(taps.profile(row), profile);
    const float* first = profile.data();
    return taps.delay(static_cast<int>(std::max_element(first, first + taps.count()) - first));
}

//! The delay of the one path that best explains a tone whose matches peak at \p peak.
double delay_of(const responses& tone, double peak, const variations& run, const track_grid& grid)
{
    // In resolution cells. Beside still paths, the peak of the variations is not the path's.
    constexpr double reach = 1.5, step = 0.1;
    // Between two still paths either would do, and the one at the peak needs the weaker mover.
    constexpr double least_lead = 1.05;
    const double resolution = grid.carriers.resolution();
    const auto score = [&](double at) { return path_trial(at, tone, run, grid).explained; };
    const auto best_near = [&](double middle) {
        std::pair<double, double> best{ 0, middle };
        for (int steps = -std::lround(reach / step); steps * step <= reach; ++steps) {
            const double at = middle + steps * step * resolution;
            best = std::max(best, { score(at), at });
        }
        return refined(best.second, step * resolution, score);
    };
    // A mover on the strongest path is aligned away, and shows on all the others instead.
    const double own = best_near(peak), hidden = best_near(strongest_still_delay(run, grid));
    const double by_chance = em::most_by_chance(grid.n_links(), em::one_in::thousand);
    return score(hidden) > least_lead * score(own) + by_chance ? hidden : own;
}

mover_detection
detection_at(double peak, double doppler, const variations& run, const track_grid& grid)
{
    const list<gr_complex> turns = run.undoing(doppler);
    const complex constant = run.constant_part(turns);
    const auto varying = static_cast<float>(1 - std::norm(constant));
    responses tone(grid.n_links(), complex_row::zeros(grid.carriers.count));
    for (int at = 0; at < run.count(); ++at)
        for (int link = 0; link < grid.n_links(); ++link)
            row_math().add_scaled(run.matches[at][link], turns[at] / varying, tone[link]);

    const double delay = delay_of(tone, peak, run, grid);
    path_trial found(delay, tone, run, grid);
    mover_detection made{ { delay, 0, doppler, std::move(found.gains) },
                          run.total.time,
                          run.span(),
                          found.explained * varying,
                          run.total };
    made.path.n_frames = run.total.n_frames;
    for (int link = 0; link < grid.n_links(); ++link)
        row_math().add_scaled(tone[link], gr_complex(-constant), made.still.sums[link].match);
    return made;
}

//! A change across a gap that makes up most of the run would show at many shifts.
run_iterator after_long_gap(const std::deque<snapshot>& run)
{
    auto first = run.begin();
    for (auto each = run.begin() + 1; each != run.end(); ++each)
        if (2 * (each->time - each[-1].time) > run.back().time - first->time)
            first = each;
    return first;
}

} // namespace

void snapshot::add(const snapshot& more)
{
    accumulate(sums, more.sums);
    weight += more.weight;
    time += (more.time - time) * (more.weight / weight);
    n_frames += more.n_frames;
}

std::optional<mover_detection> find_mover(const std::deque<snapshot>& snapshots,
                                          const track_grid& grid)
{
    if (snapshots.size() < least_searched_snapshots)
        return std::nullopt;
    const auto first = after_long_gap(snapshots);
    if (snapshots.end() - first < least_searched_snapshots ||
        !(snapshots.back().time > first->time))
        return std::nullopt;
    const variations run(first, snapshots.end(), grid);
    const delay_series series(run, grid);

    const double n_links = grid.n_links();
    const double needed = nats + grid.search.log_cells + std::log(run.count());
    const double least_power = em::most_by_chance(n_links, needed);
    list<double> tried;
    for (const doppler_peak& peak : doppler_peaks(run, series, grid.search.coarse.count())) {
        if (peak.power < least_power)
            break;
        // A weaker peak at the same shift may be a side lobe of one that has failed.
        const bool is_new = std::none_of(tried.begin(), tried.end(), [&](double doppler) {
            return std::abs(doppler - peak.doppler) * run.span() < 1;
        });
        if (!is_new)
            continue;
        tried.push_back(peak.doppler);
        const auto explained = [&](double doppler) { return series.explained(peak.tap, doppler); };
        const double doppler = refined(peak.doppler, 1 / (oversampling * run.span()), explained);
        const em::error_sum tone{ explained(doppler), n_links };
        const int n_looks = count_looks(run, doppler);
        const em::error_sum rest{ series.energies[peak.tap] - tone.energy,
                                  n_links * (n_looks - 2) };
        if (n_looks >= least_searched_snapshots && std::abs(doppler) * run.span() >= least_cycles &&
            std::norm(run.constant_part(run.undoing(doppler))) < most_constant &&
            em::evidence_of_excess(tone, rest) > needed)
            return detection_at(grid.search.coarse.delay(peak.tap), doppler, run, grid);
    }
    return std::nullopt;
}

} // namespace gr::sparsechan::tracking
