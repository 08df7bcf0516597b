// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/mixture.h"

#include "em/require.h"

#include <algorithm>

namespace gr::sparsechan::em {
namespace {

//! Stands in for zero where a formula divides by t.
constexpr double least_t = 1e-8;
//! g has a corner if its slope this close to zero is above the second.
constexpr double at_corner = 1e-30, least_corner = 1e-12;
//! A slope is checked at so many t from exp(-reach) to exp(reach), and may rise by rounding.
constexpr int n_checked = 64;
constexpr double checked_reach = 7, rounding = 1e-6;

} // namespace

scale_mixture::scale_mixture(penalty_slope slope_of_penalty, int dimensions)
    : d_slope(std::move(slope_of_penalty)), d_dimensions(dimensions)
{
    const double at_zero = slope(ArrayXd::Constant(1, at_corner))[0];
    d_corner = at_zero > least_corner ? at_zero : 0;

    const ArrayXd precision =
        expected_precision(ArrayXd::LinSpaced(n_checked, -checked_reach, checked_reach).exp());
    require(
        (precision.tail(n_checked - 1) <= (1 + rounding) * precision.head(n_checked - 1)).all() &&
            precision[0] > 0,
        "slope", "g'(t) / t must start above 0 and never rise, or g is no Gaussian mixture");
}

scale_mixture scale_mixture::ridge(int dimensions)
{
    return { [dimensions](const ArrayXd& t) -> ArrayXd { return dimensions * t; }, dimensions };
}

scale_mixture scale_mixture::laplace(int dimensions)
{
    return { [](const ArrayXd& t) -> ArrayXd { return ArrayXd::Ones(t.size()); }, dimensions };
}

ArrayXd scale_mixture::slope(const ArrayXd& t) const
{
    ArrayXd values = d_slope(t);
    require(values.size() == t.size(), "slope", "gave ", values.size(), " values for ", t.size());
    require(values.allFinite() && (values >= 0).all(), "slope",
            "gave a value that is negative, NaN or infinite");
    return values;
}

ArrayXd scale_mixture::expected_precision(const ArrayXd& t) const
{
    const ArrayXd at = t.max(least_t);
    return slope(at) / (d_dimensions * at);
}

scale_mixture::bound scale_mixture::quadratic_bound(const ArrayXd& t) const
{
    return { ArrayXd::Zero(t.size()), d_dimensions * expected_precision(t) };
}

scale_mixture::bound scale_mixture::cornered_bound(const ArrayXd& t) const
{
    const ArrayXd at = t.max(least_t), slopes = slope(at);
    return { slopes.min(d_corner), (slopes - d_corner).max(0) / at };
}

double scale_mixture::rise(const ArrayXd& from, const ArrayXd& to) const
{
    // Gauss's three-point rule in the square root of t, which tames a slope that soars at zero.
    const ArrayXd middle = (to.sqrt() + from.sqrt()) / 2, half = (to.sqrt() - from.sqrt()) / 2;
    double sum = 0;
    for (const int node : { -1, 0, 1 }) {
        const ArrayXd root = (middle + node * std::sqrt(0.6) * half).max(std::sqrt(at_corner));
        sum += (node == 0 ? 8 : 5) * (2 * root * slope(root.square()) * half).sum() / 9;
    }
    return sum;
}

double scale_mixture::likeliest_scale(const ArrayXd& sizes) const
{
    // EM on the mixture: tau^2 = mean of E[1 / lambda] size^2.
    constexpr int most_iterations = 100;
    constexpr double tolerance = 1e-9;
    double tau = sizes.mean() / d_dimensions;
    for (int i = 0; i < most_iterations && tau > 0; ++i) {
        const double before = tau;
        tau = std::sqrt((expected_precision(sizes / tau) * sizes.square()).mean());
        if (std::abs(tau - before) < tolerance * before)
            break;
    }
    return tau;
}

double scale_mixture::bounded_scale(double tau, double column_energy)
{
    // In units of a tap's noise.
    constexpr double least = 1e-4, most = 1e9;
    const double unit = column_energy > 0 ? 1 / std::sqrt(column_energy) : 1;
    return std::clamp(tau, least * unit, most * unit);
}

double scale_mixture::next_scale(double tau,
                                 const ArrayXd& weights,
                                 const ArrayXd& powers,
                                 const ArrayXd& variances)
{
    const double determined = (1 - weights * variances).sum();
    return determined > 0 ? tau * std::sqrt((weights * powers).sum() / determined) : tau;
}

double scale_mixture::noise_var_under(const bound& taken,
                                      const ArrayXd& sizes,
                                      double misfit,
                                      double observations) const
{
    // N sigma^2 - b sigma - c = 0
    const double b = (taken.linear * sizes).sum() / d_dimensions;
    const double c = misfit + (taken.square * sizes.square()).sum() / d_dimensions;
    const double sigma = (b + std::sqrt(b * b + 4 * observations * c)) / (2 * observations);
    return sigma * sigma;
}

} // namespace gr::sparsechan::em
