// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/significance.h"
#include "grid/band.h"
#include "kernels/row_math.h"

#include <optional>

namespace gr::sparsechan {

using em::error_sum;
using kernels::row_math;

/*!
 * \brief All that the channel's M-step needs to know of the cells between one port and one antenna.
 *
 * match[k] / weight[k] measures the response with variance noise_var / weight[k]. So up to a
 * constant, -log likelihood = count() log(noise_var) + (scatter + misfit) / noise_var, where
 * misfit = sum of |match - weight response|^2 / weight.
 */
struct carrier_statistics {
    carrier_statistics() = default;
    carrier_statistics(const band& on, complex_row matches, real_row weights, error_sum within)
        : carriers(on), match(std::move(matches)), weight(std::move(weights)), scatter(within),
          n_carriers(row_math().count_positive(weight)), total_weight(row_math().total(weight)),
          energy(row_math().energy_over(match, weight))
    {
        // Rounding is much like noise in each cell, but a little of it adds up over the frame.
        constexpr double of_cell = 1e-11, of_frame = 1e-13, least = 1e-20;
        noise_floor =
            (energy + scatter.energy) * (of_cell / std::max(1.0, count()) + of_frame) + least;
    }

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

    band carriers;
    complex_row match;
    //! Zero where nothing was seen, and in the padding.
    real_row weight;
    //! The squared error within carriers, which no response removes: noise without the model.
    error_sum scatter;
    int n_carriers = 0; //!< How many have any weight.
    float total_weight = 0;
    float energy = 0; //!< The misfit of no response at all.
    //! Set when the noise is not to be estimated.
    std::optional<double> noise_var;
    //! Below this, the noise is the arithmetic's own.
    double noise_floor = 0;
};

} // namespace gr::sparsechan
