// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/antenna_array.h>
#include <gnuradio/sparsechan/api.h>

#include <optional>
#include <utility>
#include <vector>

namespace gr::sparsechan {

//! The prior on the channel. All but `adaptive` put the taps of a frame on the sample grid.
enum class prior {
    none,     //!< Maximum likelihood.
    ridge,    //!< Gaussian, with one variance for all taps.
    laplace,  //!< The paper's prior; its estimates have exact zeros.
    adaptive, //!< A learned variance for each tap; in a frame, paths at any delay.
};

//! How the prior's scale is found when `options::tau` is not given.
enum class tau_rule {
    ml,              //!< Once, from the maximum-likelihood fit: equation (43).
    empirical_bayes, //!< Anew in each iteration: equation (42).
};

//! Choices of method. The defaults need no tuning; what is left unset is found from the data.
struct SPARSECHAN_API options {
    sparsechan::prior prior = sparsechan::prior::adaptive;
    //! Scale of the `ridge` and `laplace` priors, in units of the noise's standard deviation.
    std::optional<double> tau;
    sparsechan::tau_rule tau_rule = sparsechan::tau_rule::ml;
    //! Noise variance, per frequency-domain cell of a frame or per row of a linear model.
    std::optional<double> noise_var;
    //! Largest offset of a valid frame, in carrier spacings. Unset: all that the guard band allows.
    std::optional<double> max_cfo;
    //! Earliest and latest delay, in samples. Unset: from the prefix and the pilot spacing.
    std::optional<std::pair<double, double>> delay_range;
    //! Follow sample-clock offset, phase noise and Doppler within a frame.
    bool track = true;
    //! Most EM iterations. Unset: a number that suits the model.
    std::optional<int> max_iterations;
    //! EM stops when a step is smaller than this. Unset: a size that suits the model.
    std::optional<double> tolerance;
    //! Frames estimated at once. The results and their order do not depend on it.
    int threads = 1;
    //! The receiver's antennas. A block has one input for each.
    antenna_array antennas;
    //! The radios' own response: antennas x ports x fft_len, DC in the middle, and 0 where it is
    //! not known. Empty: none.
    std::vector<gr_complex> calibration;

    //! Throws std::invalid_argument, with the name of the first wrong field and the reason.
    void check() const;
};

} // namespace gr::sparsechan
