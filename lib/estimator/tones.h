// SPDX-License-Identifier: GPL-3.0-or-later
// Steady tones, of which a receiver's DC spur is one. A tone leaks from any FFT window into every
// carrier, so weighing carriers cannot undo it: it is fitted to the samples and subtracted.
#pragma once

#include "kernels/rows.h"

namespace gr::sparsechan {

//! Runs of samples of one length, such as the FFT windows of a frame, or one block of a stream.
struct sample_windows {
    list<complex_row> rows;
    //! Of each row's middle, in row lengths.
    list<double> times;
    int length = 0;
};

struct tone {
    //! In cycles a row length.
    double frequency = 0;
    //! At time zero.
    std::complex<double> amplitude;
};

//! The tone at \p frequency that leaves the least.
tone tone_at(const sample_windows& windows, double frequency);

//! The same at the best frequency within half a cycle of \p guess.
tone tone_near(const sample_windows& windows, double guess);

sample_windows without(sample_windows windows, const tone& found);

} // namespace gr::sparsechan
