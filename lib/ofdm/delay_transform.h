// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/band.h"

#include <gnuradio/fft/fft.h>

#include <cmath>
#include <map>

namespace gr::sparsechan::ofdm {

/*!
 * \brief Goes between rows over a band and taps on a grid of delays finer than its resolution.
 *
 * Tap b lies at delay b * step(), and its response at index i is exp(-2j pi i b / size()).
 */
class delay_transform
{
public:
    //! FFTs are planned once for each size.
    void set_band(const band& carriers)
    {
        d_band = carriers;
        for (d_size = 16; d_size < 2 * carriers.count;)
            d_size *= 2;
        d_plans = &d_all_plans.try_emplace(d_size, d_size).first->second;
        std::fill_n(d_plans->inverse.get_inbuf(), d_size, 0);
    }

    int size() const { return d_size; }
    double step() const { return static_cast<double>(d_band.fft_len) / d_size; }
    //! Where tap \p tap, which may be negative, is kept.
    int place(int tap) const { return tap & (d_size - 1); }

    //! The first and the last tap of a window.
    std::pair<int, int> taps_in(delay_window window) const
    {
        const auto first = static_cast<int>(std::floor(window.earliest / step() + 0.5));
        const auto last = static_cast<int>(std::floor(window.latest / step() + 0.5));
        return { first, std::min(last, first + d_size - 1) };
    }

    //! Correlates a complex row with every tap's response. Good until the next call.
    const gr_complex* correlate(const float* row)
    {
        kernels::row_math().join(row, d_band.count, d_band.width(), d_plans->inverse.get_inbuf());
        d_plans->inverse.execute();
        return d_plans->inverse.get_outbuf();
    }

    //! Writes the powers of \p count taps of a correlation, from \p first on; returns the largest.
    float powers(const gr_complex* correlation, int first, int count, float* out) const
    {
        const auto& math = kernels::row_math();
        const int before_wrap = std::min(count, d_size - place(first));
        return std::max(math.powers(correlation + place(first), before_wrap, out),
                        math.powers(correlation, count - before_wrap, out + before_wrap));
    }

    //! All taps, set to zero, to be filled in before `respond`.
    gr_complex* cleared_taps()
    {
        std::fill_n(d_plans->forward.get_inbuf(), d_size, 0);
        return d_plans->forward.get_inbuf();
    }

    //! Writes the taps' response as a complex row.
    void respond(float* row)
    {
        d_plans->forward.execute();
        kernels::row_math().split(d_plans->forward.get_outbuf(), 1, d_band.count, d_band.width(),
                                  row);
    }

private:
    struct plans {
        explicit plans(int size) : forward(size), inverse(size) {}
        fft::fft_complex_fwd forward;
        fft::fft_complex_rev inverse;
    };

    std::map<int, plans> d_all_plans;
    plans* d_plans = nullptr;
    band d_band;
    int d_size = 0;
};

} // namespace gr::sparsechan::ofdm
