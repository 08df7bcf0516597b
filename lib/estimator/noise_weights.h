// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/statistics.h"
#include "kernels/cell_math.h"

namespace gr::sparsechan {

/*!
 * \brief The usual noise variance over that of each carrier, and of each symbol.
 *
 * Spurs and narrowband interferers hit carriers; clipping and bursts hit symbols. A weight stays at
 * 1 unless chance cannot explain the excess.
 */
struct noise_weights {
    float least_of_carriers() const
    {
        return n_noisy_carriers == 0
                   ? 1
                   : *std::min_element(carriers.data(), carriers.data() + carriers.width());
    }
    float of_symbol(int symbol) const { return symbol < size_of(symbols) ? symbols[symbol] : 1; }
    //! What they cost in the log-posterior.
    double complexity() const
    {
        return em::one_in::thousand * (n_noisy_carriers + n_noisy_symbols);
    }

    const real_row& of_links() const { return links.empty() ? carriers : links; }

    //! A stack with a part for each antenna; and the same for each link, if there are more.
    real_row carriers, links;
    list<float> symbols;
    int n_noisy_carriers = 0, n_noisy_symbols = 0;
};

//! Before there is any fit: weighs down the carriers whose known cells are far too strong.
noise_weights
screen_carriers(const complex_row& received, const real_row& known_powers, int n_ports);

// Each of these gives new weights only if some have changed by much. A variance below
// `least_noise` is the estimator's own error, and no sign of interference.

//! \p change is what the M-step has added to the response since \p sums were taken.
std::optional<noise_weights> judge_carriers(const noise_weights& earlier,
                                            const kernels::carrier_sums& sums,
                                            const complex_row& change,
                                            int width,
                                            double noise_var,
                                            double least_noise);

std::optional<noise_weights>
judge_symbols(const noise_weights& earlier, const list<error_sum>& errors, double least_noise);

} // namespace gr::sparsechan
