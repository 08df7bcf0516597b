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

} // namespace

preamble::preamble(const frame_format& format)
    : fft_len(format.fft_len()), cp_len(shortest_prefix(format))
{
    fft::fft_complex_rev modulator(fft_len);
    std::vector<bool> used(fft_len);
    for (int index = 0;
         index < format.n_sync_words() && format.symbol_start(index + 1) <= max_length; ++index) {
        for (int bin = 0; bin < fft_len; ++bin) {
            const gr_complex cell = format.sync_words()[index][bin];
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
    longest_repeat = find_longest_repeat(*this);
}

} // namespace gr::sparsechan
