// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <vector>

namespace gr::sparsechan {

//! The power of a channel at each delay, as seen through Hann's window.
struct power_profile {
    std::vector<float> powers;
    //! The delay of the first of them, in samples.
    int first_delay = 0;
    //! The median where there is no path.
    float noise = 0;
    //! Delays this close cannot be told apart, in samples.
    double resolution = 1;
};

struct window_place {
    //! The delay at which to take the prefix to start.
    int start;
    //! The last path's delay, counted from there.
    int last_path;
};

/*!
 * \brief Places the FFT window where the interference between symbols is least.
 *
 * A path that lies d samples outside the prefix interferes with d times its power. Of the places
 * that are equally good, it takes one that leaves room for paths too weak to be seen.
 */
class window_placement
{
public:
    explicit window_placement(int cp_len) : d_cp_len(cp_len) {}

    window_place place(const power_profile& profile);

private:
    //! Returns the power above which a tap is a path.
    float keep_paths(const power_profile& profile);
    void add_ringing(const power_profile& profile, float floor);

    int d_cp_len;
    std::vector<float> d_paths;
};

} // namespace gr::sparsechan
