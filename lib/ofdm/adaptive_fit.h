// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "ofdm/diffuse_fit.h"
#include "ofdm/path_fit.h"

namespace gr::sparsechan::ofdm {

/*!
 * \brief The `adaptive` prior: paths at any delay and, where they crowd, a diffuse part.
 *
 * Each crowd is explained both ways, and the two responses are averaged by their evidence.
 */
class adaptive_fit : public channel_fit
{
public:
    explicit adaptive_fit(delay_transform& transform) : d_paths(transform), d_diffuse(transform) {}

    void start(const band& carriers, delay_window window) override;
    fit_summary fit(const carrier_statistics& seen, float* response) override;
    void list(const carrier_statistics& seen, std::vector<path>& paths) override;
    //! Of every path that was fitted, believable or not, strongest first.
    void all_delays(std::vector<double>& delays);

private:
    using members = std::vector<path_fit::member>;

    bool is_crowd(members::const_iterator first,
                  members::const_iterator end,
                  bool is_draft,
                  double noise_var) const;
    //! Weighs the paths from \p first to before \p end against a diffuse part over \p extent.
    void weigh_crowd(const carrier_statistics& seen,
                     members::const_iterator first,
                     members::const_iterator end,
                     delay_window extent,
                     float* response,
                     fit_summary& fitted);
    bool merge_unbelievable_pair();

    path_fit d_paths;
    diffuse_fit d_diffuse;
    band d_band;
    delay_window d_window;
    double d_noise_var = 0;
    //! Where the last fit found the diffuse part the likelier.
    std::vector<delay_window> d_diffuse_extents;
    members d_listed;
    kernels::rows d_rows;
};

} // namespace gr::sparsechan::ofdm
