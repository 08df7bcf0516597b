// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/standard.h"

namespace gr::sparsechan::cellular {

//! How far a cheap radio's crystal is off, at most.
constexpr double worst_clock = 100e-6;
//! In Hz. Where the centre frequency is not known, offsets are allowed for as in this band.
constexpr double highest_usual_band = 2.7e9;
//! In FFT lengths: the normal prefix, of all symbols but the first of each half millisecond.
constexpr double normal_prefix = 144.0 / 2048;

//! Where a stream lies in the receiver's input, and on the air.
struct stream_tuning {
    //! In Hz.
    double samp_rate = 0, input_rate = 0, freq_offset = 0;
    //! Of the input's middle.
    std::optional<double> center_freq = std::nullopt;

    //! Of the stream's middle.
    std::optional<double> radio_freq() const;
    //! In Hz: how far from its nominal place a cheap radio may show a signal.
    double worst_offset() const { return worst_clock * radio_freq().value_or(highest_usual_band); }
    //! The stream's frequencies, in Hz, that are in the middle \p share of the input's band.
    std::pair<double, double> held(double share) const;
};

/*!
 * \brief Symbols of one carrier spacing, in a stream of any rate.
 *
 * Where a symbol is no whole number of samples, the nearest even FFT is taken, as if the sender's
 * clock were off by so much. Then only the windows in use are resampled, and not the whole stream.
 */
class numerology
{
public:
    numerology(double samp_rate, double spacing);

    //! In Hz.
    double samp_rate() const { return d_samp_rate; }
    double spacing() const { return d_spacing; }
    int fft_len() const { return d_fft_len; }
    //! The stream's samples in an FFT length.
    double samples_per_symbol() const { return d_samp_rate / d_spacing; }

    //! \p prefix is in FFT lengths.
    symbol_shape shape(double prefix, int n_bins) const;
    //! \p clock_error is positive when the sender's clock is the faster.
    signal_place place(double start, double cfo_hz, double clock_error) const;
    double cfo_hz(const signal_place& place) const { return place.cfo * d_samp_rate; }
    double clock_error(const signal_place& place) const;

    //! Completes the reading of cells cut at \p place. Its offset then counts from \p nominal_hz.
    void finish(signal_place place, double nominal_hz, int n_bins, frame_reading& reading) const;

private:
    double d_samp_rate, d_spacing;
    int d_fft_len;
};

//! The gain that a residual offset has given the middle of a window, which begins \p time FFT
//! lengths after the first.
gr_complex turn_at(const channel_estimate& estimate, double time);

} // namespace gr::sparsechan::cellular
