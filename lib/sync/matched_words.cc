// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/matched_words.h"

#include "kernels/stacks.h"
#include "sync/tone_removal.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! Fewer carriers would tell their power too poorly.
constexpr int least_group_len = 4;
//! A group of carriers with more than this times the median power holds interference.
constexpr float interference_ratio = 6;
//! Keeps the weight of an empty group finite.
constexpr float least_group_energy = 1e-20f;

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

matched_words::matched_words(const frame_format& format, const preamble& sync, fft_plans& plans)
    : d_group_len(((least_group_len - 1) / sync.carrier_step + 1) * sync.carrier_step),
      d_window_starts(sync.window_starts), d_leveller(sync),
      d_forward(plans.forward(sync.fft_len)), d_band{ sync.fft_len,
                                                      format.bin(sync.carriers.front()),
                                                      sync.carriers.back() - sync.carriers.front() +
                                                          1 },
      d_places{ 0 }, d_energies(d_band.count, 0), d_is_repeated(d_band.count, 0),
      d_samples(sync.length()), d_turns(sync.fft_len)
{
    if (format.ports() > 1)
        d_word_shares = word_shares(format, sync.words.size());
    for (const int carrier : sync.carriers) {
        const int place = carrier - sync.carriers.front();
        // A wide gap between sync carriers may hold another signal.
        if (place - d_places.back() > d_group_len)
            d_places.push_back(place);
        while (d_places.back() < place)
            d_places.push_back(d_places.back() + 1);
    }
    d_group_powers.resize((d_places.size() + d_group_len - 1) / d_group_len);
    d_group_weights.resize(d_group_powers.size());

    for (const std::vector<gr_complex>& word : sync.words) {
        d_words.push_back(
            row_math().read(word.data(), { d_band.fft_len, d_band.first, d_band.count }, 1));
        d_last_energies = row_math().powers(d_words.back());
        for (const int place : d_places)
            d_is_repeated[place] = d_last_energies[place] > 0 && d_energies[place] > 0;
        row_math().add(d_last_energies, d_energies);
    }
}

bool matched_words::take(const gr_complex* samples, gr_complex dc)
{
    const auto levels = d_leveller.level(samples, size_of(d_samples), d_samples.data());
    if (!levels)
        return false;
    d_size = levels->size;
    // The words' own mean is part of them. One that outweighs them is not their own.
    const std::complex<double> own_mean = levels->mean - dc;
    if (std::norm(own_mean) < levels->variance)
        for (gr_complex& sample : d_samples)
            sample += gr_complex(own_mean / d_size);
    remove_tone(d_samples.data(), size_of(d_samples));
    if (!d_word_shares.empty())
        even_out_words();
    return true;
}

//! Ports' channels could make any word silent. Silence before the frame must not pass for that.
void matched_words::even_out_words()
{
    const int fft_len = d_band.fft_len;
    d_scratch.clear();
    d_n_void_words = 0;
    for (const int start : d_window_starts) {
        const gr_complex* word = &d_samples[start];
        const bool is_void = std::equal(word + 1, word + fft_len, word);
        d_n_void_words += is_void;
        d_scratch.push_back(is_void ? 0 : kernels::sum_powers(word, fft_len, 1).energy);
    }
    const float total = std::accumulate(d_scratch.begin(), d_scratch.end(), 0.0f);
    for (std::size_t word = 0; word < d_scratch.size(); ++word) {
        const float scale = std::sqrt(total * d_word_shares[word] / d_scratch[word]);
        std::for_each_n(&d_samples[d_window_starts[word]], fft_len,
                        [&](gr_complex& sample) { sample *= std::isfinite(scale) ? scale : 0; });
    }
}

void matched_words::demodulate(double cfo)
{
    const int fft_len = d_band.fft_len;
    const kernels::cyclic_run bins = { fft_len, d_band.first - fft_len / 2, d_band.count };
    kernels::fill_turns(-cfo / fft_len, fft_len, d_turns.data());
    d_sum = complex_row::zeros(d_band.count);
    real_row energies(d_band.count, 0);
    for (std::size_t word = 0; word < d_words.size(); ++word) {
        const int start = d_window_starts[word];
        volk_32fc_x2_multiply_32fc(d_forward.get_inbuf(), &d_samples[start], d_turns.data(),
                                   fft_len);
        d_forward.execute();
        const gr_complex phase(std::polar(1.0, -two_pi * cfo * start / fft_len));
        const complex_row cells = row_math().read(d_forward.get_outbuf(), bins, phase);
        d_last = row_math().conj_times(d_words[word], cells);
        d_sum = row_math().plus(d_sum, d_last, 1);
        row_math().add(row_math().powers(cells), energies);
    }
    const int* place = d_places.data();
    for (std::size_t group = 0; group < d_group_powers.size(); ++group) {
        float energy = least_group_energy;
        for (const int* end = place + group_size(group); place != end; ++place)
            energy += energies[*place];
        d_group_powers[group] = energy / static_cast<float>(group_size(group));
    }
}

std::optional<gr_complex> matched_words::coherence(const real_row& weights) const
{
    const real_row shared = product(weights, d_is_repeated);
    const complex_row last = row_math().weighted(d_last, shared);
    const complex_row others = row_math().weighted(row_math().plus(d_sum, d_last, -1), shared);
    const gr_complex sum = row_math().inner(others, last);
    const float size = std::sqrt(row_math().inner(last, last).real()) *
                       std::sqrt(row_math().inner(others, others).real());
    if (sum == gr_complex{} || size == 0)
        return std::nullopt;
    return sum / size;
}

int matched_words::group_size(std::size_t group) const
{
    return std::min(d_group_len, static_cast<int>(d_places.size() - group * d_group_len));
}

real_row matched_words::on_carriers(float factor) const
{
    real_row row(d_band.count, 0);
    const int* place = d_places.data();
    for (std::size_t group = 0; group < d_group_weights.size(); ++group)
        for (const int* end = place + group_size(group); place != end; ++place)
            row[*place] = factor * d_group_weights[group];
    return row;
}

real_row matched_words::whitening(float factor)
{
    for (std::size_t group = 0; group < d_group_powers.size(); ++group)
        d_group_weights[group] = 1 / std::sqrt(d_group_powers[group]);
    return on_carriers(factor);
}

matched_words::weighing matched_words::without_interference(float factor)
{
    d_scratch = d_group_powers;
    const float limit = interference_ratio * kernels::median(d_scratch.data(), size_of(d_scratch));
    float energy = 0;
    for (std::size_t group = 0; group < d_group_powers.size(); ++group) {
        const float weight = d_group_weights[group] = std::min(1.0f, limit / d_group_powers[group]);
        energy += weight * weight * d_group_powers[group] * static_cast<float>(group_size(group));
    }
    return { on_carriers(factor), energy };
}

float matched_words::energy_as_noise() const
{
    // Its power is the geometric mean of those levels.
    float log_level = 0;
    for (std::size_t group = 0; group < d_group_powers.size(); ++group)
        log_level += static_cast<float>(group_size(group)) *
                     std::log(std::norm(d_group_weights[group]) * d_group_powers[group]);
    const auto n_carriers = static_cast<float>(d_places.size());
    return n_carriers * std::exp(log_level / n_carriers);
}

} // namespace gr::sparsechan
