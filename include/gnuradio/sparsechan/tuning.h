// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

#include <memory>
#include <optional>

namespace gr::sparsechan {

//! Where the signal lies in a receiver's input. By default it is the whole input.
struct tuning {
    //! The signal's centre in the input, in Hz.
    double freq_offset = 0;
    //! The format's own sample rate in Hz: fft_len times the carrier spacing. Unset: the input's.
    std::optional<double> bandwidth;
    //! The input has no imaginary part, and `freq_offset` is its carrier.
    bool real_valued = false;
};

class tuner;

//! The receivers' tuner, for samples that are already cut into bursts. Use one for each thread.
class SPARSECHAN_API burst_tuner
{
public:
    //! Throws std::invalid_argument unless an input at \p samp_rate can hold the signal.
    burst_tuner(const frame_format& format, double samp_rate, const tuning& wanted);
    ~burst_tuner();

    //! The burst at the format's rate, with no delay. Zeros are taken to lie on either side of it.
    std::vector<gr_complex> tune(const gr_complex* samples, std::size_t count);

private:
    std::unique_ptr<tuner> d_tuner;
};

} // namespace gr::sparsechan
