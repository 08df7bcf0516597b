// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>
#include <volk/volk_alloc.hh>

#include <cstdint>
#include <vector>

namespace gr::sparsechan {

/*!
 * \brief A polyphase low-pass filter whose output has any other rate.
 *
 * Its taps are those of GNU Radio's filters, but output m is at input
 * m * ratio() however long the stream. `pfb_arb_resampler` keeps its rate in a float, which at
 * 20 Msamples/s can move a frame's position by a sample every second.
 */
class resampler
{
public:
    //! Frequencies are in Hz. The response falls over \p transition, with \p cutoff in its middle.
    resampler(double input_rate, double output_rate, double cutoff, double transition, double gain);

    double ratio() const { return static_cast<double>(d_step / d_n_phases); }

    //! The next input begins a stream, with zeros before it.
    void restart();
    //! Appends the outputs that this input completes; after the last, all up to the stream's end.
    void
    process(const gr_complex* input, std::size_t count, bool is_last, std::vector<gr_complex>& out);

private:
    //! Output times are rounded to this many steps in an input sample, with a filter for each.
    int d_n_phases;
    //! From one output to the next, in those steps.
    long double d_step;
    //! Each filter reads this many samples up to an output's time, and as many after it.
    int d_reach;
    //! The filters, one after another.
    volk::vector<float> d_taps;

    std::vector<gr_complex> d_history;
    std::int64_t d_history_begin = 0;
    std::int64_t d_n_outputs = 0;
};

} // namespace gr::sparsechan
