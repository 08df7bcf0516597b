// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan {

/*!
 * \brief Tells an offset from a delay, which look alike to a chirp or a Zadoff-Chu sequence.
 *
 * The prefixes give the timing and the fraction of the offset. For its whole carriers the estimator
 * weighs the rivals, by the pilots of the frame's first symbols and the edges of their band.
 */
class chirp_resolver
{
public:
    struct place {
        int start; //!< Of the first prefix, in samples after the supposed one.
        double cfo;
        //! Other offsets could not be ruled out.
        bool has_rivals;
    };

    //! Whether the sync words are chirps, and the prefixes long enough to be of use.
    static bool suits(const frame_format& format);

    //! For frames of at least \p n_symbols, sync words included.
    chirp_resolver(const frame_format& format, int n_symbols, bool has_header, double max_cfo);

    //! The true start is sought up to this far from the supposed one.
    int reach() const { return d_fft_len / 2; }
    //! How many samples resolve() reads.
    int span() const { return d_prefixes.back().start + d_prefixes.back().length + 2 * d_fft_len; }

    /*!
     * Each of \p antennas begins reach() before the supposed start of the strongest path's first
     * prefix. The prefixes are those of the \p clearest.
     */
    place resolve(const std::vector<const gr_complex*>& antennas,
                  int clearest,
                  double cfo,
                  frame_estimator& estimator);

private:
    struct prefix {
        int start, length;
    };

    //! None when the prefixes do not stand out from the noise.
    std::optional<place> align_prefixes(const gr_complex* samples);

    int d_fft_len;
    std::vector<prefix> d_prefixes;

    std::vector<std::complex<double>> d_sums;
    std::vector<gr_complex> d_windows;
    frame_view d_view;
    channel_estimate d_estimate;
};

} // namespace gr::sparsechan
