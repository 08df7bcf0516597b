// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_estimator.h>

#include <cmath>
#include <tuple>

namespace gr::sparsechan::test {

//! All that the estimator gives for a frame.
struct outcome : channel_estimate {
    outcome(frame_estimator& estimator, const frame_format& format, const frame_view& frame)
        : cells(static_cast<std::size_t>(std::max(0, frame.n_symbols - format.n_sync_words())) *
                    format.fft_len(),
                NAN),
          precisions(cells.size(), NAN)
    {
        estimator.compute(frame, *this, { cells.data(), precisions.data() });
    }

    auto fields() const
    {
        return std::tie(status, n_symbols, response, delays, gains, delay_std, delay_spread,
                        diffuse_power, cfo, cfo_std, sfo_ppm, noise_var, snr_db, iterations,
                        converged, cells, precisions);
    }

    std::vector<gr_complex> cells;
    std::vector<float> precisions;
};

} // namespace gr::sparsechan::test
