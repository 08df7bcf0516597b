// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/delay_profile.h"
#include "channel/weight_transform.h"
#include "em/significance.h"
#include "kernels/stacks.h"

#include <memory>
#include <optional>

namespace gr::sparsechan {

using em::error_sum;
using kernels::row_math;

/*!
 * \brief All that the channel's M-step needs to know of the cells.
 *
 * Its rows are stacks, with a part for each link, and its sums run over all links.
 * match[k] / weight[k] measures the response with variance noise_var / weight[k]. So up to a
 * constant, -log likelihood = count() log(noise_var) + (scatter + misfit) / noise_var, where
 * misfit = sum of |match - weight response|^2 / weight.
 */
struct carrier_statistics {
    carrier_statistics() = default;
    carrier_statistics(const band& on, complex_row matches, real_row weights, error_sum within);

    //! How many noise variances the cells' squared error should be.
    double count() const { return scatter.count + n_carriers; }
    //! The mean of |response|^2, with its noise.
    float power() const { return energy / total_weight; }
    kernels::misfit misfit_of(const complex_row& response) const
    {
        return row_math().misfit_of(match, weight, response);
    }
    //! The noise variance after a fit that leaves \p misfit with \p freedom complex parameters.
    double noise_var_given(double misfit, double freedom) const
    {
        const double spare = std::max(0.5, count() - freedom);
        return noise_var.value_or(std::max(noise_floor, (scatter.energy + misfit) / spare));
    }
    float weight_of(int link) const { return n_links == 1 ? total_weight : d_links[link].weight; }
    //! The share of the common prior variances that a link has: 1 unless it is far the weaker.
    float prior_share(int link) const { return n_links == 1 ? 1 : d_links[link].prior_share; }
    //! None for a single link.
    list<float> prior_shares() const;
    carrier_statistics of_link(int link) const;
    //! The same, of what \p response leaves.
    carrier_statistics without(const complex_row& response) const;
    //! What each carrier has measured: match / weight.
    complex_row measured() const { return row_math().weighted(match, row_math().inverses(weight)); }

    // These are made when they are first asked for, so `match` and `weight` must not change.
    const complex_matrix& folded_weights(int link) const;
    const weight_transform& transform_of(int link) const;
    //! `delay_grid::lags` of the weights.
    const complex_row& lags_on(const delay_grid& grid, int link) const;
    //! The matches' correlation with the grid's taps.
    const complex_row& taps_on(const delay_grid& grid, int link) const;

    /*!
     * The delay profile of a stack of matches. A path gives its power times total_weight^2, and
     * the noise on each link gives noise_var times total_weight.
     */
    real_row profile(const delay_grid& grid, const complex_row& matches) const;
    //! That of `match`.
    real_row profile(const delay_grid& grid) const;

    band carriers;
    complex_row match;
    //! Zero where nothing was seen, and in the padding.
    real_row weight;
    //! The squared error within carriers, which no response removes: noise without the model.
    error_sum scatter;
    int n_links = 1;
    int n_carriers = 0; //!< How many have any weight.
    float total_weight = 0;
    float energy = 0; //!< The misfit of no response at all.
    //! Set when the noise is not to be estimated.
    std::optional<double> noise_var;
    //! Below this, the noise is the arithmetic's own.
    double noise_floor = 0;

private:
    struct link_level {
        float weight, prior_share;
    };
    list<link_level> d_links;

    struct row_on_grid {
        delay_grid grid;
        complex_row row;
    };
    struct weight_sums {
        complex_matrix folded;
        std::optional<weight_transform> transform;
        row_on_grid lags;
    };
    weight_sums& sums_of(int link) const;
    template <class Powers>
    real_row over_links(const Powers& powers_of) const;

    //! Of each link. Statistics that differ only in their matches share them.
    mutable std::shared_ptr<list<weight_sums>> d_weight_sums;
    mutable list<row_on_grid> d_taps;
};

} // namespace gr::sparsechan
