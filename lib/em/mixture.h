// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "em/dense.h"
#include "em/require.h"

#include <gnuradio/sparsechan/sparse_model.h>

namespace gr::sparsechan::em {

/*!
 * \brief A prior exp(-g(t)) on each t = |h| / (tau sigma) that is a Gaussian mixture.
 *
 * Everything follows from g', by equation (34).
 */
class scale_mixture
{
public:
    //! g(t) <= constant + linear t + square t^2 / 2, with equality where it was taken.
    struct bound {
        ArrayXd linear;
        ArrayXd square;
    };

    //! \p dimensions is 1 for real taps and 2 for complex ones.
    scale_mixture(penalty_slope slope, int dimensions);
    static scale_mixture ridge(int dimensions);
    static scale_mixture laplace(int dimensions);

    //! Lemma 2: E[1 / lambda] = g'(t) / (d t).
    ArrayXd expected_precision(const ArrayXd& t) const;
    //! The E-step's own bound, which holds for every mixture.
    bound quadratic_bound(const ArrayXd& t) const;
    //! Keeps g's corner at zero. It is exact for ridge and Laplace, but no bound for some others.
    bound cornered_bound(const ArrayXd& t) const;
    //! The sum of g(to) - g(from).
    double rise(const ArrayXd& from, const ArrayXd& to) const;
    //! The likeliest tau for these values of |h| / sigma: equation (43).
    double likeliest_scale(const ArrayXd& sizes) const;
    //! Far outside these limits the prior is everything or nothing, and tau would run on for ever.
    //! \p column_energy is that of the longest column of M.
    static double bounded_scale(double tau, double column_energy);
    //! Equation (42) in MacKay's form, which has the same fixed point and reaches it much sooner.
    //! \p powers and \p variances are those of the posterior of h / sigma under \p weights.
    static double
    next_scale(double tau, const ArrayXd& weights, const ArrayXd& powers, const ArrayXd& variances);
    //! Equation (38) with (40) put in, for these values of |h| / tau.
    double noise_var_under(const bound& taken,
                           const ArrayXd& sizes,
                           double misfit,
                           double observations) const;

private:
    ArrayXd slope(const ArrayXd& t) const;

    penalty_slope d_slope;
    int d_dimensions;
    double d_corner; //!< g'(0)
};

//! A mixture prior's \p mean, with one value for each tap.
template <class T>
vector<T> prior_mean(const vector<T>& mean, Index taps)
{
    require(mean.size() <= 1 || mean.size() == taps, "mean", "has ", mean.size(),
            " values, but there are ", taps, " taps");
    require(mean.allFinite(), "mean", "holds a NaN or an infinity");
    return mean.size() == taps ? mean : vector<T>::Constant(taps, mean.size() ? mean[0] : T{});
}

} // namespace gr::sparsechan::em
