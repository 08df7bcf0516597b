// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/delay_subspaces.h"
#include "sync/detection.h"
#include "sync/matched_words.h"
#include "sync/window_placement.h"

namespace gr::sparsechan {

/*!
 * \brief Reads supposed sync words as a channel: are they there, and where do its paths lie?
 *
 * Sync words that are there put their energy in a prefix's worth of delays. Anything else spreads
 * it evenly, whatever its level and spectrum, once every few carriers have been given one power.
 */
class preamble_fit
{
public:
    struct score {
        //! Noise gets more than x with a probability below exp(-x).
        float evidence = 0;
        //! Of the energy in the sync words' cells.
        float share = 0;
        double cfo = 0;
        //! The share with the noise that the fit took in, and the dimensions that it used.
        float fitted_share = 0, dimensions = 0;
    };

    preamble_fit(const frame_format& format, const preamble& sync);

    //! measure() takes samples from this long before the strongest path's preamble.
    int lead() const { return d_lead; }

    //! Looks for sync words near offset \p cfo in a preamble's length of samples, less \p dc.
    score measure(const gr_complex* samples, gr_complex dc, double cfo);

    //! The score of a fit that takes \p fitted_share with so many \p dimensions.
    score score_of(float fitted_share, float dimensions) const;

    //! Sets `power` and `words_agree` from the words just measured, and returns their paths, by
    //! their delay from the strongest.
    const power_profile& describe(antenna_reading& reading);

private:
    //! Sets the weights of the carriers, and d_holes.
    void set_weights(const preamble& sync);
    //! Keeps the better of \p best and such a fit.
    void keep_better(score& best, float fitted_share, float dimensions) const;
    score fit_runs_of_delays(const real_row& whitening);
    //! What the turn from word to word adds to the offset.
    double offset_error() const;
    score fit_subspaces();
    score refine_offset(const score& rough);
    complex_row with_holes_filled(complex_row matched) const;
    void set_profile(const complex_row& response, const delay_grid& delays);

    int d_fft_len;
    int d_lead;
    //! Evidence comes from delays up to this far from the strongest path.
    int d_reach = 0;
    //! Where words lie on different carriers, unequal gains would show as an echo.
    bool d_places_by_last_word = false;
    //! Other ports' words are mixed in, so the turn from word to word tells nothing.
    bool d_has_other_ports;
    std::vector<int> d_window_starts;
    fft_plans d_plans;
    matched_words d_words;
    //! Only for sync words on few carriers.
    std::optional<delay_subspaces> d_subspaces;
    //! The delays within reach, and all that the carriers can tell apart.
    delay_grid d_near_delays, d_all_delays;
    //! So many of the latter may hold an echo.
    int d_n_echo_delays = 0;

    //! The lone empty carriers among the words'.
    std::vector<int> d_holes;
    real_row d_unit_noise_weights, d_tapered_weights;
    //! A comb of carriers shows each delay several times, and the profile holds it once.
    float d_profile_scale;

    //! Of the last word's channel with the others', if that was measured.
    std::optional<gr_complex> d_coherence;
    Eigen::VectorXcf d_response;
    power_profile d_profile;
    std::vector<float> d_scratch;
};

} // namespace gr::sparsechan
