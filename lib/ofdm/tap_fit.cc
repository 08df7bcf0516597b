// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/tap_fit.h"

#include "em/linear_model.h"
#include "em/require.h"

namespace gr::sparsechan::ofdm {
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
constexpr double most_tap_power = 4;

double tap_count(delay_window window)
{
    return std::floor(window.latest) - std::ceil(window.earliest) + 1;
}

complex match_at(const carrier_statistics& seen, int carrier)
{
    return kernels::complex_at(seen.match, seen.band.width(), carrier);
}

double misfit_of(const carrier_statistics& seen, const float* response)
{
    double misfit = 0;
    for (int k = 0; k < seen.band.count; ++k) {
        const complex value = kernels::complex_at(response, seen.band.width(), k);
        if (const double weight = seen.weight[k]; weight > 0)
            misfit += std::norm(match_at(seen, k) - weight * value) / weight;
    }
    return misfit;
}

//! The Gram matrix is Toeplitz, so one pass over the carriers gives all of it.
em::regression<complex> regression_of(const carrier_statistics& seen,
                                      const std::vector<complex>& phases,
                                      const std::vector<complex>& turns,
                                      em::Index taps)
{
    std::vector<complex> weights, matches, back_turns;
    double energy = seen.scatter;
    for (int k = 0; k < seen.band.count; ++k) {
        if (seen.weight[k] <= 0)
            continue;
        weights.emplace_back(seen.weight[k]);
        matches.push_back(std::conj(phases[k]) * match_at(seen, k));
        back_turns.push_back(std::conj(turns[k]));
        energy += std::norm(matches.back()) / seen.weight[k];
    }
    em::matrix<complex> gram(taps, taps);
    em::vector<complex> match = em::vector<complex>::Zero(taps);
    for (em::Index lag = 0; lag < taps; ++lag) {
        complex overlap = 0;
        for (std::size_t k = 0; k < weights.size(); ++k) {
            overlap += weights[k];
            match[lag] += matches[k];
            weights[k] *= back_turns[k];
            matches[k] *= back_turns[k];
        }
        gram.diagonal(lag).setConstant(std::conj(overlap));
        gram.diagonal(-lag).setConstant(overlap);
    }
    const em::Index cells = std::max(1L, std::lround(seen.n_carriers + seen.scatter_count));
    return { std::move(gram), std::move(match), energy, cells };
}

struct fitted_taps {
    em::vector<complex> h;
    double freedom;
};

fitted_taps under_gaussian_prior(em::regression<complex>& problem, const em::ArrayXd& weights)
{
    em::gaussian_posterior<complex> posterior = problem.posterior(weights, true);
    return { std::move(posterior.mean), std::max(0.0, (1 - weights * posterior.variances).sum()) };
}

fitted_taps solve(em::regression<complex>& problem, const options& opt, double rough_noise_var)
{
    if (!(problem.energy() > 0 && problem.diagonal()[0] > 0))
        return { em::vector<complex>::Zero(problem.taps()), 0 };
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
    return { step.estimate.h, static_cast<double>(em::support(step.estimate.h).size()) };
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

tap_fit::tap_fit(const options& opt) : d_options(opt) {}

void tap_fit::start(const band& carriers, delay_window window)
{
    d_first_delay = static_cast<int>(std::ceil(window.earliest));
    d_taps.assign(static_cast<std::size_t>(std::max(1.0, tap_count(window))), 0);
    d_first_noise_var.reset();
    d_phases.resize(carriers.count);
    d_turns.resize(carriers.count);
    for (int k = 0; k < carriers.count; ++k) {
        const double angle = -two_pi * (carriers.origin() + k) / carriers.fft_len;
        d_phases[k] = std::polar(1.0, angle * d_first_delay);
        d_turns[k] = std::polar(1.0, angle);
    }
}

fit_summary tap_fit::fit(const carrier_statistics& seen, float* response)
{
    em::regression<complex> problem =
        regression_of(seen, d_phases, d_turns, static_cast<em::Index>(d_taps.size()));
    d_options.noise_var.reset();
    if (seen.noise_var && std::isfinite(*seen.noise_var))
        d_options.noise_var = std::max(*seen.noise_var, problem.noise_floor());
    if (!d_first_noise_var) // The response is still that of the paths.
        d_first_noise_var = seen.noise_var_given(misfit_of(seen, response), 0);
    const fitted_taps fitted = solve(problem, d_options, *d_first_noise_var);
    std::copy_n(fitted.h.data(), d_taps.size(), d_taps.begin());

    fit_summary summary;
    const int width = seen.band.width();
    std::fill_n(response, 2 * width, 0);
    for (int k = 0; k < seen.band.count; ++k) {
        complex value = 0;
        for (auto tap = d_taps.rbegin(); tap != d_taps.rend(); ++tap)
            value = value * d_turns[k] + *tap;
        value *= d_phases[k];
        kernels::set_complex(response, width, k, std::complex<float>(value));
    }
    summary.misfit = misfit_of(seen, response);
    // The sigma of (38) scales the prior, but is biased: decisions and the SNR need a fair one.
    summary.freedom = std::min<double>(fitted.freedom, seen.n_carriers);
    summary.noise_var = seen.noise_var_given(summary.misfit, summary.freedom);
    return summary;
}

void tap_fit::list(const carrier_statistics&, std::vector<path>& paths)
{
    paths.clear();
    for (std::size_t i = 0; i < d_taps.size(); ++i)
        if (d_taps[i] != 0.0)
            paths.push_back(
                { d_first_delay + static_cast<double>(i), std::complex<float>(d_taps[i]) });
}

} // namespace gr::sparsechan::ofdm
