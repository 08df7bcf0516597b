// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <utility>
#include <vector>

namespace gr::sparsechan {

//! The power at each delay, as a mean of `n_looks` values to which a wrong guess would give 1 each.
struct sounding_profile {
    std::vector<float> powers;
    //! In samples.
    double first_delay = 0, step = 1, resolution = 1;
    //! How many delays are told apart.
    double n_cells = 1;
    int n_looks = 0;
    //! What a power of 1 stands for, on average.
    double unit = 0;

    //! In nats: how unlikely it is that chance gave some delays as much power as these have.
    double evidence() const;
    //! The sum of the squared powers. It is highest when the clocks are right.
    double sharpness() const;
    //! The most that any run of so many samples holds above the noise, as a share of all the power.
    double share_within(double n_samples) const;
    //! The level where there is no path.
    float noise() const;
    //! By how much each power stands out from the noise: zero but for the paths.
    std::vector<float> paths() const;
    //! How many independent values the mean over a run of so many taps holds.
    double looks_in(double n_taps) const;
};

//! The highest of \p values, between them: its place, and its height. Lobes are taken for Gaussian.
std::pair<double, double> highest_lobe(const std::vector<float>& values);

} // namespace gr::sparsechan
