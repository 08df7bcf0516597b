// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/grid_priors.h"

#include "em/loop.h"
#include "em/mixture.h"
#include "em/require.h"

namespace gr::sparsechan {
namespace {

using em::ArrayXd;
using em::scale_mixture;

//! Each tap is listed as a path, which takes a row over the band.
constexpr int max_taps = 1024;
constexpr int most_iterations = 30;
//! EM stops once a step moves each tap by this share of its noise, and sigma and tau by as much of
//! themselves.
constexpr double small_step = 0.03;
//! Few pilots leave others barely seen. No tap has more than this times the response's power.
constexpr double most_tap_power = 2;
constexpr double least_spare_cells = 4;
//! A tap stands for any delay within half a sample of it.
constexpr float grid_variance = 1.0f / 12;

double tap_count(delay_window window)
{
    return std::floor(window.latest) - std::ceil(window.earliest) + 1;
}

const scale_mixture& mixture_of(prior kind)
{
    constexpr int dimensions = 2;
    static const scale_mixture ridge = scale_mixture::ridge(dimensions),
                               laplace = scale_mixture::laplace(dimensions);
    return kind == prior::ridge ? ridge : laplace;
}

//! One link's taps, as a model for em::run. Nothing is hidden but the prior's own variances.
class tap_model
{
public:
    tap_model(const carrier_statistics& seen,
              const delay_grid& grid,
              delay_window window,
              const options& opt,
              double rough_noise_var)
        : current{ grid, real_row(grid.count(), 0) }, d_seen(seen), d_options(opt),
          d_mixture(mixture_of(opt.prior)),
          d_first(static_cast<int>(std::lround(grid.place(std::ceil(window.earliest))))),
          d_count(static_cast<int>(std::max(1.0, tap_count(window)))),
          d_noise_var(seen.noise_var.value_or(rough_noise_var))
    {
    }

    //! The ML taps. Guard carriers hide some mixtures of them, which a wide prior holds back.
    bool acquire()
    {
        const bool has_prior = d_options.prior != prior::none;
        const double variance = d_seen.power() * (has_prior ? 1.0 / d_count : most_tap_power);
        solve(ArrayXd::Constant(d_count, variance > 0 ? d_noise_var / variance : HUGE_VAL));
        if (!has_prior || !(variance > 0))
            return false;
        if (d_seen.count() > 2 * d_count)
            d_noise_var =
                d_seen.noise_var.value_or(std::max(d_seen.noise_floor, misfit() / d_seen.count()));
        d_tau = d_options.tau ? *d_options.tau
                              : bounded(d_mixture.likeliest_scale(sizes_of(taps.gains.front()) /
                                                                  std::sqrt(d_noise_var)));
        d_spread.setConstant(d_count, d_tau);
        return true;
    }

    void expect()
    {
        if (learns_tau()) {
            const double before = std::exchange(d_tau, next_tau());
            d_prior_change = std::abs(d_tau / before - 1);
        }
        // Lemma 2 alone would never reach zero, nor leave it. So it is taken where each tap would
        // go if the others stayed.
        const complex_row pulls = row_math().plus(current.grid.correlate(taps.misfit.residual),
                                                  taps.gains.front(), d_seen.total_weight);
        const double sigma = std::sqrt(d_noise_var),
                     corner = d_options.prior == prior::laplace ? sigma / (2 * d_tau) : 0;
        const ArrayXd sizes = (sizes_of(pulls) - corner) / d_seen.total_weight;
        d_weights = (sizes > 0).select(weights_at(sizes / sigma), HUGE_VAL);
    }

    double maximize()
    {
        const complex_row before = taps.response;
        solve(d_weights);
        if (d_options.prior == prior::ridge && !learns_tau())
            return 0;
        const double noise_before = d_noise_var;
        // With many taps, a learnt tau and (38) would drive each other up.
        if (!d_seen.noise_var && (d_options.tau || d_seen.count() > 2 * d_count)) {
            const ArrayXd sizes = sizes_of(taps.gains.front()) / d_tau;
            d_noise_var = std::max(
                d_seen.noise_floor,
                d_mixture.noise_var_under(d_mixture.cornered_bound(sizes / std::sqrt(d_noise_var)),
                                          sizes, misfit(), d_seen.count()));
        }
        const double moved =
            row_math().energy(row_math().plus(taps.response, before, -1), d_seen.weight);
        return std::max({ std::sqrt(moved / (d_count * d_noise_var)),
                          std::abs(std::sqrt(d_noise_var / noise_before) - 1), d_prior_change });
    }

    int place(int tap) const { return (d_first + tap) % current.grid.count(); }

    tap_prior current;
    tap_fit taps;

private:
    bool learns_tau() const
    {
        return !d_options.tau && d_options.tau_rule == tau_rule::empirical_bayes;
    }
    double misfit() const { return d_seen.scatter.energy + taps.misfit.energy; }
    double bounded(double tau) const
    {
        return scale_mixture::bounded_scale(tau, d_seen.total_weight);
    }
    //! Lemma 2, at these values of |h| / sigma.
    ArrayXd weights_at(const ArrayXd& sizes) const
    {
        return d_mixture.expected_precision(sizes / d_tau) / square(d_tau);
    }

    ArrayXd sizes_of(const complex_row& on_grid) const
    {
        return ArrayXd::NullaryExpr(
            d_count, [&](int tap) { return std::sqrt(std::norm(on_grid[place(tap)])); });
    }

    //! Equation (40).
    void solve(const ArrayXd& weights)
    {
        for (int tap = 0; tap < d_count; ++tap)
            current.variances[place(tap)] = static_cast<float>(d_noise_var / weights[tap]);
        taps = fit_taps(current, d_seen, d_noise_var, taps.gains);
    }

    //! The expectation in (42) is over the Gaussian that best stands in for the posterior.
    double next_tau()
    {
        const ArrayXd weights = weights_at(d_spread);
        tap_model gaussian = *this;
        gaussian.solve(weights);
        const ArrayXd powers = sizes_of(gaussian.taps.gains.front()).square() / d_noise_var,
                      variances = ArrayXd::NullaryExpr(d_count, [&](int tap) {
                          return (1 - gaussian.taps.determined[place(tap)]) / weights[tap];
                      });
        d_spread = (powers + variances).sqrt();
        return bounded(scale_mixture::next_scale(d_tau, weights, powers, variances));
    }

    const carrier_statistics& d_seen;
    const options& d_options;
    const scale_mixture& d_mixture;
    int d_first, d_count;
    double d_noise_var, d_tau = 1, d_prior_change = 0;
    ArrayXd d_weights, d_spread;
};

} // namespace

void check_tap_count(delay_window window)
{
    const double count = tap_count(window);
    require(count >= 1, "delay_range", "holds no whole delay, so this prior has no tap to fit");
    require(count <= max_taps, "delay_range", "from ", window.earliest, " to ", window.latest,
            " holds ", count, " taps, and this prior fits at most ", max_taps,
            ": give a narrower range, or use the adaptive prior");
}

channel_fit fit_on_sample_grid(const carrier_statistics& seen,
                               const delay_search& search,
                               const options& opt,
                               double rough_noise_var)
{
    const auto first_delay = static_cast<int>(std::ceil(search.window.earliest));
    const auto count = static_cast<int>(std::max(1.0, tap_count(search.window)));
    const delay_grid grid(seen.carriers, search.window, seen.carriers.fft_len, *search.plans);
    tap_prior learned{ grid, real_row(grid.count(), 0) };
    list<path> taps(count, { 0, link_gains::zeros(seen.n_links), 0, 0, grid_variance });
    channel_fit fit;
    // These priors tie no taps together, so each link is a regression of its own.
    fit.response = stacked(seen.n_links, [&](int link) {
        const carrier_statistics own = seen.of_link(link);
        tap_model model(own, grid, search.window, opt, std::max(rough_noise_var, seen.noise_floor));
        em::run(model, { most_iterations, small_step });
        for (int tap = 0; tap < count; ++tap) {
            const int place = model.place(tap);
            taps[tap].gains[link] = model.taps.gains.front()[place];
            learned.variances[place] +=
                model.current.variances[place] / static_cast<float>(seen.n_links);
        }
        fit.freedom += model.taps.freedom;
        return std::move(model.taps.response);
    });
    for (int tap = 0; tap < count; ++tap) {
        taps[tap].delay = first_delay + tap;
        taps[tap].variance = taps[tap].gains.power();
        if (taps[tap].variance > 0)
            fit.sparse.paths.push_back(std::move(taps[tap]));
    }
    fit.misfit = seen.misfit_of(fit.response).energy;
    // The sigma of (38) scales the prior, but is biased: decisions and the SNR need a fair one.
    // Where the taps leave hardly a cell to tell it, the rough one stays.
    const bool has_spare = seen.noise_var || seen.count() > fit.freedom + least_spare_cells;
    fit.noise_var = has_spare ? seen.noise_var_given(fit.misfit, fit.freedom) : rough_noise_var;
    fit.complexity =
        fit.freedom * (1 + std::log1p(seen.energy / (fit.noise_var * std::max(1.0, fit.freedom))));

    fit.diffuse = diffuse_fit{ { search.window }, std::move(learned), {}, fit.noise_var, {} };
    fit.diffuse_share = 1;
    return fit;
}

} // namespace gr::sparsechan
