// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/clock_drift.h"
#include "sync/sample_buffer.h"
#include "sync/window_repair.h"

namespace gr::sparsechan {

/*!
 * \brief Cuts a frame's FFT windows out of the stream, and mends them.
 *
 * The windows follow a drifting clock, and are then turned back to where they would have been, as
 * if the prefix had been long enough. So the estimator sees an even drift, and no steps in it.
 */
class window_cutter
{
public:
    //! The format outlives the cutter.
    explicit window_cutter(const frame_format& format);

    clock_drift
    measure_drift(const antenna_streams& streams, const detection& place, int n_symbols);
    //! Where the first \p n_symbols of the frame end in the stream.
    std::int64_t end_of(const detection& place, const clock_drift& drift, int n_symbols) const;

    //! Sets \p windows to a row for each antenna and each of the frame's first \p n_symbols.
    void cut(const antenna_streams& streams,
             const detection& place,
             const clock_drift& drift,
             int n_symbols,
             std::vector<gr_complex>& windows);

private:
    //! The frame's samples from \p start up to \p end, less its DC offset and tone.
    const gr_complex* cleaned(const sample_buffer& stream,
                              const antenna_reading& reading,
                              std::int64_t start,
                              std::int64_t end);
    void turn_back(gr_complex* window, std::int64_t lateness, gr_complex turn) const;

    const frame_format& d_format;
    drift_meter d_drift;
    window_repair d_repair;
    std::vector<gr_complex> d_cleaned;
    std::vector<const gr_complex*> d_sources;
};

} // namespace gr::sparsechan
