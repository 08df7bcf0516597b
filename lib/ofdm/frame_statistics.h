// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/expectation.h"
#include "ofdm/gaussian_data.h"

namespace gr::sparsechan::ofdm {

//! Turns the E-step's sums, and any other evidence, into what the channel's M-step takes.
class frame_statistics
{
public:
    //! \p response is the one that the E-step used.
    void gather(const band& carriers,
                expectation& sums,
                const float* response,
                const interference& trust);
    //! A rough response from upstream counts as one known symbol, of unknown phase.
    void add_hint(const gr_complex* hint, float scale, const float* is_used);
    void add_gaussian_data(const cell_map& map,
                           spectra& frame,
                           const float* response,
                           const fit_summary& last_fit);
    //! Makes these the statistics of a response measured with \p weight, which is a row.
    void assume(const float* response, const float* weight, double noise_var);

    carrier_statistics& get() { return d_statistics; }
    const carrier_statistics& get() const { return d_statistics; }
    //! How many noise variances the frame's squared error should be.
    double count() const { return d_statistics.scatter_count + d_statistics.n_carriers; }
    //! The squared error with no channel at all.
    double total_energy() const { return d_total_energy; }
    double mean_energy() const { return total_energy() / count(); }
    double total_weight() const { return d_total_weight; }

    //! Each carrier's squared error after the response went from \p before to \p after.
    const float* carrier_errors(expectation& sums, const float* before, const float* after);

private:
    void update_totals();
    float* match() { return d_rows[0]; }
    float* weight() { return d_rows[1]; }
    int width() const { return d_statistics.band.width(); }

    carrier_statistics d_statistics{};
    double d_total_energy = 0, d_total_weight = 0;
    gaussian_data d_gaussian;
    kernels::rows d_rows;
};

} // namespace gr::sparsechan::ofdm
