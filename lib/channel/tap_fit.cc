// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/tap_fit.h"

#include "kernels/conjugate_gradients.h"
#include "kernels/hermitian.h"

namespace gr::sparsechan {
namespace {

using kernels::hermitian;

//! Above this many taps, steps on FFTs alone are cheaper than elimination.
constexpr int most_direct_taps = 144;
//! Scattered pilots repeat after so many symbols.
constexpr int most_patterns = 4;
//! The share of the diagonal that rounding can take, and so of a solution's energy.
constexpr float rounding = 3e-6f;
//! In noise variances for each tap: what a solution may leave to gain.
constexpr double close_enough_per_tap = 0.02;

//! The equations (G + diag(precisions)) x = pull, on the taps that are not left out.
class tap_system
{
public:
    tap_system(const tap_prior& prior, const real_row& weight, float total_weight, double noise_var)
        : d_grid(prior.grid), d_weight(weight), d_total_weight(total_weight)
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

    complex_row from_grid(const complex_row& all) const
    {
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
        const complex_row match = row_math().weighted(d_grid.respond(on_grid(x)), d_weight);
        return row_math().plus_weighted(from_grid(d_grid.correlate(match)), x, precisions);
    }

    //! G is Toeplitz, and its entries are the transform of the weights.
    complex_matrix factor(const complex_row& lags) const
    {
        const float least = rounding * d_total_weight;
        complex_matrix system = complex_matrix::zeros(count(), count());
        for (int first = 0, end = 0; first < count(); first = end) {
            // A run of neighbouring taps takes a run of the lags.
            for (++end; end < count() && d_places[end] == d_places[end - 1] + 1;)
                ++end;
            for (int i = 0; i < end; ++i) {
                const int from = std::max(i, first);
                const float* lag = lags.data() + d_places[from] - d_places[i];
                std::copy_n(lag, end - from, system.row(i) + from);
                std::copy_n(lag + lags.width(), end - from, system.row(i) + system.width() + from);
            }
        }
        for (int i = 0; i < count(); ++i)
            system.set(i, i, d_total_weight + precisions[i] + least);
        hermitian().eliminate(system, count(), least);
        return system;
    }

    real_row precisions;

private:
    const delay_grid& d_grid;
    const real_row& d_weight;
    float d_total_weight;
    list<int> d_places;
};

bool are_alike(const real_row& weight, const real_row& other, float total)
{
    // The step then errs by about this share of itself.
    constexpr float most_change = 0.04f;
    return row_math().distance(weight, other) <= most_change * total;
}

} // namespace

//! Returns one link's response, and adds the rest of what it finds to \p fit.
complex_row tap_filter::fit_link(const carrier_statistics& seen,
                                 int link,
                                 const complex_row* start,
                                 tap_fit& fit)
{
    const tap_prior& prior = d_prior;
    const double noise_var = d_noise_var;
    const float share = prior.link_shares.empty() ? 1 : prior.link_shares[link],
                total_weight = seen.weight_of(link), of_mean = 1 / static_cast<float>(seen.n_links);
    const part weight(seen.weight, link, seen.carriers.width());
    const tap_system system(prior, *weight, total_weight, noise_var / share);
    const int count = system.count();

    // Along a run of taps, each resolution cell acts as one independent coefficient.
    const auto density =
        static_cast<float>(std::min(1.0, prior.grid.step() / seen.carriers.resolution()));
    real_row inverse_diagonal(count, 0);
    for (int i = 0; i < count; ++i)
        inverse_diagonal[i] = 1 / (total_weight / density + system.precisions[i]);

    const auto apply = [&](const complex_row& x) { return system.apply(x); };
    const double enough = close_enough_per_tap * count * noise_var;
    complex_row taps = system.from_grid(seen.taps_on(prior.grid, link));
    if (count <= most_direct_taps) {
        auto found = std::find_if(d_recent.begin(), d_recent.end(), [&](const factored& own) {
            return own.link == link && are_alike(own.weight, *weight, total_weight);
        });
        if (found == d_recent.end()) {
            if (size_of(d_recent) == most_patterns * seen.n_links)
                d_recent.erase(d_recent.begin());
            found = d_recent.insert(
                d_recent.end(),
                { link, *weight, system.factor(seen.lags_on(prior.grid, link)), 0 });
            real_row ratios(count, 0);
            for (int i = 0; i < count; ++i)
                ratios[i] = found->factor(i, i).real() / system.precisions[i];
            found->complexity = row_math().log_total(ratios);
        }
        const complex_matrix& factor = found->factor;
        const auto solve = [&](const complex_row& pull) {
            return hermitian().backward(factor, count, hermitian().forward(factor, count, pull),
                                        complex_row::zeros(count));
        };
        taps =
            kernels::conjugate_gradients(std::move(taps), apply, solve, enough, rounding / count);
        fit.complexity += found->complexity;
    } else {
        const auto scale = [&](const complex_row& pull) {
            return row_math().weighted(pull, inverse_diagonal);
        };
        const complex_row first =
            start != nullptr ? system.from_grid(*start) : complex_row::zeros(count);
        if (start != nullptr)
            taps = row_math().plus(taps, apply(first), -1);
        taps = row_math().plus(
            first,
            kernels::conjugate_gradients(std::move(taps), apply, scale, enough / std::sqrt(count)),
            1);
        fit.complexity -=
            density * row_math().log_total(product(inverse_diagonal, system.precisions));
    }
    fit.complexity += row_math().energy(taps, system.precisions) / noise_var;
    for (int i = 0; i < count; ++i) {
        fit.powers[system.place(i)] += of_mean / share * std::norm(taps[i]);
        fit.determined[system.place(i)] += of_mean * total_weight * inverse_diagonal[i];
    }
    return prior.grid.respond(fit.gains.emplace_back(system.on_grid(taps)));
}

tap_fit tap_filter::fit(const carrier_statistics& seen, const list<complex_row>& start)
{
    tap_fit fit;
    fit.powers = fit.determined = real_row(d_prior.grid.count(), 0);
    fit.response = stacked(seen.n_links, [&](int link) {
        return fit_link(seen, link, start.empty() ? nullptr : &start[link], fit);
    });
    fit.misfit = seen.misfit_of(fit.response);
    fit.freedom = std::min<double>(
        static_cast<float>(seen.n_links) * row_math().total(fit.determined), seen.n_carriers);
    return fit;
}

} // namespace gr::sparsechan
