// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/band.h"

#include <gnuradio/fft/fft.h>
#include <gnuradio/sparsechan/frame_estimator.h>

#include <volk/volk_alloc.hh>

namespace gr::sparsechan::ofdm {

/*!
 * \brief A frame's cells at unit level, with an offset taken out of each symbol.
 *
 * Tuning undoes the leakage between carriers. It turns each symbol about its own middle, and so
 * leaves the phase from symbol to symbol for the phase track. Rows are made when first asked for.
 */
class spectra
{
public:
    explicit spectra(int fft_len);

    //! Gives `ok`, or why the samples cannot be used.
    frame_status load(const frame_view& frame, const band& carriers, bool uses_dc);
    //! The factor, a power of two, by which the input has been multiplied.
    float scale() const { return d_scale; }

    void tune(double cfo);
    double tuning() const { return d_tuning; }

    //! Complex rows over the band.
    const float* cells(int symbol)
    {
        if (!d_is_tuned[symbol])
            make_cells(symbol);
        return d_cells[symbol];
    }
    //! The spectrum of the tuned symbol times the time from its middle; good until the next call.
    const float* leakage(int symbol);

    //! Writes a complex row of \p width untuned bins from \p first on, wrapping at the ends.
    void read_untuned(int symbol, int first, int width, float* out);

private:
    void remove_dc_spur(int n_symbols, bool uses_dc);
    void make_cells(int symbol);
    //! Leaves the tuned samples in the forward FFT's input.
    void tune_samples(int symbol);
    void read_bins(const gr_complex* bins, int first, int count, gr_complex factor, float* out);
    const gr_complex* input(int symbol) const
    {
        return d_input + static_cast<std::size_t>(symbol) * d_fft_len;
    }

    int d_fft_len;
    fft::fft_complex_fwd d_forward;
    fft::fft_complex_rev d_inverse;
    const gr_complex* d_input = nullptr;
    bool d_time_domain = false;
    band d_band;
    float d_scale = 1;
    double d_tuning = 0;
    bool d_has_rotation = false;
    volk::vector<gr_complex> d_rotation;
    volk::vector<float> d_time_from_middle;
    std::vector<gr_complex> d_wrapped, d_without_spur;
    std::vector<char> d_is_tuned;
    kernels::rows d_cells, d_leakage, d_tone;
};

} // namespace gr::sparsechan::ofdm
