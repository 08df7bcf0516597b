// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/preamble.h"

#include <gnuradio/fft/fft.h>

namespace gr::sparsechan {

/*!
 * \brief Finds the time and offset at which a block of samples is most like the preamble.
 *
 * A matched filter for every offset would be slow. Products of neighbouring bins cancel the
 * unknown time and most of the channel, so one correlation of those shortlists the offsets.
 */
class preamble_search
{
public:
    struct match {
        int start;  //!< Of the strongest path's preamble, in the block.
        double cfo; //!< In carrier spacings.
    };

    preamble_search(const preamble& sync, double max_cfo);

    int block_len() const { return d_block_len; }
    //! A search covers the preambles that start in so many of the block's first samples.
    int n_starts() const { return d_n_starts; }
    int n_offsets() const { return 2 * d_max_shift + 1; }

    //! Where to put the samples, as kernels::centre() leaves them. find() overwrites them.
    gr_complex* block() { return d_forward.get_inbuf(); }
    //! Usually one match at most. A chirp has several, as an offset looks like a delay to it.
    const std::vector<match>& find();

private:
    struct peak {
        float power = -1; //!< Negative until it is computed.
        int start = 0;
    };

    void limit_bursts();
    void whiten_spectrum();
    void shortlist_shifts();
    //! The matched filter's best output, for a signal that is \p shift bins too high.
    const peak& peak_at(int shift);
    match match_near(int shift);

    int d_block_len;
    int d_n_starts;
    int d_preamble_len;
    double d_bins_per_carrier;
    int d_max_shift;
    int d_product_lag;
    bool d_has_few_cells;
    bool d_tries_every_shift;
    fft::fft_complex_fwd d_forward;
    fft::fft_complex_rev d_inverse;

    //! The preamble's spectrum and the transform of its products. Noise scores one against each.
    volk::vector<gr_complex> d_preamble_spectrum;
    volk::vector<gr_complex> d_preamble_products;

    //! Twice over, so that any cyclic shift of it is one run.
    volk::vector<gr_complex> d_spectrum;
    volk::vector<float> d_powers;
    std::vector<std::pair<float, int>> d_shortlist;
    std::vector<peak> d_peaks;
    std::vector<match> d_matches;
};

} // namespace gr::sparsechan
