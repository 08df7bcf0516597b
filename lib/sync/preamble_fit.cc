// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/preamble_fit.h"

#include "kernels/sample_sums.h"
#include "kernels/stacks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! Up to this many carriers, sync words need delay_subspaces.
constexpr std::size_t narrow_band = 32;
//! The offset is refined from this evidence on, and the search misses it by at most this.
constexpr float evidence_to_refine = 6;
constexpr double rough_offset_error = 0.1;
//! Words as strong as all else have a coherence of a half, and unrelated ones of 1 / sqrt(cells).
constexpr float agreeing_coherence = 0.35f;
//! Rounding leaves at least this share unexplained.
constexpr float least_unexplained = 1e-4f;
//! The window is placed for echoes up to this many prefixes from the strongest path.
constexpr int echo_reach = 3;
//! Delays repeat, and an echo is more often late than early: one in so many is taken for early.
constexpr int delays_per_early = 3;
//! A carrier with less than this share of the mean energy is not raised to the others' level.
constexpr float faint_carrier = 0.1f;
//! The noise of a profile is the median of about so many delays, as neighbours are much alike.
constexpr int noise_delays = 128;

//! Chernoff's bound on -ln P(\p part of \p total dimensions of noise hold this \p share of it).
float surprise(float share, float part, float total)
{
    const float expected = part / total;
    share = std::min(share, 1 - least_unexplained);
    if (share <= expected)
        return 0;
    return part * std::log(expected / share) +
           (total - part) * std::log((1 - expected) / (1 - share));
}

} // namespace

preamble_fit::preamble_fit(const frame_format& format, const preamble& sync)
    : d_fft_len(sync.fft_len), d_lead(sync.cp_len / 2), d_has_other_ports(format.ports() > 1),
      d_window_starts(sync.window_starts), d_words(format, sync, d_plans),
      d_profile_scale(
          std::sqrt(static_cast<float>(sync.carrier_step) / static_cast<float>(d_fft_len)))
{
    const int period = d_fft_len / sync.carrier_step;
    d_profile.resolution =
        static_cast<double>(d_fft_len) / sync.carrier_step / size_of(sync.carriers);
    d_reach = std::min(sync.cp_len + static_cast<int>(std::ceil(2 * d_profile.resolution)),
                       (period - 1) / 2);

    // A distant echo may be another port, with the same words shifted in time.
    const int farthest = d_has_other_ports ? 0 : echo_reach * sync.cp_len;
    const int early = std::max(d_reach, std::min(farthest, period / delays_per_early));
    d_n_echo_delays = std::min(period, early + 1 + std::max(d_reach, farthest));
    const auto delays = [&](int first, int count) {
        // A grid has one tap more at each end.
        return delay_grid(d_words.carriers(),
                          { d_lead + first + 1.0, d_lead + first + count - 2.0 }, d_fft_len,
                          d_plans);
    };
    d_near_delays = delays(-d_reach, 2 * d_reach + 1);
    d_all_delays = delays(-early, period);

    set_weights(sync);
    if (d_words.places().size() <= narrow_band) {
        std::vector<int> carriers;
        std::vector<double> sizes;
        for (const int place : d_words.places()) {
            carriers.push_back(sync.carriers.front() + place);
            sizes.push_back(std::sqrt(d_words.sent_energies()[place]));
        }
        d_subspaces.emplace(carriers, sizes, static_cast<double>(d_lead) / d_fft_len,
                            static_cast<double>(sync.cp_len) / d_fft_len);
        d_response.resize(size_of(carriers));
    }
    d_plans.inverse(d_fft_len);
}

void preamble_fit::set_weights(const preamble& sync)
{
    const real_row& energies = d_words.sent_energies();
    const int n_last = row_math().count_positive(d_words.last_energies());
    const std::vector<gr_complex>& first = sync.words.front();
    d_places_by_last_word = n_last == size_of(sync.carriers) &&
                            size_of(first) - std::count(first.begin(), first.end(), 0.0f) < n_last;
    const real_row& placing = d_places_by_last_word ? d_words.last_energies() : energies;
    const float mean_energy = row_math().total(placing) / static_cast<float>(sync.carriers.size());

    const real_row taper = band_taper(d_words.carriers());
    d_unit_noise_weights = d_tapered_weights = real_row(d_words.carriers().count, 0);
    for (const int at : d_words.places()) {
        d_unit_noise_weights[at] = energies[at] > 0 ? 1 / std::sqrt(energies[at]) : 0;
        d_tapered_weights[at] =
            taper[at] * std::sqrt(mean_energy) / std::max(placing[at], faint_carrier * mean_energy);
        if (sync.carrier_step == 1 && energies[at] == 0 && energies[at - 1] > 0 &&
            energies[at + 1] > 0) {
            d_holes.push_back(at);
            d_tapered_weights[at] = 1;
        }
    }
}

preamble_fit::score preamble_fit::measure(const gr_complex* samples, gr_complex dc, double cfo)
{
    if (!d_words.take(samples, dc))
        return {};
    d_words.demodulate(cfo);
    const real_row whitening = d_words.whitening(d_profile_scale);
    score best = fit_runs_of_delays(whitening);
    const bool may_refine = best.evidence > evidence_to_refine || d_subspaces;
    d_coherence = may_refine && !d_has_other_ports ? d_words.coherence(whitening) : std::nullopt;
    best.cfo = cfo + offset_error();
    if (!d_subspaces)
        return best;
    score exact = fit_subspaces();
    exact.cfo = cfo;
    if (exact.evidence > evidence_to_refine)
        exact = refine_offset(exact);
    return exact.evidence > best.evidence ? exact : best;
}

preamble_fit::score preamble_fit::score_of(float fitted_share, float dimensions) const
{
    const auto total = static_cast<float>(d_words.n_cells());
    const float evidence = surprise(fitted_share, dimensions, total);
    if (!(evidence > 0) || dimensions >= total)
        return {};
    // The fit also takes in its part of the noise.
    return { evidence,
             1 - std::max(1 - fitted_share, least_unexplained) * total / (total - dimensions), 0,
             fitted_share, dimensions };
}

void preamble_fit::keep_better(score& best, float fitted_share, float dimensions) const
{
    if (const score trial = score_of(fitted_share, dimensions); trial.evidence > best.evidence)
        best = trial;
}

void preamble_fit::set_profile(const complex_row& response, const delay_grid& delays)
{
    const real_row powers = delays.profile(response);
    d_profile.first_delay = static_cast<int>(std::lround(delays.delay(0))) - d_lead;
    d_profile.powers.assign(powers.data(), powers.data() + delays.count());
}

//! Tries runs of delays about the strongest path, from one path's width up to the prefix.
preamble_fit::score preamble_fit::fit_runs_of_delays(const real_row& whitening)
{
    set_profile(row_math().weighted(d_words.sum(), product(whitening, d_unit_noise_weights)),
                d_near_delays);

    const double resolution = d_profile.resolution;
    const auto n_places = static_cast<float>(d_words.places().size());
    const float n_cells = n_places * static_cast<float>(d_window_starts.size());
    const int widest = std::min(d_reach + 1, static_cast<int>(n_cells * resolution / 2));
    score best;
    for (int width = std::min(static_cast<int>(std::ceil(resolution)), widest); width > 0;
         width = width == widest ? 0 : std::min(2 * width, widest)) {
        const float* run = &d_profile.powers[d_reach + 1 - width];
        float energy = std::accumulate(run, run + width, 0.0f), most = energy;
        for (int slid = 1; slid < width; ++slid) {
            energy += run[slid + width - 1] - run[slid - 1];
            most = std::max(most, energy);
        }
        keep_better(best, most / n_places, static_cast<float>(std::max(1.0, width / resolution)));
    }
    return best;
}

double preamble_fit::offset_error() const
{
    if (!d_coherence || std::abs(*d_coherence) < agreeing_coherence)
        return 0;
    const auto n_others = static_cast<double>(d_window_starts.size() - 1);
    const double others =
        std::accumulate(d_window_starts.begin(), d_window_starts.end() - 1, 0.0) / n_others;
    const double error =
        std::arg(*d_coherence) * d_fft_len / (two_pi * (d_window_starts.back() - others));
    // More than that is a jump in phase.
    return std::abs(error) < rough_offset_error ? error : 0;
}

preamble_fit::score preamble_fit::fit_subspaces()
{
    const auto [weights, energy] = d_words.without_interference(1);
    Eigen::Index row = 0;
    for (const int at : d_words.places())
        d_response[row++] = d_words.sum()[at] * (d_unit_noise_weights[at] * weights[at]);

    const float as_noise = d_words.energy_as_noise();
    score best;
    float n_delays = 0;
    for (const float explained : d_subspaces->explained(d_response))
        keep_better(best, 1 - std::max(energy - explained, least_unexplained * energy) / as_noise,
                    ++n_delays);
    return best;
}

//! What an error in the offset leaves unexplained is a parabola.
preamble_fit::score preamble_fit::refine_offset(const score& rough)
{
    const auto fit_at = [&](double cfo) {
        d_words.demodulate(cfo);
        score found = fit_subspaces();
        found.cfo = cfo;
        return found;
    };
    score best = rough;
    for (const double step : { rough_offset_error, rough_offset_error / 4 }) {
        const float below = fit_at(best.cfo - step).share, above = fit_at(best.cfo + step).share;
        const float curvature = 2 * best.share - below - above;
        const float steps = curvature > 0 ? (above - below) / (2 * curvature) : above - below;
        const score moved = fit_at(best.cfo + step * std::clamp(steps, -2.0f, 2.0f));
        if (moved.evidence > best.evidence)
            best = moved;
    }
    return best;
}

//! An empty carrier, such as DC, would spread the strongest path over all delays and hide others.
complex_row preamble_fit::with_holes_filled(complex_row matched) const
{
    const gr_complex half_turn = std::polar(0.5f, static_cast<float>(two_pi * d_lead / d_fft_len));
    for (const int at : d_holes)
        matched.set(at, matched[at - 1] * d_tapered_weights[at - 1] * std::conj(half_turn) +
                            matched[at + 1] * d_tapered_weights[at + 1] * half_turn);
    return matched;
}

const power_profile& preamble_fit::describe(antenna_reading& reading)
{
    const auto [weights, energy] = d_words.without_interference(d_profile_scale);
    reading.power = square(d_words.size()) * energy /
                    static_cast<double>(d_window_starts.size() * d_words.places().size());
    reading.words_agree = std::abs(d_coherence.value_or(1)) > agreeing_coherence;

    const complex_row matched =
        with_holes_filled(d_places_by_last_word ? d_words.last() : d_words.sum());
    set_profile(row_math().weighted(matched, product(weights, d_tapered_weights)), d_all_delays);

    const int stride = std::max(2, d_all_delays.count() / noise_delays);
    d_scratch.clear();
    for (int delay = 0; delay < d_all_delays.count(); delay += stride)
        d_scratch.push_back(d_profile.powers[delay]);
    d_profile.noise = kernels::median(d_scratch.data(), size_of(d_scratch));
    d_profile.powers.resize(d_n_echo_delays);
    return d_profile;
}

} // namespace gr::sparsechan
