// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

#include <cmath>

namespace gr::sparsechan {

//! How the symbols of a frame slide against the receiver's sample clock.
struct clock_drift {
    //! Samples of lateness for each sample of the frame.
    double rate = 0;
    //! What the carrier offset turns the signal by in one FFT length.
    gr_complex turn = 1;

    //! Of what was sent \p time samples into the frame.
    std::int64_t lateness(std::int64_t time) const
    {
        return std::llround(rate * static_cast<double>(time));
    }
};

/*!
 * \brief Finds the drift from where the prefixes lie, early and late in a frame.
 *
 * The products of samples one FFT length apart, folded on the symbol period, show the prefix as
 * the channel smears it. The drift is the slope that best aligns these pictures, whatever they are.
 */
class drift_meter
{
public:
    //! The fastest drift that is followed.
    static constexpr double max_rate = 500e-6;

    //! The format outlives the meter.
    explicit drift_meter(const frame_format& format);

    //! \p scale brings the samples near one. Gives no drift unless it surely is a sample or more.
    clock_drift measure(const gr_complex* frame, int n_symbols, float scale);

private:
    struct segment {
        double time;
        //! Twice over, so that any cyclic shift is one run.
        std::vector<gr_complex> bins;
    };

    void fold(const gr_complex* frame, int first, int end, float scale, segment& folded);
    //! Sets d_sum to the segments' sum at this \p rate, and returns its energy.
    float align(double rate);

    const frame_format& d_format;
    int d_bin_len;
    int d_n_bins;
    std::vector<segment> d_segments;
    std::vector<gr_complex> d_products, d_sum;
    std::vector<float> d_powers;
};

} // namespace gr::sparsechan
