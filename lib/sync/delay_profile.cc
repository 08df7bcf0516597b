// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/delay_profile.h"

#include "kernels/sample_sums.h"
#include "sync/tone_removal.h"

#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

float median_of(std::vector<float>& values)
{
    const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
}

//! Chernoff's bound on -ln P(\p part of \p total dimensions of noise hold this \p share of it).
float surprise(float share, float part, float total)
{
    const float expected = part / total;
    share = std::min(share, 0.999f);
    if (share <= expected)
        return 0;
    return part * std::log(expected / share) +
           (total - part) * std::log((1 - expected) / (1 - share));
}

} // namespace

delay_profile::delay_profile(const frame_format& format, const preamble& sync)
    : d_fft_len(sync.fft_len), d_cp_len(sync.cp_len), d_lead(sync.cp_len / 2),
      d_carrier_step(sync.carrier_step),
      d_group_len((3 / sync.carrier_step + 1) * sync.carrier_step),
      d_resolution(static_cast<double>(sync.fft_len) / sync.carrier_step /
                   static_cast<double>(sync.carriers.size())),
      d_reach(std::min(d_cp_len + static_cast<int>(std::ceil(2 * d_resolution)),
                       (d_fft_len / d_carrier_step - 1) / 2)),
      d_window_starts(sync.window_starts), d_forward(d_fft_len), d_inverse(d_fft_len),
      d_samples(sync.length()), d_turns(d_fft_len), d_profile(2 * d_reach + 1)
{
    // A wide gap between sync carriers may hold another signal.
    std::vector<int> band = { sync.carriers.front() };
    for (int carrier : sync.carriers) {
        if (carrier - band.back() > d_group_len)
            band.push_back(carrier);
        while (band.back() < carrier)
            band.push_back(band.back() + 1);
    }

    std::vector<double> energies(band.size());
    for (std::size_t word = 0; word < d_window_starts.size(); ++word) {
        for (std::size_t at = 0; at < band.size(); ++at) {
            d_words.push_back(format.sync_words()[word][format.bin(band[at])]);
            energies[at] += std::norm(d_words.back());
        }
    }
    const double mean_energy = std::accumulate(energies.begin(), energies.end(), 0.0) /
                               static_cast<double>(sync.carriers.size());
    for (std::size_t at = 0; at < band.size(); ++at) {
        d_band.push_back((band[at] + d_fft_len) % d_fft_len);
        d_unit_noise_weights.push_back(
            energies[at] > 0 ? static_cast<float>(1 / std::sqrt(energies[at])) : 0);
        // Hann's window keeps a strong path's side lobes from passing for paths.
        const double taper =
            std::sin(GR_M_PI * (band[at] - band.front() + 1) / (band.back() - band.front() + 2));
        d_tapered_weights.push_back(static_cast<float>(taper * taper * std::sqrt(mean_energy) /
                                                       std::max(energies[at], 0.1 * mean_energy)));
    }

    for (std::size_t at = 1; d_carrier_step == 1 && at + 1 < band.size(); ++at) {
        if (energies[at] == 0 && energies[at - 1] > 0 && energies[at + 1] > 0) {
            d_holes.push_back(at);
            d_tapered_weights[at] = 1;
        }
    }

    d_matched.resize(band.size());
    d_energies.resize(band.size());
    d_group_powers.resize((band.size() + d_group_len - 1) / d_group_len);
    d_group_weights.resize(d_group_powers.size());
    std::fill_n(d_inverse.get_inbuf(), d_fft_len, gr_complex{});
}

float delay_profile::measure(const gr_complex* samples, double cfo)
{
    if (!kernels::centre(samples, static_cast<int>(d_samples.size()), d_samples.data()))
        return 0;
    remove_tone(d_samples.data(), static_cast<int>(d_samples.size()));
    demodulate(cfo);

    float total_energy = 0;
    const int n_carriers = static_cast<int>(d_band.size());
    for (std::size_t group = 0; group < d_group_powers.size(); ++group) {
        const int first = static_cast<int>(group) * d_group_len;
        const int count = std::min(d_group_len, n_carriers - first);
        const float* energies = &d_energies[first];
        d_group_powers[group] =
            std::accumulate(energies, energies + count, 1e-20f) / static_cast<float>(count);
        d_group_weights[group] = 1 / std::sqrt(d_group_powers[group]);
        total_energy += static_cast<float>(count);
    }
    transform(d_unit_noise_weights);
    return evidence(total_energy);
}

//! Sums over the words, for each carrier, received * conj(sent) and |received|^2.
void delay_profile::demodulate(double cfo)
{
    const double turn = -2 * GR_M_PI * cfo / d_fft_len;
    d_turns[0] = 1;
    std::complex<double> leap = std::polar(1.0, turn);
    for (int done = 1; done < d_fft_len; done *= 2, leap *= leap)
        for (int at = 0; at < std::min(done, d_fft_len - done); ++at)
            d_turns[done + at] = d_turns[at] * gr_complex(leap);

    std::fill(d_matched.begin(), d_matched.end(), gr_complex{});
    std::fill(d_energies.begin(), d_energies.end(), 0.0f);
    const gr_complex* sent = d_words.data();
    for (int start : d_window_starts) {
        volk_32fc_x2_multiply_32fc(d_forward.get_inbuf(), &d_samples[start], d_turns.data(),
                                   d_fft_len);
        d_forward.execute();
        const gr_complex phase(std::polar(1.0, turn * start));
        for (std::size_t at = 0; at < d_band.size(); ++at) {
            const gr_complex cell = d_forward.get_outbuf()[d_band[at]];
            d_matched[at] += cell * phase * std::conj(*sent++);
            d_energies[at] += std::norm(cell);
        }
    }
}

void delay_profile::transform(const std::vector<float>& carrier_weights)
{
    gr_complex* response = d_inverse.get_inbuf();
    std::size_t at = 0;
    for (float group_weight : d_group_weights)
        for (const std::size_t end = std::min(at + d_group_len, d_band.size()); at < end; ++at)
            response[d_band[at]] = d_matched[at] * (carrier_weights[at] * group_weight);
    d_inverse.execute();

    // A comb of carriers shows each delay d_carrier_step times, and the profile holds it once.
    const float scale = static_cast<float>(d_carrier_step) / static_cast<float>(d_fft_len);
    int delay = (d_lead - d_reach + d_fft_len) % d_fft_len;
    for (float& power : d_profile) {
        power = scale * std::norm(d_inverse.get_outbuf()[delay]);
        delay = delay + 1 == d_fft_len ? 0 : delay + 1;
    }
}

//! Tries runs of delays about the strongest path, from one path's width up to the prefix.
float delay_profile::evidence(float total_energy) const
{
    const auto n_cells = static_cast<float>(d_words.size());
    const int widest = std::min(d_reach + 1, static_cast<int>(n_cells * d_resolution / 2));
    float best = 0;
    for (int width = std::min(static_cast<int>(std::ceil(d_resolution)), widest); width > 0;
         width = width == widest ? 0 : std::min(2 * width, widest)) {
        const float* run = &d_profile[d_reach + 1 - width];
        float energy = std::accumulate(run, run + width, 0.0f), most = energy;
        for (int slid = 1; slid < width; ++slid) {
            energy += run[slid + width - 1] - run[slid - 1];
            most = std::max(most, energy);
        }
        const auto dimensions = static_cast<float>(std::max(1.0, width / d_resolution));
        best = std::max(best, surprise(most / total_energy, dimensions, n_cells));
    }
    return best;
}

//! An empty carrier, such as DC, would spread the strongest path over all delays and hide others.
void delay_profile::fill_holes()
{
    const gr_complex half_turn =
        std::polar(0.5f, static_cast<float>(2 * GR_M_PI * d_lead / d_fft_len));
    for (std::size_t at : d_holes)
        d_matched[at] = d_matched[at - 1] * d_tapered_weights[at - 1] * std::conj(half_turn) +
                        d_matched[at + 1] * d_tapered_weights[at + 1] * half_turn;
}

int delay_profile::best_start()
{
    // The channel keeps its shape here: only interference is turned down.
    d_scratch = d_group_powers;
    const float limit = 6 * median_of(d_scratch);
    for (std::size_t group = 0; group < d_group_powers.size(); ++group)
        d_group_weights[group] = std::min(1.0f, limit / d_group_powers[group]);
    fill_holes();
    transform(d_tapered_weights);

    // What stands out from both the noise and the side lobes is a path.
    const int period = d_fft_len / d_carrier_step;
    const int stride = std::max(2, period / 128); // Neighbours are much alike.
    d_scratch.clear();
    for (int delay = 0; delay < period; delay += stride)
        d_scratch.push_back(std::norm(d_inverse.get_outbuf()[delay]));
    const float noise = median_of(d_scratch) / static_cast<float>(period);
    const float peak = *std::max_element(d_profile.begin(), d_profile.end());
    const float floor = std::clamp(10 * noise, 0.002f * peak, 0.25f * peak);

    // A tap beside a stronger one may be no more than the flank of its lobe.
    const auto flank =
        static_cast<float>(std::min(1.0, 1.2 * std::exp(-1.4 / (d_resolution * d_resolution))));
    const auto excess = [&](int at) {
        const float beside =
            std::max(d_profile[std::max(at - 1, 0)], d_profile[std::min(at + 1, 2 * d_reach)]);
        return d_profile[at] < flank * beside ? 0 : std::max(0.0f, d_profile[at] - floor);
    };

    // Give up the weaker end until the rest fits in the prefix.
    int first = 0, last = 2 * d_reach;
    float lost_early = 0, lost_late = 0;
    while (first < last && (last - first > d_cp_len || excess(first) == 0 || excess(last) == 0)) {
        const bool early = last - first > d_cp_len
                               ? lost_early + excess(first) < lost_late + excess(last)
                               : excess(first) == 0;
        if (early)
            lost_early += excess(first++);
        else
            lost_late += excess(last--);
    }
    // Echoes too weak to see come late, so they get most of the room that is left.
    const int room = d_cp_len - (last - first);
    return first - d_reach - std::min(room / 2, static_cast<int>((room + 2 * d_resolution) / 3));
}

} // namespace gr::sparsechan
