// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/preamble.h"

#include "em/require.h"

#include <gnuradio/fft/fft.h>

#include <algorithm>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! Sync words that end later than this add nothing to detection but cost.
constexpr std::int64_t max_length = 1 << 18;
//! Of the mean power: samples that differ by less are the same, in words of four digits too.
constexpr float same_sample = 1e-4f;
//! Of a port's energy: a likeness to another port below the first does no harm, and one below the
//! second is not worth taking out.
constexpr float most_likeness = 0.1f, least_likeness = 0.01f;
//! Of a cell's power.
constexpr float rounding = 1e-8f;
//! Products of which the ports together leave less than this share have cancelled.
constexpr double cancelled_share = 1.0 / 3;

preamble::repeat find_longest_repeat(const preamble& sync)
{
    const auto& samples = sync.samples;
    float tolerance = 0;
    for (gr_complex sample : samples)
        tolerance += same_sample * std::norm(sample) / static_cast<float>(samples.size());

    preamble::repeat longest;
    for (int lag : { sync.fft_len / 2, sync.fft_len, sync.fft_len + sync.cp_len }) {
        for (float sign : { 1.0f, -1.0f }) {
            int first = 0;
            for (int at = 0; at + lag < sync.length(); ++at) {
                // Silence repeats too, but cannot be seen to.
                const bool silent = at == first && std::norm(samples[at]) == 0;
                if (silent || std::norm(samples[at + lag] - sign * samples[at]) > tolerance)
                    first = at + 1;
                else if (at + 1 - first > longest.length)
                    longest = { lag, first, at + 1 - first };
            }
        }
    }
    return longest;
}

std::complex<double> inner_product(const symbol_sets& one, const symbol_sets& other)
{
    std::complex<double> sum;
    for (std::size_t word = 0; word < one.size(); ++word)
        for (std::size_t bin = 0; bin < one[word].size(); ++bin)
            sum += one[word][bin] * std::conj(other[word][bin]);
    return sum;
}

//! Whether one port's words look like an echo of the other's, within a prefix.
bool are_alike(const preamble& one, const preamble& other)
{
    fft::fft_complex_rev by_delay(one.fft_len);
    std::fill_n(by_delay.get_inbuf(), one.fft_len, 0);
    for (std::size_t word = 0; word < one.words.size(); ++word) {
        for (int bin = 0; bin < one.fft_len; ++bin) {
            by_delay.get_inbuf()[bin] += one.words[word][bin] * std::conj(other.words[word][bin]);
        }
    }
    by_delay.execute();
    const double energies =
        inner_product(one.words, one.words).real() * inner_product(other.words, other.words).real();
    for (int delay = -one.cp_len; delay <= one.cp_len; ++delay)
        if (std::norm(
                std::complex<double>(by_delay.get_outbuf()[(delay + one.fft_len) % one.fft_len])) >
            most_likeness * energies)
            return true;
    return false;
}

/*!
 * Whether the ports' products of cells \p step apart mostly cancel. Each is turned by the time at
 * which its word is sent, and by any shift in time that tells its port from the others.
 */
bool products_cancel(const frame_format& format, const preamble& own, int step)
{
    using complex = std::complex<double>;
    // Of one port and carrier, summed over the words, with those turns or without.
    const auto product = [&](int port, int bin, bool is_turned) {
        complex sum;
        for (std::size_t word = 0; word < own.words.size(); ++word) {
            const gr_complex* cell = &format.sync_words()[word][port * own.fft_len + bin];
            const double turns = is_turned ? 1.0 * step * own.window_starts[word] / own.fft_len : 0;
            sum += complex(cell[step] * std::conj(cell[0])) * std::polar(1.0, -2 * M_PI * turns);
        }
        return sum;
    };
    const auto match = [&](int port, bool is_turned) {
        complex sum;
        for (int bin = 0; bin + step < own.fft_len; ++bin)
            sum += product(port, bin, is_turned) * std::conj(product(own.port, bin, is_turned));
        return sum;
    };
    complex together;
    double apart = 0;
    for (int port = 0; port < format.ports(); ++port) {
        together += match(port, true);
        apart += std::abs(match(port, false));
    }
    return std::abs(together) < cancelled_share * apart;
}

symbol_sets words_of(const frame_format& format, int port)
{
    symbol_sets words;
    for (int index = 0;
         index < format.n_sync_words() && format.symbol_start(index + 1) <= max_length; ++index) {
        const gr_complex* cells =
            &format.sync_words()[index][static_cast<std::size_t>(port) * format.fft_len()];
        words.emplace_back(cells, cells + format.fft_len());
    }
    return words;
}

//! Takes out of \p words their projection on \p other. What rounding leaves of a cell is zero.
void remove_likeness(symbol_sets& words, const symbol_sets& other)
{
    const auto share = gr_complex(inner_product(words, other) / inner_product(other, other));
    for (std::size_t word = 0; word < words.size() && std::norm(share) > least_likeness; ++word) {
        for (std::size_t bin = 0; bin < words[word].size(); ++bin) {
            gr_complex& cell = words[word][bin];
            const gr_complex rest = cell - share * other[word][bin];
            cell = std::norm(rest) > rounding * std::norm(cell) ? rest : 0;
        }
    }
}

int n_carriers(const symbol_sets& words, int fft_len)
{
    int count = 0;
    for (int bin = 0; bin < fft_len; ++bin)
        count += std::any_of(words.begin(), words.end(),
                             [bin](const auto& word) { return std::norm(word[bin]) > 0; });
    return count;
}

} // namespace

preamble::preamble(const frame_format& format) : preamble(format, 0, words_of(format, 0)) {}

preamble::preamble(const frame_format& format, int of_port, symbol_sets cells)
    : port(of_port), n_ports(format.ports()), fft_len(format.fft_len()),
      cp_len(shortest_prefix(format)), words(std::move(cells))
{
    fft::fft_complex_rev modulator(fft_len);
    std::vector<bool> used(fft_len);
    for (int index = 0; index < static_cast<int>(words.size()); ++index) {
        for (int bin = 0; bin < fft_len; ++bin) {
            const gr_complex cell = words[index][bin];
            modulator.get_inbuf()[(bin - fft_len / 2 + fft_len) % fft_len] = cell;
            if (std::norm(cell) > 0) {
                used[bin] = true;
                ++n_cells;
            }
        }
        modulator.execute();
        const gr_complex* word = modulator.get_outbuf();
        samples.insert(samples.end(), word + fft_len - format.cp_len_at(index), word + fft_len);
        window_starts.push_back(length());
        samples.insert(samples.end(), word, word + fft_len);
    }

    for (int bin = 0; bin < fft_len; ++bin)
        if (used[bin])
            carriers.push_back(bin - fft_len / 2);
    require(carriers.size() >= 2, "sync_words",
            "frames are found by their sync words, so these must fill two carriers or more");
    for (int carrier : carriers)
        carrier_step = std::gcd(carrier_step, carrier - carriers.front());
    product_step = carrier_step;
    while (product_step < format.ports() * carrier_step &&
           products_cancel(format, *this, product_step))
        product_step += carrier_step;
    if (format.ports() == 1)
        longest_repeat = find_longest_repeat(*this);
}

std::vector<preamble> distinct_preambles(const frame_format& format)
{
    std::vector<preamble> kept;
    for (int port = 0; port < format.ports(); ++port) {
        symbol_sets words = words_of(format, port);
        for (const preamble& other : kept)
            remove_likeness(words, other.words);
        // The last port is made in any case, to say why there is nothing to look for.
        if (n_carriers(words, format.fft_len()) < 2 &&
            !(kept.empty() && port + 1 == format.ports()))
            continue;
        preamble own(format, port, std::move(words));
        if (std::none_of(kept.begin(), kept.end(),
                         [&](auto& other) { return are_alike(own, other); }))
            kept.push_back(std::move(own));
    }
    return kept;
}

} // namespace gr::sparsechan
