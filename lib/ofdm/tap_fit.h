// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/channel_fit.h"

#include <gnuradio/sparsechan/options.h>

namespace gr::sparsechan::ofdm {

//! Throws std::invalid_argument unless \p window holds a tap, and no more than a dense solve bears.
void check_tap_count(delay_window window);

//! The paper's channel: a tap at each whole delay, under the prior `none`, `ridge` or `laplace`.
class tap_fit : public channel_fit
{
public:
    explicit tap_fit(const options& opt);

    void start(const band& carriers, delay_window window) override;
    fit_summary fit(const carrier_statistics& seen, float* response) override;
    void list(const carrier_statistics& seen, std::vector<path>& paths) override;

private:
    options d_options;
    int d_first_delay = 0;
    //! From before the taps: as many of them as there are pilots leave no noise to be seen.
    std::optional<double> d_first_noise_var;
    std::vector<std::complex<double>> d_taps;
    //! For each carrier, the phase of the first tap, and its turn from one tap to the next.
    std::vector<std::complex<double>> d_phases, d_turns;
};

} // namespace gr::sparsechan::ofdm
