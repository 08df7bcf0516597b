// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/fft/fft.h>
#include <gnuradio/sparsechan/frame_format.h>

namespace gr::sparsechan {

/*!
 * \brief Tells an offset from a delay, which look alike to a chirp or a Zadoff-Chu sequence.
 *
 * The frame's other symbols are no chirps. Their prefixes give the timing and the fraction of the
 * offset; their pilots and the edges of their band give its whole carriers.
 */
class chirp_resolver
{
public:
    struct place {
        int start; //!< Of the first prefix, in samples after the supposed one.
        double cfo;
    };

    //! Whether the sync words are chirps, and the prefixes long enough to be of use.
    static bool suits(const frame_format& format);

    //! For frames of at least \p n_symbols, sync words included.
    chirp_resolver(const frame_format& format, int n_symbols, double max_cfo);

    //! The true start is sought up to this far from the supposed one.
    int reach() const { return d_fft_len / 2; }
    //! How many samples resolve() reads.
    int span() const { return d_prefixes.back().start + d_prefixes.back().length + 2 * d_fft_len; }

    //! \p samples begin reach() before the supposed start.
    place resolve(const gr_complex* samples, double cfo);

private:
    struct prefix {
        int start, length;
    };
    struct cell {
        int symbol;
        gr_complex value; //!< Zero for data.
    };

    int window_start(int symbol) const;
    place align_prefixes(const gr_complex* samples);
    void demodulate(const gr_complex* samples, double cfo);
    void limit_interference();
    int best_shift(int lowest, int highest);
    //! A symbol's cells three times over, so that any cyclic shift is one run. Index 0 is DC.
    gr_complex* row(int symbol)
    {
        return d_spectra.data() + (3 * std::ptrdiff_t{ symbol } + 1) * d_fft_len;
    }

    int d_fft_len;
    double d_max_cfo;
    std::vector<prefix> d_prefixes;
    //! For each bin, the cells that are sent on it. The known ones have unit energy together.
    std::vector<std::vector<cell>> d_columns;
    fft::fft_complex_fwd d_fft;

    std::vector<std::complex<double>> d_sums;
    std::vector<gr_complex> d_spectra, d_turns, d_matches;
    std::vector<float> d_powers, d_scores;
};

} // namespace gr::sparsechan
