// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/delay_profile.h"
#include "sync/delay_subspaces.h"
#include "sync/detection.h"
#include "sync/leveller.h"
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
    //! Sets d_words and all that follows from them. Returns their energy on each carrier.
    real_row set_words(const preamble& sync, const band& run);
    void even_out_words();
    //! Keeps the better of \p best and such a fit.
    void keep_better(score& best, float fitted_share, float dimensions) const;
    //! Sets d_matched and d_group_powers.
    void demodulate(double cfo);
    score fit_runs_of_delays();
    //! The coherence of the last word's channel with the others'; none if they share no carrier.
    std::optional<gr_complex> advance() const;
    //! What the turn from word to word adds to the offset.
    double offset_error() const;
    score fit_subspaces();
    score refine_offset(const score& rough);
    //! Turns down interference and keeps the channel's shape. Returns the energy that is left.
    float limit_groups();
    int group_size(std::size_t group) const;
    void fill_holes();
    real_row on_carriers(const std::vector<float>& of_groups, float factor) const;
    //! Sets the profile from d_matched.
    void transform(const real_row& weights, const delay_grid& delays);

    int d_fft_len;
    int d_cp_len;
    int d_lead;
    int d_carrier_step;
    int d_group_len;
    //! Evidence comes from delays up to this far from the strongest path.
    int d_reach = 0;
    //! Where words lie on different carriers, unequal gains would show as an echo.
    bool d_places_by_last_word = false;
    //! Other ports' words are mixed in, so the turn from word to word tells nothing.
    bool d_has_other_ports;
    std::vector<int> d_window_starts;
    //! With other ports: each word's share of what they all send.
    std::vector<float> d_word_shares;
    leveller d_leveller;
    //! Only for sync words on few carriers.
    std::optional<delay_subspaces> d_subspaces;
    fft_plans d_plans;
    fft::fft_complex_fwd& d_forward;
    //! The delays within reach, and all that the carriers can tell apart.
    delay_grid d_near_delays, d_all_delays;
    //! So many of the latter may hold an echo.
    int d_n_echo_delays = 0;

    //! The rows below cover this run of the FFT.
    kernels::cyclic_run d_run{};
    //! In it: the sync words' carriers and the empty ones among them, and the lone empty ones.
    std::vector<int> d_places, d_holes;
    std::vector<complex_row> d_words;
    real_row d_unit_noise_weights, d_tapered_weights;
    //! 1 where the last word and an earlier one both have a cell.
    real_row d_is_repeated;
    float d_profile_scale = 1;
    complex_row d_matched, d_last_matched;
    //! Gives each group one power.
    real_row d_whitening;
    Eigen::VectorXcf d_response;

    //! Words of digital silence, whose cells hold not even noise.
    std::size_t d_n_void_words = 0;
    std::optional<gr_complex> d_advance;
    std::vector<float> d_group_powers;
    std::vector<float> d_group_weights;
    //! The samples were divided by d_size.
    std::vector<gr_complex> d_samples;
    double d_size = 1;
    std::vector<gr_complex> d_turns;
    power_profile d_profile;
    std::vector<float> d_scratch;
};

} // namespace gr::sparsechan
