// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/tap_fit.h"

#include "kernels/conjugate_gradients.h"
#include "kernels/hermitian.h"

namespace gr::sparsechan {
namespace {

using kernels::hermitian;

//! Above this many taps, steps on FFTs alone are cheaper than elimination.
constexpr int most_direct_taps = 144;
//! The share of the diagonal that rounding can take, and so of a solution's energy.
constexpr float rounding = 3e-6f;
//! In noise variances for each tap: what a solution may leave to gain.
constexpr double close_enough = 0.02;

//! The equations (G + diag(precisions)) x = pull, on the taps that are not left out.
class tap_system
{
public:
    tap_system(const tap_prior& prior, const carrier_statistics& seen, double noise_var)
        : d_grid(prior.grid), d_seen(seen)
    {
        d_places.reserve(d_grid.count());
        for (int tap = 0; tap < d_grid.count(); ++tap)
            if (prior.variances[tap] > 0)
                d_places.push_back(tap);
        precisions = real_row(count(), 0);
        for (int i = 0; i < count(); ++i)
            precisions[i] = static_cast<float>(noise_var) / prior.variances[d_places[i]];
    }

    int count() const { return size_of(d_places); }
    int place(int i) const { return d_places[i]; }

    complex_row correlate(const complex_row& row) const
    {
        const complex_row all = d_grid.correlate(row);
        complex_row own = complex_row::zeros(count());
        for (int i = 0; i < count(); ++i)
            own.set(i, all[d_places[i]]);
        return own;
    }

    complex_row on_grid(const complex_row& own) const
    {
        complex_row all = complex_row::zeros(d_grid.count());
        for (int i = 0; i < count(); ++i)
            all.set(d_places[i], own[i]);
        return all;
    }

    complex_row apply(const complex_row& x) const
    {
        const complex_row match = row_math().weighted(d_grid.respond(on_grid(x)), d_seen.weight);
        return row_math().plus_weighted(correlate(match), x, precisions);
    }

    //! G is Toeplitz, and its entries are the transform of the weights.
    complex_matrix factor() const
    {
        complex_row weights = complex_row::zeros(d_seen.weight.width());
        std::copy_n(d_seen.weight.data(), weights.width(), weights.data());
        const complex_row lags = d_grid.from_zero().correlate(weights);
        const float least = rounding * d_seen.total_weight;
        complex_matrix system = complex_matrix::zeros(count(), count());
        const float *real_lags = lags.data(), *imag_lags = real_lags + lags.width();
        for (int i = 0; i < count(); ++i) {
            float *reals = system.row(i), *imags = reals + system.width();
            for (int j = i + 1; j < count(); ++j) {
                reals[j] = real_lags[d_places[j] - d_places[i]];
                imags[j] = -imag_lags[d_places[j] - d_places[i]];
            }
            reals[i] = d_seen.total_weight + precisions[i] + least;
        }
        hermitian().eliminate(system, count(), least);
        return system;
    }

    real_row precisions;

private:
    const delay_grid& d_grid;
    const carrier_statistics& d_seen;
    list<int> d_places;
};

} // namespace

tap_fit fit_taps(const tap_prior& prior, const carrier_statistics& seen, double noise_var)
{
    const tap_system system(prior, seen, noise_var);
    const int count = system.count();
    tap_fit fit;
    fit.determined = real_row(prior.grid.count(), 0);

    // Along a run of taps, each resolution cell acts as one independent coefficient.
    const auto density =
        static_cast<float>(std::min(1.0, prior.grid.step() / seen.carriers.resolution()));
    real_row inverse_diagonal(count, 0);
    for (int i = 0; i < count; ++i) {
        inverse_diagonal[i] = 1 / (seen.total_weight / density + system.precisions[i]);
        fit.determined[system.place(i)] = seen.total_weight * inverse_diagonal[i];
    }
    fit.freedom = std::min<double>(row_math().total(fit.determined), seen.n_carriers);

    const auto apply = [&](const complex_row& x) { return system.apply(x); };
    const double enough = close_enough * count * noise_var;
    complex_row taps = system.correlate(seen.match);
    if (count <= most_direct_taps) {
        const complex_matrix factor = system.factor();
        const auto solve = [&](const complex_row& pull) {
            return hermitian().backward(factor, count, hermitian().forward(factor, count, pull),
                                        complex_row::zeros(count));
        };
        taps = kernels::conjugate_gradients(std::move(taps), apply, solve, enough, rounding);
        for (int i = 0; i < count; ++i)
            fit.complexity += std::log(factor(i, i).real() / system.precisions[i]);
    } else {
        const auto scale = [&](const complex_row& pull) {
            return row_math().weighted(pull, inverse_diagonal);
        };
        taps = kernels::conjugate_gradients(std::move(taps), apply, scale, enough / count);
        for (int i = 0; i < count; ++i)
            fit.complexity -= density * std::log(inverse_diagonal[i] * system.precisions[i]);
    }
    fit.complexity += row_math().energy(taps, system.precisions) / noise_var;
    fit.taps = system.on_grid(taps);
    fit.response = prior.grid.respond(fit.taps);
    fit.misfit = seen.misfit_of(fit.response);
    return fit;
}

} // namespace gr::sparsechan
