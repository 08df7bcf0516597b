// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/fft/fft.h>

namespace gr::sparsechan {

/*!
 * \brief Splits a band into equal parts that lie side by side, each at its own rate, with no delay.
 *
 * It filters blocks by overlap-save, so all parts share one forward FFT. A part is flat up to 3.5
 * carriers from its edge, and as far beyond it nothing is left.
 */
class channelizer
{
public:
    //! A part has \p fft_len carriers, a multiple of 16.
    channelizer(int n_parts, int fft_len);

    //! A block brings so many samples, and also reads margin() before and after them.
    int block_len() const { return d_n_parts * part_len(); }
    int margin() const { return d_n_parts * d_fft_len / 2; }
    int part_len() const { return (symbols_per_block - 1) * d_fft_len; }

    void take(const gr_complex* block, gr_complex dc = 0);
    //! part_len() samples, valid until the next call. The lowest in frequency is the first.
    const gr_complex* part(int index);

private:
    //! In FFT lengths, with the margins. The filter's tails are at -80 dB where those end.
    static constexpr int symbols_per_block = 4;

    int d_n_parts, d_fft_len;
    fft::fft_complex_fwd d_forward;
    fft::fft_complex_rev d_inverse;
    //! Across a part's edge, from within.
    std::vector<float> d_slope;
};

} // namespace gr::sparsechan
