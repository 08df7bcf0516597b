// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/stream_span.h"

#include <gnuradio/sparsechan/channel_estimate.h>

#include <memory>

namespace gr::sparsechan {

class fft_plans;

//! A signal's symbols in samples of the stream, by the sender's clock.
struct symbol_shape {
    int fft_len = 0;
    //! The shortest prefix, or the silence after a symbol.
    int guard_len = 0;
    //! The carriers that are kept, about DC: the `fft_len` of the frame's format.
    int n_bins = 0;
    //! The guard is silence, and the echoes in it are added to the symbol's beginning.
    bool zero_padded = false;
    //! Samples that stand out too far from the rest of their window are taken for clicks, and
    //! become zeros.
    bool blanks_clicks = false;
    //! In carriers. While the clock's error moves the outer ones by less, the windows are only
    //! moved, and not stretched. This much leaks -55 dB between carriers.
    double harmless_shift = 1.7e-3;
    //! On the cells of an FFT that is not scaled.
    float gain = 1;
};

//! Turns samples into cells, with the carrier offset and the clock's error taken out. Use one for
//! each thread.
class symbol_cutter
{
public:
    symbol_cutter();
    ~symbol_cutter();

    /*!
     * \brief Sets \p cells to antennas x windows x n_bins values, DC in the middle.
     *
     * \p windows holds the time of each FFT window's first sample, from the frame's start. Phases
     * are as at the first of them. Samples outside \p stream count as zeros.
     */
    void cut(const stream_span& stream,
             const signal_place& place,
             const symbol_shape& shape,
             const std::vector<double>& windows,
             std::vector<gr_complex>& cells);

    //! How many windows have had clicks so far.
    std::uint64_t n_blanked() const;
    //! For any other FFT on this thread.
    fft_plans& plans();

private:
    class impl;
    std::unique_ptr<impl> d_impl;
};

//! Puts what was taken out of the cells back into the offsets of their \p estimate.
void add_clocks(const signal_place& place, const symbol_shape& shape, channel_estimate& estimate);

} // namespace gr::sparsechan
