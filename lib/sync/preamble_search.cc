// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/preamble_search.h"

#include "channel/delay_profile.h"
#include "kernels/sample_sums.h"

#include <volk/volk.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! With fewer sync cells, their products are too noisy to choose among the offsets.
constexpr int min_cells_to_shortlist = 64;
//! But to try more offsets than this in every block would be too slow.
constexpr int max_offsets_to_try = 64;
//! A chirp fits many offsets almost equally well.
constexpr std::size_t max_shortlist = 32;
//! The matched filter's output has unit power on noise.
constexpr float least_rival = 10;
//! Of the best match's power: a weaker one is no rival of it.
constexpr float rival_match_share = 0.4f;
//! Of the best offset's score: what another needs for the shortlist, with many cells and with few.
constexpr float listed_share = 0.6f, listed_share_of_few = 0.3f;
//! Beyond the log of the number of offsets. Noise gets past this in about one block of five.
constexpr float listing_margin = 1.5f;

//! Against the middle of a block, a part of it is let have this much power.
constexpr float burst_ratio = 1.5f;
//! A block is judged for bursts in about so many parts.
constexpr double burst_chunks = 16;
//! The spectrum is whitened in runs of about so many carriers.
constexpr double whitened_carriers = 4;
//! Keeps the weight of an empty run finite.
constexpr float least_energy = 1e-20f;
//! In preambles: a block this long has its bins close enough to lose under 1.5 dB between them.
constexpr double least_block = 1.6;

int block_len_for(int preamble_len)
{
    return fft_plans::fast_size(std::max(least_block * preamble_len, 4.0 * kernels::chunk_step));
}

//! The longest chunk of at most about \p wanted values of which \p total is a multiple.
int chunk_len_for(double wanted, int total)
{
    int length = kernels::chunk_step;
    while (2 * length <= wanted && total % (2 * length) == 0)
        length *= 2;
    return length;
}

void scale(gr_complex* values, int count, float factor)
{
    std::for_each(values, values + count, [factor](gr_complex& value) { value *= factor; });
}

void set_norm(gr_complex* values, int count, double norm)
{
    double energy = 0;
    std::for_each(values, values + count,
                  [&](std::complex<double> value) { energy += std::norm(value); });
    scale(values, count, static_cast<float>(norm / std::sqrt(energy)));
}

} // namespace

preamble_search::preamble_search(const preamble& sync, double max_cfo)
    : d_block_len(block_len_for(sync.length())),
      d_n_starts(std::min(d_block_len - sync.length(), sync.length())),
      d_preamble_len(sync.length()),
      d_bins_per_carrier(static_cast<double>(d_block_len) / sync.fft_len),
      d_max_shift(static_cast<int>(
          std::min(std::ceil(max_cfo * d_bins_per_carrier), d_block_len / 2.0 - 1))),
      d_product_lag(static_cast<int>(std::lround(sync.product_step * d_bins_per_carrier))),
      d_has_few_cells(sync.n_cells * sync.n_ports < min_cells_to_shortlist),
      d_tries_every_shift(d_has_few_cells && n_offsets() <= max_offsets_to_try),
      d_forward(d_block_len), d_inverse(d_block_len),
      d_spectrum(2 * static_cast<std::size_t>(d_block_len)), d_powers(d_block_len),
      d_peaks(n_offsets() + 2)
{
    gr_complex* in = d_forward.get_inbuf();
    const gr_complex* out = d_forward.get_outbuf();
    std::fill_n(in, d_block_len, gr_complex{});
    kernels::centre(sync.samples.data(), sync.length(), in);
    d_forward.execute();
    d_preamble_spectrum.assign(out, out + d_block_len);
    set_norm(d_preamble_spectrum.data(), d_block_len, 1);

    for (int bin = 0; bin < d_block_len; ++bin)
        in[bin] = out[(bin + d_product_lag) % d_block_len] * std::conj(out[bin]);
    // A click has the same product everywhere, and would otherwise score at every shift.
    kernels::centre(in, d_block_len, in);
    set_norm(in, d_block_len, 1.0 / d_block_len);
    d_forward.execute();
    d_preamble_products.assign(out, out + d_block_len);
}

const std::vector<preamble_search::match>& preamble_search::find()
{
    limit_bursts();
    d_forward.execute();
    whiten_spectrum();
    shortlist_shifts();

    std::fill(d_peaks.begin(), d_peaks.end(), peak{});
    for (auto& [power, shift] : d_shortlist) {
        for (int step : { -1, 1 })
            while (std::abs(shift + step) <= d_max_shift &&
                   peak_at(shift + step).power > peak_at(shift).power)
                shift += step;
        power = peak_at(shift).power;
    }
    std::sort(d_shortlist.begin(), d_shortlist.end(), std::greater<>());
    d_shortlist.erase(std::unique(d_shortlist.begin(), d_shortlist.end()), d_shortlist.end());

    // Rivals of a peak that stands out from the noise are told apart by the next stage.
    d_matches.clear();
    for (const auto& [power, shift] : d_shortlist)
        if (d_matches.empty() ||
            power > std::max(rival_match_share * d_shortlist.front().first, least_rival))
            d_matches.push_back(match_near(shift));
    return d_matches;
}

//! Takes the offset from the top of a parabola through three amplitudes.
preamble_search::match preamble_search::match_near(int shift)
{
    const auto amplitude = [&](int step) { return std::sqrt(peak_at(shift + step).power); };
    const double fraction = parabola_peak(amplitude(-1), amplitude(0), amplitude(1)).first;
    return { peak_at(shift).start, (shift + fraction) / d_bins_per_carrier };
}

//! Turns down what is much louder than the middle of the block, which every preamble covers:
//! a click, or the end of a stronger frame.
void preamble_search::limit_bursts()
{
    const int chunk_len = chunk_len_for(d_block_len / burst_chunks, d_block_len);
    const int n_chunks = d_block_len / chunk_len;
    kernels::chunk_energies(block(), chunk_len, n_chunks, d_powers.data());
    const int first = (d_n_starts - 1) / chunk_len, end = d_preamble_len / chunk_len + 1;
    const float limit = burst_ratio * std::accumulate(&d_powers[first], &d_powers[end], 0.0f) /
                        static_cast<float>(end - first);
    for (int chunk = 0; chunk < n_chunks; ++chunk)
        if (d_powers[chunk] > limit)
            scale(block() + chunk * chunk_len, chunk_len, std::sqrt(limit / d_powers[chunk]));
}

//! Gives every few carriers unit power, so that a tone weighs no more than the bins that it hides.
void preamble_search::whiten_spectrum()
{
    const int chunk_len = chunk_len_for(
        std::max(whitened_carriers * d_bins_per_carrier, 2.0 * d_product_lag), d_block_len);
    const int n_chunks = d_block_len / chunk_len;
    gr_complex* spectrum = d_forward.get_outbuf();
    kernels::chunk_energies(spectrum, chunk_len, n_chunks, d_powers.data());
    for (int chunk = 0; chunk < n_chunks; ++chunk)
        scale(spectrum + chunk * chunk_len, chunk_len,
              std::sqrt(static_cast<float>(chunk_len) / (d_powers[chunk] + least_energy)));
    std::copy_n(spectrum, d_block_len, std::copy_n(spectrum, d_block_len, d_spectrum.data()));
}

void preamble_search::shortlist_shifts()
{
    d_shortlist.clear();
    if (d_tries_every_shift) {
        for (int shift = -d_max_shift; shift <= d_max_shift; ++shift)
            d_shortlist.emplace_back(0, shift);
        return;
    }

    volk_32fc_x2_multiply_conjugate_32fc(d_forward.get_inbuf(), &d_spectrum[d_product_lag],
                                         d_spectrum.data(), d_block_len);
    d_forward.execute();
    volk_32fc_x2_multiply_conjugate_32fc(d_inverse.get_inbuf(), d_forward.get_outbuf(),
                                         d_preamble_products.data(), d_block_len);
    d_inverse.execute();
    const auto score = [scores = d_inverse.get_outbuf(), this](int shift) {
        return std::norm(scores[shift < 0 ? shift + d_block_len : shift]);
    };

    float top = 0;
    for (int shift = -d_max_shift; shift <= d_max_shift; ++shift)
        top = std::max(top, score(shift));
    // A few cells score no higher than noise.
    const float beyond_noise = std::log(static_cast<float>(n_offsets())) + listing_margin;
    const float least =
        d_has_few_cells ? listed_share_of_few * top : std::max(beyond_noise, listed_share * top);
    for (int shift = -d_max_shift; shift <= d_max_shift; ++shift)
        if (score(shift) > least)
            d_shortlist.emplace_back(score(shift), shift);
    if (d_shortlist.size() > max_shortlist) {
        std::sort(d_shortlist.begin(), d_shortlist.end(), std::greater<>());
        d_shortlist.resize(max_shortlist);
    }
}

const preamble_search::peak& preamble_search::peak_at(int shift)
{
    peak& found = d_peaks[shift + d_max_shift + 1];
    if (found.power >= 0)
        return found;
    volk_32fc_x2_multiply_conjugate_32fc(d_inverse.get_inbuf(),
                                         &d_spectrum[(shift + d_block_len) % d_block_len],
                                         d_preamble_spectrum.data(), d_block_len);
    d_inverse.execute();
    volk_32fc_magnitude_squared_32f(d_powers.data(), d_inverse.get_outbuf(), d_n_starts);
    std::uint32_t start = 0;
    volk_32f_index_max_32u(&start, d_powers.data(), d_n_starts);
    found = { d_powers[start], static_cast<int>(start) };
    return found;
}

} // namespace gr::sparsechan
