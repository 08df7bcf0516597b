// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/preamble.h"

#include <gnuradio/fft/fft.h>

namespace gr::sparsechan {

/*!
 * \brief Reads supposed sync words as a channel: are they there, and where do its paths lie?
 *
 * Sync words that are there put their energy in a prefix's worth of delays. Anything else spreads
 * it evenly, whatever its level and spectrum, once every few carriers have been given one power.
 */
class delay_profile
{
public:
    delay_profile(const frame_format& format, const preamble& sync);

    //! measure() takes samples from this long before the strongest path's preamble.
    int lead() const { return d_lead; }

    /*!
     * \brief Returns the evidence for sync words at offset \p cfo in a preamble's length of
     * samples.
     *
     * Noise gets more than x with a probability below exp(-x).
     */
    float measure(const gr_complex* samples, double cfo);

    //! Where the frame just measured should be taken to start, for the least interference between
    //! its symbols: in samples after the start of the strongest path's preamble.
    int best_start();

private:
    void demodulate(double cfo);
    void fill_holes();
    //! Sets d_profile from d_matched, with a weight for each carrier and one for each group.
    void transform(const std::vector<float>& carrier_weights);
    float evidence(float total_energy) const;

    int d_fft_len;
    int d_cp_len;
    int d_lead;
    int d_carrier_step;
    int d_group_len;
    //! Delays this close cannot be told apart, in samples.
    double d_resolution;
    //! The profile covers delays up to this far from the strongest path.
    int d_reach;
    std::vector<int> d_window_starts;
    fft::fft_complex_fwd d_forward;
    fft::fft_complex_rev d_inverse;

    //! FFT indices of the sync words' carriers and of the empty ones among them.
    std::vector<int> d_band;
    //! Places in the band of the lone empty carriers.
    std::vector<std::size_t> d_holes;
    //! These have a value for each carrier of the band; d_words has a row for each word.
    std::vector<gr_complex> d_words;
    std::vector<float> d_unit_noise_weights;
    std::vector<float> d_tapered_weights;
    std::vector<gr_complex> d_matched;
    std::vector<float> d_energies;

    std::vector<float> d_group_powers;
    std::vector<float> d_group_weights;
    std::vector<gr_complex> d_samples;
    std::vector<gr_complex> d_turns;
    std::vector<float> d_profile;
    std::vector<float> d_scratch;
};

} // namespace gr::sparsechan
