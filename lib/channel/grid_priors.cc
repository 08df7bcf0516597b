// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/grid_priors.h"

#include "em/linear_model.h"
#include "em/require.h"

namespace gr::sparsechan {
namespace {

using em::complex;

//! The solve is cubic in their number: this many take seconds a frame.
constexpr int max_taps = 1024;
constexpr em::stop_rule rule{ 50, 1e-3 };
//! Guard carriers make the Lasso's last digits very slow to find, and noise hides them.
constexpr double lasso_slack = 0.003;
//! Guard carriers leave mixtures of taps unseen. This damping makes ML leave them at zero.
constexpr double ml_damping = 1e-9;
//! Few pilots leave others barely seen. No tap has more than this times the response's power.
constexpr double most_tap_power = 2;
constexpr double least_spare_cells = 4;
//! A tap stands for any delay within half a sample of it.
constexpr float grid_variance = 1.0f / 12;

double tap_count(delay_window window)
{
    return std::floor(window.latest) - std::ceil(window.earliest) + 1;
}

//! The Gram matrix is Toeplitz. It is all but singular, so it is summed in double precision.
em::regression<complex>
regression_of(const carrier_statistics& seen, int first_delay, em::Index taps)
{
    std::vector<complex> weights, matches, turns;
    double energy = seen.scatter.energy;
    for (int k = 0; k < seen.carriers.count; ++k) {
        if (seen.weight[k] <= 0)
            continue;
        const double angle = two_pi * (seen.carriers.origin() + k) / seen.carriers.fft_len;
        weights.emplace_back(seen.weight[k]);
        matches.push_back(std::polar(1.0, angle * first_delay) * complex(seen.match[k]));
        turns.push_back(std::polar(1.0, angle));
        energy += std::norm(matches.back()) / seen.weight[k];
    }
    em::matrix<complex> gram(taps, taps);
    em::vector<complex> match = em::vector<complex>::Zero(taps);
    for (em::Index lag = 0; lag < taps; ++lag) {
        complex overlap = 0;
        for (std::size_t k = 0; k < weights.size(); ++k) {
            overlap += weights[k];
            match[lag] += matches[k];
            weights[k] *= turns[k];
            matches[k] *= turns[k];
        }
        gram.diagonal(lag).setConstant(std::conj(overlap));
        gram.diagonal(-lag).setConstant(overlap);
    }
    return { std::move(gram), std::move(match), energy, std::max(1L, std::lround(seen.count())) };
}

struct fitted_taps {
    em::vector<complex> h;
    //! Given the hidden variances the prior is Gaussian: noise_var over each; zero for no tap.
    em::ArrayXd weights;
    double freedom;
};

fitted_taps under_gaussian_prior(em::regression<complex>& problem, const em::ArrayXd& weights)
{
    em::gaussian_posterior<complex> posterior = problem.posterior(weights, true);
    return { std::move(posterior.mean), weights,
             std::max(0.0, (1 - weights * posterior.variances).sum()) };
}

fitted_taps solve(em::regression<complex>& problem, const options& opt, double rough_noise_var)
{
    if (!(problem.energy() > 0 && problem.diagonal()[0] > 0))
        return { em::vector<complex>::Zero(problem.taps()), em::ArrayXd::Zero(problem.taps()), 0 };
    if (opt.prior == prior::none) {
        const double damping = rough_noise_var / (most_tap_power * problem.energy());
        return under_gaussian_prior(problem, std::max(ml_damping, damping) * problem.diagonal());
    }
    em::m_step<complex> step(opt);
    step.slack = lasso_slack;
    em::linear_model<complex> model{ problem, step };
    em::run(model, rule);
    if (opt.prior == prior::ridge)
        return under_gaussian_prior(problem, step.weights());
    // Lemma 2
    const em::ArrayXd sizes = step.estimate.h.array().abs();
    const double kink = std::sqrt(step.estimate.noise_var) / (2 * step.tau().value_or(1));
    return { step.estimate.h, (sizes > 0).select(kink / sizes, 0),
             static_cast<double>(em::support(step.estimate.h).size()) };
}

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
                               options opt,
                               double rough_noise_var)
{
    const auto first_delay = static_cast<int>(std::ceil(search.window.earliest));
    const auto count = static_cast<int>(std::max(1.0, tap_count(search.window)));
    // These priors tie no taps together, so each link is a regression of its own.
    list<fitted_taps> links;
    for (int link = 0; link < seen.n_links; ++link) {
        em::regression<complex> problem = regression_of(seen.of_link(link), first_delay, count);
        opt.noise_var.reset();
        if (seen.noise_var)
            opt.noise_var = std::max(*seen.noise_var, problem.noise_floor());
        links.push_back(solve(problem, opt, rough_noise_var));
    }

    channel_fit fit;
    list<path> taps;
    for (int tap = 0; tap < count; ++tap) {
        link_gains gains = link_gains::zeros(seen.n_links);
        for (int link = 0; link < seen.n_links; ++link)
            gains[link] = gr_complex(links[link].h[tap]);
        if (const float power = gains.power(); power > 0)
            taps.push_back({ static_cast<double>(first_delay + tap), std::move(gains), power, 0,
                             grid_variance });
    }
    fit.sparse = evaluate_paths(std::move(taps), seen);
    fit.response = fit.sparse.response;
    fit.misfit = fit.sparse.misfit.energy;
    // The sigma of (38) scales the prior, but is biased: decisions and the SNR need a fair one.
    for (const fitted_taps& own : links)
        fit.freedom = std::min<double>(fit.freedom + own.freedom, seen.n_carriers);
    // Where the taps leave hardly a cell to tell it, the rough one stays.
    const bool has_spare = seen.noise_var || seen.count() > fit.freedom + least_spare_cells;
    fit.noise_var = has_spare ? seen.noise_var_given(fit.misfit, fit.freedom) : rough_noise_var;
    fit.complexity =
        fit.freedom * (1 + std::log1p(seen.energy / (fit.noise_var * std::max(1.0, fit.freedom))));

    const delay_grid grid(seen.carriers, search.window, seen.carriers.fft_len, *search.plans);
    tap_prior learned{ grid, real_row(grid.count(), 0) };
    for (int tap = 0; tap < count; ++tap) {
        const auto place = static_cast<int>(std::lround(grid.place(first_delay + tap)));
        for (const fitted_taps& own : links)
            if (own.weights[tap] > 0)
                learned.variances[place % grid.count()] +=
                    static_cast<float>(fit.noise_var / (seen.n_links * own.weights[tap]));
    }
    fit.diffuse = diffuse_fit{ { search.window }, std::move(learned), {}, fit.noise_var, {} };
    fit.diffuse_share = 1;
    return fit;
}

} // namespace gr::sparsechan
