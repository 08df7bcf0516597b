// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/resampler.h"

#include <gnuradio/sparsechan/frame_format.h>
#include <gnuradio/sparsechan/tuning.h>

namespace gr::sparsechan {

//! From the lower edge of a signal's lowest carrier to the upper edge of its highest, in cycles
//! per sample of its own rate.
struct occupied_band {
    double lowest, highest;

    static occupied_band of(const frame_format& format);
    double middle() const { return (lowest + highest) / 2; }
    double width() const { return highest - lowest; }
};

/*!
 * \brief Brings a signal to the middle of the band, and to its format's own rate.
 *
 * The filter is flat over the signal's band and half its guard band, and has no delay: output 0 is
 * at input 0. The output does not depend on how the input is cut into pieces. With nothing to
 * shift or resample, the input is handed on uncopied.
 */
class tuner
{
public:
    //! Valid until the next call.
    struct samples {
        const gr_complex* first;
        std::size_t count;
    };

    //! Throws std::invalid_argument when a value is wrong at any rate.
    static void check(const tuning& wanted);
    //! Throws std::invalid_argument unless an input at \p samp_rate can hold the signal. The rate
    //! may be 0, for unknown, when there is nothing to do.
    tuner(const tuning& wanted, double samp_rate, occupied_band band);

    //! Input samples for each output sample.
    double ratio() const { return d_resampler ? d_resampler->ratio() : 1; }

    //! The next input begins a stream.
    void restart();
    //! The output that this input completes.
    samples process(const gr_complex* input, std::size_t count);
    //! Ends the stream, and gives the rest of the output.
    samples finish();

private:
    void process_block(bool is_last);

    //! In cycles per sample: to centre the band on the filter, and to put it back afterwards.
    double d_input_shift = 0, d_output_shift = 0;
    std::optional<resampler> d_resampler;

    std::int64_t d_n_inputs = 0, d_n_outputs = 0;
    std::vector<gr_complex> d_block, d_output;
};

} // namespace gr::sparsechan
