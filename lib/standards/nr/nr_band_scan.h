// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/nr/nr_signals.h"

namespace gr::sparsechan::nr {

//! Where a primary synchronisation signal may be.
struct sync_candidate {
    int sector = 0;
    //! Of its FFT window, by the strongest path.
    double position = 0;
    //! Of the block's middle in the stream, to within half a carrier.
    double frequency_hz = 0;
    //! The power of the correlation. Noise gives 1 on average.
    float power = 0;
};

/*!
 * \brief Looks for primary signals at every time and frequency of the first antenna.
 *
 * A correlation at each half carrier of a wide band would take seconds. The products of
 * neighbouring carriers do not depend on the timing, so one FFT matches them at all frequencies,
 * and only what stands out there is correlated. That costs a few dB, which the frequencies in
 * \p watched_hz are spared. The candidates come in order of time.
 */
std::vector<sync_candidate> scan_band(const stream_span& stream,
                                      const cellular::numerology& symbols,
                                      const std::vector<double>& watched_hz,
                                      fft_plans& plans);

} // namespace gr::sparsechan::nr
