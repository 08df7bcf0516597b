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

preamble::repeat find_longest_repeat(const preamble& sync)
{
    const auto& samples = sync.samples;
    float tolerance = 0;
    for (gr_complex sample : samples)
        tolerance += 1e-4f * std::norm(sample) / static_cast<float>(samples.size());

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

//! Ports whose words correlate by more than this share of their energy show each other's channel.
constexpr float most_likeness = 0.1f;

bool are_alike(const preamble& one, const preamble& other)
{
    const auto product = [](const preamble& first, const preamble& second) {
        std::complex<double> sum;
        for (const int start : first.window_starts)
            for (int at = start; at < start + first.fft_len; ++at)
                sum += first.samples[at] * std::conj(second.samples[at]);
        return std::abs(sum);
    };
    return std::norm(product(one, other)) >
           most_likeness * product(one, one) * product(other, other);
}

int n_carriers(const frame_format& format, int port)
{
    int count = 0;
    for (int bin = port * format.fft_len(); bin < (port + 1) * format.fft_len(); ++bin)
        count += std::any_of(format.sync_words().begin(), format.sync_words().end(),
                             [bin](const auto& word) { return std::norm(word[bin]) > 0; });
    return count;
}

} // namespace

preamble::preamble(const frame_format& format, int of_port)
    : port(of_port), fft_len(format.fft_len()), cp_len(shortest_prefix(format))
{
    fft::fft_complex_rev modulator(fft_len);
    std::vector<bool> used(fft_len);
    for (int index = 0;
         index < format.n_sync_words() && format.symbol_start(index + 1) <= max_length; ++index) {
        const gr_complex* cells =
            &format.sync_words()[index][static_cast<std::size_t>(port) * fft_len];
        words.emplace_back(cells, cells + fft_len);
        for (int bin = 0; bin < fft_len; ++bin) {
            const gr_complex cell = cells[bin];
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
    if (format.ports() == 1)
        longest_repeat = find_longest_repeat(*this);
}

std::vector<preamble> distinct_preambles(const frame_format& format)
{
    std::vector<preamble> kept;
    for (int port = 0; port < format.ports(); ++port) {
        // The last port is made in any case, to say why there is nothing to look for.
        if (n_carriers(format, port) < 2 && !(kept.empty() && port + 1 == format.ports()))
            continue;
        preamble own(format, port);
        if (std::none_of(kept.begin(), kept.end(),
                         [&](auto& other) { return are_alike(own, other); }))
            kept.push_back(std::move(own));
    }
    return kept;
}

} // namespace gr::sparsechan
