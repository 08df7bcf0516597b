// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/path_math.h"
#include "ofdm/channel_fit.h"
#include "ofdm/delay_transform.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief Explains a response by closely spaced Gaussian taps, whose variance is smooth in delay.
 *
 * This suits what is too dense to resolve into paths: scatter, and the radios' own filters.
 */
class diffuse_fit
{
public:
    struct result : fit_summary {
        //! -log evidence, less the misfit's part in it.
        double complexity = 0;
    };

    explicit diffuse_fit(delay_transform& transform) : d_transform(transform) {}

    //! \p match stands in for that of \p seen. The taps cover \p extent, and a margin.
    result fit(const carrier_statistics& seen,
               const float* match,
               delay_window extent,
               double noise_var,
               double other_freedom);

    //! A complex row.
    const float* response() const { return d_rows[0]; }

private:
    void lay_out_taps(delay_window extent);
    void start_variances(const gr_complex* correlation);
    void solve_directly(result& fitted);
    void solve_iteratively(result& fitted);
    void learn_variances();
    void smooth(std::vector<float>& values);
    void respond(const std::vector<gr_complex>& taps, float* row);
    void update_residual(result& fitted);
    int n_taps() const { return static_cast<int>(d_taps.size()); }

    delay_transform& d_transform;
    const carrier_statistics* d_seen = nullptr;
    const float* d_match = nullptr;
    float d_noise_var = 0, d_total_weight = 0;
    int d_first_tap = 0;
    //! The spacing of the taps, as a share of the resolution.
    float d_density = 0;

    std::vector<gr_complex> d_taps, d_pull, d_gram, d_direction, d_product;
    //! `d_shares` is how much of each tap the data, not the prior, has decided.
    std::vector<float> d_taper, d_variances, d_shares, d_powers, d_scratch;
    kernels::rows d_rows;
    kernels::matrix d_system;
};

} // namespace gr::sparsechan::ofdm
