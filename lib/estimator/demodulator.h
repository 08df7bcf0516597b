// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimator/clock_transform.h"
#include "kernels/stacks.h"

#include <gnuradio/sparsechan/frame_estimator.h>

#include <optional>

namespace gr::sparsechan {

//! The offsets that are taken out within each symbol, to undo the leakage between carriers.
struct tuning {
    double cfo = 0; //!< At the band's middle, in carrier spacings.
    double sfo = 0;
    //! Whether to undo the overlap that \p sfo leaves between carriers, which takes long.
    bool separates = false;
    //! Unless it is zero, the leakage is undone only between cells this near, which takes no FFT.
    int reach = 0;

    bool operator==(const tuning& other) const
    {
        return cfo == other.cfo && sfo == other.sfo && separates == other.separates &&
               reach == other.reach;
    }
};

struct antenna_input {
    //! Among those of the view.
    int index = 0;
    //! Brings its values to about unit level.
    float scale = 1;
};

/*!
 * \brief A frame's cells at any tuning. It remembers those of the last one.
 *
 * Tuning turns each symbol about its own middle, and so leaves the phase from symbol to symbol for
 * the clocks' fit. Its rows are stacks, with a part for each antenna.
 */
class demodulator
{
public:
    //! The view and the list must outlive it.
    demodulator(const frame_view& view,
                const list<antenna_input>& antennas,
                const band& carriers,
                fft_plans& plans);

    int n_antennas() const { return size_of(d_antennas); }

    //! A row over the band, good until another tuning is asked for.
    const complex_row& cells(int symbol, const tuning& tuned) const
    {
        if (!(tuned == d_tuning))
            tune(tuned);
        if (d_cells[symbol].empty())
            d_cells[symbol] =
                stacked(n_antennas(), [&](int antenna) { return make_cells(antenna, symbol); });
        return d_cells[symbol];
    }
    //! The cells of the tuned symbol times the time from its middle, in FFT lengths.
    complex_row leakage(int symbol, const tuning& tuned) const;
    //! Any bins from \p first on, wrapping at the ends, with \p cfo taken out.
    complex_row bins(int symbol, int first, int count, double cfo = 0) const;
    //! One antenna's samples, whose plain FFT is its cells.
    complex_row samples(int antenna, int symbol) const;
    //! The samples that would give one antenna's cells at this offset.
    complex_row modulate(const complex_row& cells, double cfo) const;

private:
    void tune(const tuning& tuned) const;
    //! The cells \p shift carriers up, from \p first on.
    complex_row shifted_cells(int antenna, int symbol, int shift, int first, int count) const;
    complex_row make_cells(int antenna, int symbol) const;
    //! Leaves the samples, less the offset and with DC in the middle, in the forward FFT's input.
    void tune_samples(int antenna, int symbol) const;
    complex_row transform_samples() const;
    const gr_complex* input(int antenna, int symbol) const
    {
        return d_view.symbol_at(d_antennas[antenna].index, symbol, d_band.fft_len);
    }
    kernels::cyclic_run whole_symbol() const { return { d_band.fft_len, 0, d_band.fft_len }; }

    const frame_view& d_view;
    const list<antenna_input>& d_antennas;
    band d_band;
    fft_plans* d_plans;
    fft::fft_complex_fwd* d_forward;
    fft::fft_complex_rev* d_inverse;

    mutable tuning d_tuning;
    mutable list<complex_row> d_cells;
    mutable list<gr_complex> d_rotation;
    mutable list<float> d_near_taps;
    mutable std::optional<clock_transform> d_clock;
};

} // namespace gr::sparsechan
