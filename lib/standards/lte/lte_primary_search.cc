// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_primary_search.h"

#include "kernels/fft_plans.h"
#include "standards/cellular/numerology.h"

#include <volk/volk.h>

namespace gr::sparsechan::lte {
namespace {

//! Correlation is by overlap-save, where an offset is a shift by whole bins.
constexpr int block_len = 8 * least_fft_len, hop = block_len - least_fft_len;
constexpr double bin_hz = least_rate / block_len;
//! The signal's carriers, and one more on each side.
constexpr int filter_reach = (n_sync_carriers / 2 + 1) * block_len / least_fft_len;
//! Three eighths of a carrier lose at most 0.5 dB.
constexpr int offset_step = 3;
//! Over 80 ms, the nearest of these clocks is within a sample, and a quarter of one, at both ends.
constexpr int n_rough_clocks = 9, n_fine_clocks = 33;
//! More than any clock moves a half frame by.
constexpr int margin = least_fft_len;
//! A peak this close to a higher one is an echo of it.
constexpr int echo_reach = 16;

//! Brings every symbol to one level, so that neither an uplink burst nor a pause outweighs others.
std::vector<gr_complex> levelled(const std::vector<gr_complex>& samples, int length)
{
    const int count = size_of(samples);
    std::vector<double> energy_before(count + 1);
    for (int at = 0; at < count; ++at)
        energy_before[at + 1] = energy_before[at] + std::norm(std::complex<double>(samples[at]));
    std::vector<gr_complex> out(length);
    for (int at = 0; at < count; ++at) {
        const double energy = energy_before[std::min(at + least_fft_len / 2, count)] -
                              energy_before[std::max(at - least_fft_len / 2, 0)];
        if (energy > 0)
            out[at] = gr_complex(std::complex<double>(samples[at]) / std::sqrt(energy));
    }
    return out;
}

} // namespace

primary_search::primary_search(const std::vector<gr_complex>& samples, fft_plans& plans)
    : d_plans(plans), d_n_blocks((size_of(samples) + hop - 1) / hop),
      d_n_halves((size_of(samples) + half_frame_len - 1) / half_frame_len),
      d_powers(d_n_halves * half_frame_len + block_len + 2 * margin), d_folded(half_frame_len)
{
    auto& fft = plans.forward(block_len);
    const std::vector<gr_complex> even = levelled(samples, d_n_blocks * hop + least_fft_len);
    for (int block = 0; block < d_n_blocks; ++block) {
        // Turning every other sample puts DC in the middle.
        for (int at = 0; at < block_len; ++at)
            fft.get_inbuf()[at] = at % 2 == 0 ? even[block * hop + at] : -even[block * hop + at];
        fft.execute();
        d_spectra.insert(d_spectra.end(), fft.get_outbuf(), fft.get_outbuf() + block_len);
    }

    auto& modulator = plans.inverse(least_fft_len);
    for (int sector = 0; sector < n_sectors; ++sector) {
        const auto cells = primary_sync(sector);
        std::fill_n(modulator.get_inbuf(), least_fft_len, 0);
        for (int at = 0; at < n_sync_carriers; ++at)
            modulator.get_inbuf()[(carrier_of(at - n_sync_carriers / 2) + least_fft_len) %
                                  least_fft_len] = cells[at];
        modulator.execute();
        std::fill(std::copy_n(modulator.get_outbuf(), least_fft_len, fft.get_inbuf()),
                  fft.get_inbuf() + block_len, 0);
        fft.execute();
        for (int bin = -filter_reach; bin < filter_reach; ++bin)
            d_filters[sector].push_back(std::conj(fft.get_outbuf()[(bin + block_len) % block_len]));
    }
}

void primary_search::correlate(int sector, double cfo_hz)
{
    constexpr int most_shift = block_len / 2 - filter_reach;
    const int first =
        most_shift + std::clamp<int>(std::lround(cfo_hz / bin_hz), -most_shift, most_shift);
    auto& fft = d_plans.inverse(block_len);
    std::fill_n(fft.get_inbuf(), block_len, 0);
    for (int block = 0; block < d_n_blocks; ++block) {
        volk_32fc_x2_multiply_32fc(fft.get_inbuf(), &d_spectra[block * block_len + first],
                                   d_filters[sector].data(), 2 * filter_reach);
        fft.execute();
        volk_32fc_magnitude_squared_32f(&d_powers[margin + block * hop], fft.get_outbuf(), hop);
    }
}

void primary_search::fold(double clock_error)
{
    std::fill(d_folded.begin(), d_folded.end(), 0);
    for (int half = 0; half < d_n_halves; ++half) {
        const int from_middle = half - d_n_halves / 2;
        const double lateness = -clock_error * from_middle * half_frame_len;
        volk_32f_x2_add_32f(d_folded.data(), d_folded.data(),
                            &d_powers[margin + half * half_frame_len + std::lround(lateness)],
                            half_frame_len);
    }
}

sync_candidate primary_search::highest(int sector, double cfo_hz, double clock_error) const
{
    std::uint32_t top = 0;
    float total = 0;
    volk_32f_index_max_32u(&top, d_folded.data(), half_frame_len);
    volk_32f_accumulator_s32f(&total, d_folded.data(), half_frame_len);
    const int middle_half = d_n_halves / 2;
    return { sector, static_cast<double>(middle_half * half_frame_len + top), cfo_hz, clock_error,
             total > 0 ? d_folded[top] * half_frame_len / total : 0 };
}

sync_candidate primary_search::best_clock(int sector, double cfo_hz, int n_clocks)
{
    correlate(sector, cfo_hz);
    // Clocks that move no half frame by a whole sample tie. The smallest error then wins.
    const int n_each_way = n_clocks / 2;
    sync_candidate best;
    for (int index = 0; index < n_clocks; ++index) {
        const int steps = index % 2 == 0 ? index / 2 : -(index + 1) / 2;
        const double clock_error = cellular::worst_clock * steps / n_each_way;
        fold(clock_error);
        if (const sync_candidate own = highest(sector, cfo_hz, clock_error); own.power > best.power)
            best = own;
    }
    return best;
}

std::vector<sync_candidate> primary_search::across_offsets(double reach_hz)
{
    const auto n_each_way = static_cast<int>(std::lround(reach_hz / (offset_step * bin_hz)));
    std::vector<sync_candidate> all;
    for (int step = -n_each_way; step <= n_each_way; ++step)
        for (int sector = 0; sector < n_sectors; ++sector)
            all.push_back(best_clock(sector, step * offset_step * bin_hz, n_rough_clocks));
    std::stable_sort(all.begin(), all.end(),
                     [](const auto& a, const auto& b) { return a.power > b.power; });
    return all;
}

sync_candidate primary_search::refined(int sector, double cfo_hz)
{
    return best_clock(sector, cfo_hz, n_fine_clocks);
}

std::vector<sync_candidate>
primary_search::others(int sector, const sync_candidate& like, int count)
{
    correlate(sector, like.cfo_hz);
    fold(like.clock_error);
    std::vector<sync_candidate> found;
    while (size_of(found) < count) {
        const auto top = static_cast<int>(
            found.emplace_back(highest(sector, like.cfo_hz, like.clock_error)).position);
        for (int at = top - echo_reach; at <= top + echo_reach; ++at)
            d_folded[(at + half_frame_len) % half_frame_len] = 0;
    }
    return found;
}

} // namespace gr::sparsechan::lte
