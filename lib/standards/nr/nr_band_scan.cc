// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_band_scan.h"

#include "em/significance.h"
#include "kernels/fft_plans.h"
#include "kernels/sample_sums.h"

#include <volk/volk.h>
#include <volk/volk_alloc.hh>

namespace gr::sparsechan::nr {
namespace {

//! With the prefix, some window then holds nine tenths of any symbol.
constexpr int windows_per_symbol = 4;
//! In steps of 1 / n_bins of a window: how far from the nearest one a symbol can begin.
constexpr int delay_reach = n_bins / 5;
//! In nats. So many of the products' matches are correlated that both take about as long.
constexpr float least_match = em::one_in::thousand;
//! The noise is taken to be even over so many carriers' matches.
constexpr int level_step = 16;
//! Noise passes a few times in a search of 20 ms and 40 MHz, and the secondary signal refutes it.
constexpr float least_power = 17;
//! At one frequency, this lets some dozens pass.
constexpr float least_watched_power = 9.5f;
//! Eight beams of three cells, four times over, each with its images 43 carriers off.
constexpr std::size_t most_candidates = 512;
constexpr int n_products = n_sync_carriers - 1;

//! These windows are not stretched, so they take the nearest length, even or odd.
int window_len(const cellular::numerology& symbols)
{
    return static_cast<int>(std::lround(symbols.samples_per_symbol()));
}

class window_scanner
{
public:
    window_scanner(const cellular::numerology& symbols,
                   const std::vector<double>& watched_hz,
                   fft_plans& plans);

    void scan(const gr_complex* window, double position);

    std::vector<sync_candidate> found;

private:
    //! Fills `d_cells` from the lowest frequency up, half a carrier higher if \p is_between.
    void transform(const gr_complex* window, bool is_between);
    void match_products();
    //! \p first is the cell of the signal's lowest carrier.
    void correlate(int sector, int first, float least);

    const int d_size;
    const double d_bin_hz;
    const int d_n_places;
    const std::vector<double>& d_watched_hz;
    fft::fft_complex_fwd &d_window_fft, &d_products_fft;
    fft::fft_complex_rev &d_matches_fft, &d_delays_fft;
    std::array<volk::vector<gr_complex>, 2> d_shifts;
    std::array<volk::vector<gr_complex>, n_sectors> d_filters;
    volk::vector<gr_complex> d_cells;
    volk::vector<float> d_powers, d_levels;
    //! Of the window at hand: where it begins, and the frequency of a block on its first cell.
    double d_position = 0, d_first_hz = 0;
};

window_scanner::window_scanner(const cellular::numerology& symbols,
                               const std::vector<double>& watched_hz,
                               fft_plans& plans)
    : d_size(window_len(symbols)), d_bin_hz(symbols.samp_rate() / d_size),
      d_n_places(d_size - n_products), d_watched_hz(watched_hz),
      d_window_fft(plans.forward(d_size)),
      d_products_fft(plans.forward(fft_plans::fast_size(d_size))),
      d_matches_fft(plans.inverse(fft_plans::fast_size(d_size))),
      d_delays_fft(plans.inverse(n_bins)), d_cells(d_size + level_step),
      d_powers(d_size + level_step), d_levels(d_size / level_step + n_sync_carriers)
{
    for (const int between : { 0, 1 }) {
        d_shifts[between].resize(d_size);
        kernels::fill_turns(0.5 - 0.5 * between / d_size, d_size, d_shifts[between].data());
    }
    const int length = d_products_fft.inbuf_length();
    for (int sector = 0; sector < n_sectors; ++sector) {
        const sync_signs& signs = primary_sync(sector);
        std::fill_n(d_products_fft.get_inbuf(), length, 0);
        for (int at = 0; at < n_products; ++at)
            d_products_fft.get_inbuf()[at] = signs[at] * signs[at + 1] / static_cast<float>(length);
        d_products_fft.execute();
        d_filters[sector].assign(d_products_fft.get_outbuf(), d_products_fft.get_outbuf() + length);
    }
}

void window_scanner::transform(const gr_complex* window, bool is_between)
{
    volk_32fc_x2_multiply_32fc(d_window_fft.get_inbuf(), window, d_shifts[is_between].data(),
                               d_size);
    d_window_fft.execute();
    // Each run of carriers is brought to one level, so that a spur spoils only its own.
    std::copy_n(d_window_fft.get_outbuf(), d_size, d_cells.begin());
    const int n_runs = (d_size + level_step - 1) / level_step;
    std::fill(d_cells.begin() + d_size, d_cells.end(), 0);
    kernels::chunk_energies(d_cells.data(), level_step, n_runs, d_levels.data());
    for (int run = 0; run < n_runs; ++run) {
        const float scale = std::isnormal(d_levels[run]) ? 1 / std::sqrt(d_levels[run]) : 0;
        for (int at = 0; at < level_step; ++at)
            d_cells[run * level_step + at] *= scale;
    }
    d_first_hz = (0.5 * is_between - 0.5 * d_size - first_sync_carrier) * d_bin_hz;
}

void window_scanner::match_products()
{
    const int length = d_products_fft.inbuf_length(), n_chunks = (d_size - 1) / level_step;
    gr_complex* products = d_products_fft.get_inbuf();
    volk_32fc_x2_multiply_conjugate_32fc(products, &d_cells[1], d_cells.data(), d_size - 1);
    std::fill(products + d_size - 1, products + length, 0);
    d_products_fft.execute();

    constexpr int chunks_per_match = n_sync_carriers / level_step + 1;
    std::fill(d_levels.begin(), d_levels.end(), 0);
    kernels::chunk_energies(products, level_step, n_chunks, d_levels.data());
    for (int chunk = 0; chunk < n_chunks; ++chunk)
        for (int later = 1; later < chunks_per_match; ++later)
            d_levels[chunk] += d_levels[chunk + later];

    for (int sector = 0; sector < n_sectors; ++sector) {
        volk_32fc_x2_multiply_conjugate_32fc(d_matches_fft.get_inbuf(), d_products_fft.get_outbuf(),
                                             d_filters[sector].data(), length);
        d_matches_fft.execute();
        volk_32fc_magnitude_squared_32f(d_powers.data(), d_matches_fft.get_outbuf(), d_n_places);
        for (int from = 0; from < d_n_places; from += level_step) {
            const float least = least_match * d_levels[from / level_step];
            int n_above = 0;
            for (int at = 0; at < level_step; ++at)
                n_above += d_powers[from + at] > least;
            for (int first = from; n_above > 0 && first < std::min(from + level_step, d_n_places);
                 ++first)
                if (d_powers[first] > least)
                    correlate(sector, first, least_power);
        }
    }
}

void window_scanner::correlate(int sector, int first, float least)
{
    gr_complex* matched = d_delays_fft.get_inbuf();
    volk_32fc_32f_multiply_32fc(matched, &d_cells[first], primary_sync(sector).data(),
                                n_sync_carriers);
    std::fill(matched + n_sync_carriers, matched + n_bins, 0);
    d_delays_fft.execute();
    const auto power_at = [&](int delay) {
        return std::norm(d_delays_fft.get_outbuf()[delay & (n_bins - 1)]);
    };
    float highest = 0;
    int delay = 0;
    for (int own = -delay_reach; own <= delay_reach; ++own) {
        if (const float power = power_at(own); power > highest) {
            highest = power;
            delay = own;
        }
    }
    const float energy = kernels::sum_powers(matched, n_sync_carriers, 1).energy;
    if (highest > least * energy && std::isnormal(energy))
        found.push_back({ sector, d_position + static_cast<double>(delay) * d_size / n_bins,
                          d_first_hz + first * d_bin_hz, highest / energy });
}

void window_scanner::scan(const gr_complex* window, double position)
{
    d_position = position;
    for (const bool is_between : { false, true }) {
        transform(window, is_between);
        match_products();
        for (const double frequency : d_watched_hz)
            if (const long first = std::lround((frequency - d_first_hz) / d_bin_hz);
                first >= 0 && first < d_n_places)
                for (int sector = 0; sector < n_sectors; ++sector)
                    correlate(sector, static_cast<int>(first), least_watched_power);
    }
}

} // namespace

std::vector<sync_candidate> scan_band(const stream_span& stream,
                                      const cellular::numerology& symbols,
                                      const std::vector<double>& watched_hz,
                                      fft_plans& plans)
{
    window_scanner scanner(symbols, watched_hz, plans);
    const auto hop = static_cast<int>(symbols.fft_len() * symbol_time / windows_per_symbol);
    for (std::int64_t at = stream.begin; at + window_len(symbols) <= stream.end; at += hop)
        scanner.scan(stream.at(0, at), static_cast<double>(at));

    std::stable_sort(scanner.found.begin(), scanner.found.end(),
                     [](const auto& a, const auto& b) { return a.power > b.power; });
    std::vector<sync_candidate> kept;
    for (const sync_candidate& own : scanner.found) {
        const auto is_same = [&](const sync_candidate& other) {
            return other.sector == own.sector &&
                   std::abs(other.frequency_hz - own.frequency_hz) < 2 * symbols.spacing() &&
                   std::abs(other.position - own.position) < 1.5 * symbols.fft_len();
        };
        if (std::none_of(kept.begin(), kept.end(), is_same))
            kept.push_back(own);
        if (kept.size() == most_candidates)
            break;
    }
    std::stable_sort(kept.begin(), kept.end(),
                     [](const auto& a, const auto& b) { return a.position < b.position; });
    return kept;
}

} // namespace gr::sparsechan::nr
