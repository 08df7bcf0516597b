// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/delay_profile.h"
#include "sync/leveller.h"

namespace gr::sparsechan {

/*!
 * \brief Supposed sync words, demodulated and multiplied by the conjugates of those that were sent.
 *
 * Its rows cover the band from the words' lowest carrier to their highest. Neighbouring carriers
 * form groups, whose powers show interference and the colour of the noise.
 */
class matched_words
{
public:
    matched_words(const frame_format& format, const preamble& sync, fft_plans& plans);

    //! Takes a preamble's length of samples, less \p dc. Returns false if they are all one value.
    bool take(const gr_complex* samples, gr_complex dc);
    //! Sets all that follows from those samples, at this offset.
    void demodulate(double cfo);

    const band& carriers() const { return d_band; }
    //! In a row: the words' carriers, and the empty ones among them but for those in wide gaps.
    const std::vector<int>& places() const { return d_places; }
    //! Of those places, in all words but any of digital silence, which hold not even noise.
    int n_cells() const { return (size_of(d_words) - d_n_void_words) * size_of(d_places); }
    //! On each carrier: of all the words as they were sent, and of the last alone.
    const real_row& sent_energies() const { return d_energies; }
    const real_row& last_energies() const { return d_last_energies; }
    //! What the samples were divided by.
    double size() const { return d_size; }

    //! received * conj(sent), summed over the words, and of the last alone.
    const complex_row& sum() const { return d_sum; }
    const complex_row& last() const { return d_last; }
    //! The coherence of the last word's channel with the others', under these \p weights; none if
    //! they share no carrier.
    std::optional<gr_complex> coherence(const real_row& weights) const;

    //! Weights that give each group unit power, times \p factor.
    real_row whitening(float factor);
    struct weighing {
        real_row weights;
        //! What they leave of the words, before any factor.
        float energy;
    };
    //! Weights that turn interference down and keep the channel's shape, times \p factor.
    weighing without_interference(float factor);
    //! After that: the energy of white noise that is as likely as noise with each group's level.
    float energy_as_noise() const;

private:
    void even_out_words();
    int group_size(std::size_t group) const;
    //! From d_group_weights.
    real_row on_carriers(float factor) const;

    const int d_group_len;
    const std::vector<int> d_window_starts;
    //! Only with other ports: each word's share of what they all send.
    std::vector<float> d_word_shares;
    const leveller d_leveller;
    fft::fft_complex_fwd& d_forward;
    band d_band;
    std::vector<int> d_places;
    std::vector<complex_row> d_words;
    real_row d_energies, d_last_energies;
    //! 1 where the last word and an earlier one both have a cell.
    real_row d_is_repeated;

    std::vector<gr_complex> d_samples, d_turns;
    double d_size = 1;
    int d_n_void_words = 0;
    complex_row d_sum, d_last;
    std::vector<float> d_group_powers, d_group_weights, d_scratch;
};

} // namespace gr::sparsechan
