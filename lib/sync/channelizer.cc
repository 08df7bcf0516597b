// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/channelizer.h"

#include <gnuradio/math.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! Between two parts: the fewest carriers that Wi-Fi leaves empty there.
constexpr int transition_carriers = 7;

} // namespace

channelizer::channelizer(int n_parts, int fft_len)
    : d_n_parts(n_parts), d_fft_len(fft_len), d_forward(symbols_per_block * n_parts * fft_len),
      d_inverse(symbols_per_block * fft_len)
{
    constexpr int n_bins = symbols_per_block * transition_carriers;
    for (int bin = 0; bin < n_bins; ++bin)
        d_slope.push_back(static_cast<float>(1 + std::cos(GR_M_PI * bin / n_bins)) / 2);
}

void channelizer::take(const gr_complex* block, gr_complex dc)
{
    const int size = d_forward.inbuf_length();
    std::transform(block - margin(), block - margin() + size, d_forward.get_inbuf(),
                   [dc, scale = 1 / static_cast<float>(size)](gr_complex sample) {
                       return (sample - dc) * scale;
                   });
    d_forward.execute();
}

// A part's centre turns a whole number of times in a block, so no phase has to be put right.
const gr_complex* channelizer::part(int index)
{
    const int size = d_inverse.inbuf_length(), half = size / 2, all = d_forward.inbuf_length();
    const int centre = all / 2 + index * size + half;
    const gr_complex* spectrum = d_forward.get_outbuf();
    gr_complex* bins = d_inverse.get_inbuf();
    std::copy_n(spectrum + centre % all, half, bins);
    std::copy_n(spectrum + (centre - half) % all, half, bins + half);
    // The two edges fold onto each other, as they would behind any decimating filter.
    const int first = half - static_cast<int>(d_slope.size()) / 2;
    for (int bin = first; bin < size - first; ++bin) {
        const float share = d_slope[bin - first];
        bins[bin] = share * spectrum[(centre + bin) % all] +
                    (1 - share) * spectrum[(centre + bin - size) % all];
    }
    d_inverse.execute();
    return d_inverse.get_outbuf() + d_fft_len / 2;
}

} // namespace gr::sparsechan
