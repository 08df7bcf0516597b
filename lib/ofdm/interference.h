// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/cell_math.h"
#include "kernels/rows.h"

namespace gr::sparsechan::ofdm {

//! A squared error, and how many noise variances it should be.
struct error_sum {
    float energy = 0;
    float count = 0;
};

/*!
 * \brief Weighs down the carriers and symbols that are far noisier than the rest.
 *
 * Spurs and narrowband interferers hit carriers; clipping and bursts hit symbols. Trust is the
 * usual noise variance over their own, and stays at 1 unless chance cannot explain the excess.
 */
class interference
{
public:
    void start(int width, int n_symbols);
    //! Errors far below this power of a cell are the estimator's own, and no sign of interference.
    void set_signal_power(double power) { d_least_noise = static_cast<float>(3e-6 * power); }

    const float* carrier_trust() const { return d_carrier_trust[0]; }
    float symbol_trust(int symbol) const { return d_symbol_trust[symbol]; }
    bool trusts_all_symbols() const
    {
        return *std::min_element(d_symbol_trust.begin(), d_symbol_trust.end()) == 1;
    }
    bool trusts_all_carriers() const { return d_trusts_all_carriers; }

    //! Before there is any fit: distrusts carriers at which a rough response is far too strong.
    void screen(const float* response);
    //! Each returns whether any trust changed much. \p energies and \p counts are rows.
    bool judge_carriers(const float* energies,
                        const float* counts,
                        float noise_var,
                        float unfitted_share);
    bool judge_symbols(const std::vector<error_sum>& errors);

private:
    float median();

    int d_width = 0;
    float d_least_noise = 0;
    kernels::rows d_carrier_trust;
    std::vector<float> d_symbol_trust, d_values;
    bool d_trusts_all_carriers = true;
};

} // namespace gr::sparsechan::ofdm
