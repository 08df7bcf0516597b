// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/used_bins.h"

#include <set>

namespace gr::sparsechan {

std::vector<int> bins_in_use(const frame_format& format)
{
    std::set<int> bins;
    for (const auto* sets : { &format.occupied_carriers(), &format.pilot_carriers() })
        for (const auto& carriers : *sets)
            for (int carrier : carriers)
                bins.insert(format.bin(carrier));
    for (const auto& word : format.sync_words())
        for (int cell = 0; cell < static_cast<int>(word.size()); ++cell)
            if (word[cell] != 0.0f)
                bins.insert(cell % format.fft_len());
    return { bins.begin(), bins.end() };
}

} // namespace gr::sparsechan
