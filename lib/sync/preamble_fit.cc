// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/preamble_fit.h"

#include "kernels/sample_sums.h"
#include "kernels/stacks.h"
#include "sync/tone_removal.h"

#include <gnuradio/math.h>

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
//! A group of carriers with more than this times the median power holds interference.
constexpr float interference_ratio = 6;
//! Words as strong as all else have a coherence of a half, and unrelated ones of 1 / sqrt(cells).
constexpr float agreeing_coherence = 0.35f;
//! Rounding leaves at least this share unexplained.
constexpr float least_unexplained = 1e-4f;
//! The window is placed for echoes up to this many prefixes from the strongest path.
constexpr int echo_reach = 3;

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

std::vector<float> word_shares(const frame_format& format, std::size_t n_words)
{
    std::vector<float> shares;
    for (std::size_t word = 0; word < n_words; ++word) {
        const std::vector<gr_complex>& cells = format.sync_words()[word];
        shares.push_back(kernels::sum_powers(cells.data(), size_of(cells), 1).energy);
    }
    const float total = std::accumulate(shares.begin(), shares.end(), 0.0f);
    for (float& share : shares)
        share /= total;
    return shares;
}

} // namespace

preamble_fit::preamble_fit(const frame_format& format, const preamble& sync)
    : d_fft_len(sync.fft_len), d_cp_len(sync.cp_len), d_lead(sync.cp_len / 2),
      d_carrier_step(sync.carrier_step),
      d_group_len((3 / sync.carrier_step + 1) * sync.carrier_step),
      d_has_other_ports(format.ports() > 1), d_window_starts(sync.window_starts),
      d_word_shares(word_shares(format, sync.words.size())), d_leveller(sync),
      d_forward(d_plans.forward(d_fft_len)), d_samples(sync.length()), d_turns(d_fft_len)
{
    d_profile.resolution =
        static_cast<double>(d_fft_len) / d_carrier_step / static_cast<double>(sync.carriers.size());
    d_reach = std::min(d_cp_len + static_cast<int>(std::ceil(2 * d_profile.resolution)),
                       (d_fft_len / d_carrier_step - 1) / 2);

    // A wide gap between sync carriers may hold another signal.
    std::vector<int> band = { sync.carriers.front() };
    for (int carrier : sync.carriers) {
        if (carrier - band.back() > d_group_len)
            band.push_back(carrier);
        while (band.back() < carrier)
            band.push_back(band.back() + 1);
    }

    const sparsechan::band run = { d_fft_len, format.bin(band.front()),
                                   band.back() - band.front() + 1 };
    d_run = { d_fft_len, band.front(), run.count };
    for (const int carrier : band)
        d_places.push_back(carrier - band.front());

    // Delays repeat, and an echo is more often late than early.
    const int period = d_fft_len / d_carrier_step;
    // A distant one may be another port, with the same words shifted in time.
    const int farthest = d_has_other_ports ? 0 : echo_reach * d_cp_len;
    const int early = std::max(d_reach, std::min(farthest, period / 3));
    d_n_echo_delays = std::min(period, early + 1 + std::max(d_reach, farthest));
    const auto delays = [&](int first, int count) {
        // A grid has one tap more at each end.
        return delay_grid(run, { d_lead + first + 1.0, d_lead + first + count - 2.0 }, d_fft_len,
                          d_plans);
    };
    d_near_delays = delays(-d_reach, 2 * d_reach + 1);
    d_all_delays = delays(-early, period);

    const real_row energies = set_words(sync, run);
    if (band.size() <= narrow_band) {
        std::vector<double> sizes;
        for (const int place : d_places)
            sizes.push_back(std::sqrt(energies[place]));
        d_subspaces.emplace(band, sizes, static_cast<double>(d_lead) / d_fft_len,
                            static_cast<double>(d_cp_len) / d_fft_len);
        d_response.resize(static_cast<Eigen::Index>(band.size()));
    }
    d_group_powers.resize((band.size() + d_group_len - 1) / d_group_len);
    d_group_weights.resize(d_group_powers.size());
    d_plans.inverse(d_fft_len);
}

real_row preamble_fit::set_words(const preamble& sync, const band& run)
{
    real_row energies(run.count, 0), of_others;
    for (const std::vector<gr_complex>& word : sync.words) {
        d_words.push_back(row_math().read(word.data(), { d_fft_len, run.first, run.count }, 1));
        of_others = energies;
        row_math().add(row_math().powers(d_words.back()), energies);
    }
    const real_row of_last = row_math().powers(d_words.back());
    const int n_last = row_math().count_positive(of_last);
    d_places_by_last_word = n_last == size_of(sync.carriers) &&
                            row_math().count_positive(row_math().powers(d_words.front())) < n_last;
    const real_row& placing = d_places_by_last_word ? of_last : energies;
    const float mean_energy = row_math().total(placing) / static_cast<float>(sync.carriers.size());

    // A comb of carriers shows each delay d_carrier_step times, and the profile holds it once.
    d_profile_scale = std::sqrt(static_cast<float>(d_carrier_step) / static_cast<float>(d_fft_len));
    const real_row taper = band_taper(run);
    d_unit_noise_weights = d_tapered_weights = d_is_repeated = real_row(run.count, 0);
    for (const int at : d_places) {
        d_unit_noise_weights[at] = energies[at] > 0 ? 1 / std::sqrt(energies[at]) : 0;
        d_tapered_weights[at] =
            taper[at] * std::sqrt(mean_energy) / std::max(placing[at], 0.1f * mean_energy);
        d_is_repeated[at] = of_last[at] > 0 && of_others[at] > 0;
        if (d_carrier_step == 1 && energies[at] == 0 && energies[at - 1] > 0 &&
            energies[at + 1] > 0) {
            d_holes.push_back(at);
            d_tapered_weights[at] = 1;
        }
    }
    return energies;
}

preamble_fit::score preamble_fit::measure(const gr_complex* samples, gr_complex dc, double cfo)
{
    const auto count = static_cast<int>(d_samples.size());
    const auto levels = d_leveller.level(samples, count, d_samples.data());
    if (!levels)
        return {};
    d_size = levels->size;
    // The words' own mean is part of them. One that outweighs them is not their own.
    const std::complex<double> own_mean = levels->mean - dc;
    if (std::norm(own_mean) < levels->variance)
        for (gr_complex& sample : d_samples)
            sample += gr_complex(own_mean / d_size);
    remove_tone(d_samples.data(), count);
    if (d_has_other_ports)
        even_out_words();

    demodulate(cfo);
    score best = fit_runs_of_delays();
    d_advance = best.evidence > evidence_to_refine || d_subspaces ? advance() : std::nullopt;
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
    const auto total = static_cast<float>((d_words.size() - d_n_void_words) * d_places.size());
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

//! Ports' channels could make any word silent. Silence before the frame must not pass for that.
void preamble_fit::even_out_words()
{
    d_scratch.clear();
    d_n_void_words = 0;
    for (const int start : d_window_starts) {
        const gr_complex* word = &d_samples[start];
        const bool is_void = std::equal(word + 1, word + d_fft_len, word);
        d_n_void_words += is_void;
        d_scratch.push_back(is_void ? 0 : kernels::sum_powers(word, d_fft_len, 1).energy);
    }
    const float total = std::accumulate(d_scratch.begin(), d_scratch.end(), 0.0f);
    for (std::size_t word = 0; word < d_scratch.size(); ++word) {
        const float scale = std::sqrt(total * d_word_shares[word] / d_scratch[word]);
        std::for_each_n(&d_samples[d_window_starts[word]], d_fft_len,
                        [&](gr_complex& sample) { sample *= std::isfinite(scale) ? scale : 0; });
    }
}

//! Sums over the words, for each carrier, received * conj(sent) and |received|^2.
void preamble_fit::demodulate(double cfo)
{
    kernels::fill_turns(-cfo / d_fft_len, d_fft_len, d_turns.data());
    d_matched = complex_row::zeros(d_run.count);
    real_row energies(d_run.count, 0);
    for (std::size_t word = 0; word < d_words.size(); ++word) {
        const int start = d_window_starts[word];
        volk_32fc_x2_multiply_32fc(d_forward.get_inbuf(), &d_samples[start], d_turns.data(),
                                   d_fft_len);
        d_forward.execute();
        const gr_complex phase(std::polar(1.0, -2 * GR_M_PI * cfo * start / d_fft_len));
        const complex_row cells = row_math().read(d_forward.get_outbuf(), d_run, phase);
        d_last_matched = row_math().conj_times(d_words[word], cells);
        d_matched = row_math().plus(d_matched, d_last_matched, 1);
        row_math().add(row_math().powers(cells), energies);
    }
    const int* place = d_places.data();
    for (std::size_t group = 0; group < d_group_powers.size(); ++group) {
        float energy = 1e-20f;
        for (const int* end = place + group_size(group); place != end; ++place)
            energy += energies[*place];
        d_group_powers[group] = energy / static_cast<float>(group_size(group));
    }
}

int preamble_fit::group_size(std::size_t group) const
{
    return std::min(d_group_len, static_cast<int>(d_places.size() - group * d_group_len));
}

real_row preamble_fit::on_carriers(const std::vector<float>& of_groups, float factor) const
{
    real_row row(d_run.count, 0);
    const int* place = d_places.data();
    for (std::size_t group = 0; group < of_groups.size(); ++group)
        for (const int* end = place + group_size(group); place != end; ++place)
            row[*place] = factor * of_groups[group];
    return row;
}

void preamble_fit::transform(const real_row& weights, const delay_grid& delays)
{
    const real_row powers = delays.profile(row_math().weighted(d_matched, weights));
    d_profile.first_delay = static_cast<int>(std::lround(delays.delay(0))) - d_lead;
    d_profile.powers.assign(powers.data(), powers.data() + delays.count());
}

//! Tries runs of delays about the strongest path, from one path's width up to the prefix.
preamble_fit::score preamble_fit::fit_runs_of_delays()
{
    for (std::size_t group = 0; group < d_group_powers.size(); ++group)
        d_group_weights[group] = 1 / std::sqrt(d_group_powers[group]);
    d_whitening = on_carriers(d_group_weights, d_profile_scale);
    transform(product(d_whitening, d_unit_noise_weights), d_near_delays);

    const double resolution = d_profile.resolution;
    const auto n_cells = static_cast<float>(d_words.size() * d_places.size());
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
        keep_better(best, most / static_cast<float>(d_places.size()),
                    static_cast<float>(std::max(1.0, width / resolution)));
    }
    return best;
}

std::optional<gr_complex> preamble_fit::advance() const
{
    if (d_has_other_ports)
        return std::nullopt;
    const real_row weights = product(d_whitening, d_is_repeated);
    const complex_row last = row_math().weighted(d_last_matched, weights);
    const complex_row others =
        row_math().weighted(row_math().plus(d_matched, d_last_matched, -1), weights);
    const gr_complex sum = row_math().inner(others, last);
    const float size = std::sqrt(row_math().inner(last, last).real()) *
                       std::sqrt(row_math().inner(others, others).real());
    if (sum == gr_complex{} || size == 0)
        return std::nullopt;
    return sum / size;
}

double preamble_fit::offset_error() const
{
    const std::optional<gr_complex>& turn = d_advance;
    if (!turn || std::abs(*turn) < agreeing_coherence)
        return 0;
    const auto n_others = static_cast<double>(d_window_starts.size() - 1);
    const double others =
        std::accumulate(d_window_starts.begin(), d_window_starts.end() - 1, 0.0) / n_others;
    const double error =
        std::arg(*turn) * d_fft_len / (2 * GR_M_PI * (d_window_starts.back() - others));
    // More than that is a jump in phase.
    return std::abs(error) < rough_offset_error ? error : 0;
}

preamble_fit::score preamble_fit::fit_subspaces()
{
    const float energy = limit_groups();
    for (std::size_t at = 0; at < d_places.size(); ++at)
        d_response[static_cast<Eigen::Index>(at)] =
            d_matched[d_places[at]] *
            (d_unit_noise_weights[d_places[at]] * d_group_weights[at / d_group_len]);

    // The rival is noise with a level of its own in each group, whose likelihood is that of the
    // levels' geometric mean.
    float log_level = 0;
    for (std::size_t group = 0; group < d_group_powers.size(); ++group)
        log_level += static_cast<float>(group_size(group)) *
                     std::log(std::norm(d_group_weights[group]) * d_group_powers[group]);
    const auto n_carriers = static_cast<float>(d_places.size());
    const float as_noise = n_carriers * std::exp(log_level / n_carriers);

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
        demodulate(cfo);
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

float preamble_fit::limit_groups()
{
    d_scratch = d_group_powers;
    const float limit = interference_ratio * kernels::median(d_scratch.data(), size_of(d_scratch));
    float energy = 0;
    for (std::size_t group = 0; group < d_group_powers.size(); ++group) {
        const float weight = d_group_weights[group] = std::min(1.0f, limit / d_group_powers[group]);
        energy += weight * weight * d_group_powers[group] * static_cast<float>(group_size(group));
    }
    return energy;
}

//! An empty carrier, such as DC, would spread the strongest path over all delays and hide others.
void preamble_fit::fill_holes()
{
    const gr_complex half_turn =
        std::polar(0.5f, static_cast<float>(2 * GR_M_PI * d_lead / d_fft_len));
    for (const int at : d_holes)
        d_matched.set(at, d_matched[at - 1] * d_tapered_weights[at - 1] * std::conj(half_turn) +
                              d_matched[at + 1] * d_tapered_weights[at + 1] * half_turn);
}

const power_profile& preamble_fit::describe(antenna_reading& reading)
{
    reading.power =
        d_size * d_size * limit_groups() / static_cast<double>(d_words.size() * d_places.size());
    reading.words_agree = std::abs(d_advance.value_or(1)) > agreeing_coherence;

    if (d_places_by_last_word)
        d_matched = d_last_matched;
    fill_holes();
    transform(product(on_carriers(d_group_weights, d_profile_scale), d_tapered_weights),
              d_all_delays);

    const int stride = std::max(2, d_all_delays.count() / 128); // Neighbours are much alike.
    d_scratch.clear();
    for (int delay = 0; delay < d_all_delays.count(); delay += stride)
        d_scratch.push_back(d_profile.powers[delay]);
    d_profile.noise = kernels::median(d_scratch.data(), size_of(d_scratch));
    d_profile.powers.resize(d_n_echo_delays);
    return d_profile;
}

} // namespace gr::sparsechan
