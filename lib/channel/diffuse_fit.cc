// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/diffuse_fit.h"

#include "channel/path_search.h"
#include "em/relevance_rule.h"

namespace gr::sparsechan {
namespace {

constexpr int most_rounds = 10, most_draft_rounds = 3;

// In resolution cells.
//! Delays that hold power and lie closer than this belong to one run.
constexpr double longest_gap = 2.5;
//! A variance is pooled over a triangle that reaches this far each way.
constexpr double pooling_reach = 1.8;
//! Up to this span in all, runs get closer taps, since their edges are most of them.
constexpr double short_support = 5;
//! A path's own taps reach this much further, as it may be several rays.
constexpr double ray_spread = 1.5;

//! Beyond a run the variance falls by this many nepers a tap, as fast as the taps allow.
constexpr double edge_decay = 4;
//! A peak of the residual this far below the highest may be its side lobe.
constexpr float residual_side_lobe = 0.3f;
//! In noise variances: a tap that would explain less is left out.
constexpr float least_explained = 0.01f;

list<delay_window> joined(list<delay_window> runs, double resolution)
{
    std::sort(runs.begin(), runs.end(),
              [](delay_window a, delay_window b) { return a.earliest < b.earliest; });
    list<delay_window> whole;
    for (const delay_window run : runs) {
        if (whole.empty() || run.earliest - whole.back().latest > longest_gap * resolution)
            whole.push_back(run);
        else
            whole.back().latest = std::max(whole.back().latest, run.latest);
    }
    return whole;
}

list<delay_window> support_of(const list<path>& paths, double resolution)
{
    list<delay_window> points;
    for (const path& own : paths)
        points.push_back({ own.delay, own.delay });
    return joined(std::move(points), resolution);
}

//! 1 on the support, and falling away beyond it.
real_row
taper_of(const list<delay_window>& support, const delay_grid& grid, double per_tap = edge_decay)
{
    constexpr double deepest = 23; // 100 dB
    // A delay at the edge of a run needs the taps on both sides of it.
    constexpr double flat_taps = 0.4;
    const auto fall = static_cast<float>(std::exp(-per_tap));
    const auto reach = static_cast<int>(deepest / per_tap);
    real_row taper(grid.count(), 0);
    const auto raise = [&](int tap, float height) {
        if (tap >= 0 && tap < grid.count())
            taper[tap] = std::max(taper[tap], height);
    };
    for (const delay_window run : support) {
        const double start = grid.place(run.earliest) - flat_taps,
                     end = grid.place(run.latest) + flat_taps;
        const auto first = static_cast<int>(std::ceil(start)),
                   last = static_cast<int>(std::floor(end));
        for (int tap = first; tap <= last; ++tap)
            raise(tap, 1);
        float before = std::exp(static_cast<float>(per_tap * (first - start))),
              after = std::exp(static_cast<float>(per_tap * (end - last)));
        for (int apart = 1; apart <= reach; ++apart) {
            raise(first - apart, before *= fall);
            raise(last + apart, after *= fall);
        }
    }
    return taper;
}

//! Each tap's variance from its own evidence and its neighbours', which is relative to the taper.
real_row pooled_variances(const list<em::relevance<float>>& evidence,
                          const real_row& taper,
                          double taps_in_cell,
                          float least)
{
    const auto reach = static_cast<int>(pooling_reach * taps_in_cell);
    const int count = size_of(evidence);
    real_row variances(count, 0);
    for (int tap = 0; tap < count; ++tap) {
        if (taper[tap] == 0)
            continue;
        em::relevance<float> pooled{ 0, 1e-20f };
        for (int other = std::max(0, tap - reach); other <= std::min(count - 1, tap + reach);
             ++other) {
            const auto share = static_cast<float>(reach + 1 - std::abs(other - tap));
            pooled += { share * evidence[other].power, share * evidence[other].determined };
        }
        const float variance = taper[tap] * pooled.next_variance();
        variances[tap] = variance > least ? variance : 0;
    }
    return variances;
}

class learner
{
public:
    learner(const carrier_statistics& seen,
            const delay_search& search,
            const delay_grid& grid,
            fit_effort effort)
        : d_most_rounds(effort == fit_effort::draft ? most_draft_rounds : most_rounds),
          d_seen(seen), d_search(search), d_grid(grid), d_resolution(seen.carriers.resolution()),
          d_needed(search, fitting_nats, seen.n_links)
    {
    }

    //! Adds the delays at which \p profile stands out. Returns whether there were any new ones.
    bool widen(list<delay_window>& support, const real_row& profile, double noise_var) const
    {
        const auto least =
            std::max<float>(d_needed.alone * noise_var * d_seen.total_weight,
                            residual_side_lobe * row_math().peak(profile.data(), profile.width()));
        const list<delay_peak> peaks = d_grid.peaks(profile, least);
        for (const delay_peak& peak : peaks)
            support.push_back({ peak.delay, peak.delay });
        if (!peaks.empty())
            support = joined(std::move(support), d_resolution);
        return !peaks.empty();
    }

    //! What a profile says of the variances: it is theirs, seen through the resolution.
    list<em::relevance<float>> evidence_of(const real_row& profile) const
    {
        const auto density = static_cast<float>(d_grid.step() / d_resolution);
        list<em::relevance<float>> evidence(d_grid.count());
        for (int tap = 0; tap < d_grid.count(); ++tap)
            evidence[tap] = { profile[tap] * square(density / d_seen.total_weight), density };
        return evidence;
    }

    //! The evidence of a fit; that of what it leaves, where it had no say.
    list<em::relevance<float>> evidence_of(const diffuse_fit& fit, const real_row& left) const
    {
        // Further out, dividing by the taper would only raise the noise.
        constexpr float least_taper = 0.01f;
        const real_row taper = taper_of(fit.support, d_grid);
        list<em::relevance<float>> evidence = evidence_of(left);
        for (int tap = 0; tap < d_grid.count(); ++tap) {
            if (fit.prior.variances[tap] > 0 && taper[tap] > least_taper)
                evidence[tap] = { evidence[tap].power + fit.taps.powers[tap] / taper[tap],
                                  fit.taps.determined[tap] };
            else if (left[tap] < d_needed.beside * fit.noise_var * d_seen.total_weight)
                evidence[tap] = {};
        }
        return evidence;
    }

    diffuse_fit solve(list<delay_window> support,
                      const list<em::relevance<float>>& evidence,
                      double noise_var,
                      const tap_fit& start = {}) const
    {
        const real_row taper = taper_of(support, d_grid);
        const float least =
            least_explained * static_cast<float>(d_seen.n_links * noise_var) / d_seen.total_weight;
        tap_prior prior{ d_grid,
                         pooled_variances(evidence, taper, d_resolution / d_grid.step(), least),
                         d_seen.prior_shares() };
        tap_fit taps = fit_taps(prior, d_seen, noise_var, start.gains);
        return { std::move(support), std::move(prior), std::move(taps), noise_var, {} };
    }

    diffuse_fit improve(diffuse_fit fit) const
    {
        // A noise variance this much lower calls for new variances.
        constexpr double fall = 0.7;
        for (int round = 1;; ++round) {
            const double assumed = std::exchange(fit.noise_var, noise_var_of(fit));
            const real_row left = d_seen.profile(d_grid, fit.taps.misfit.residual);
            list<delay_window> support = fit.support;
            const bool is_wider = widen(support, left, fit.noise_var);
            if (round == d_most_rounds || (!is_wider && fit.noise_var > fall * assumed))
                return fit;
            diffuse_fit next =
                solve(std::move(support), evidence_of(fit, left), fit.noise_var, fit.taps);
            if (cost_of(next) > cost_of(fit) - 1 && fit.noise_var > fall * assumed)
                return fit;
            fit = std::move(next);
        }
    }

    //! The scatter within carriers is the better guess while much is unexplained.
    double first_noise_var(double of_paths) const
    {
        if (d_seen.noise_var || d_seen.scatter.count < kernels::row_block)
            return of_paths;
        return std::clamp(d_seen.scatter.variance(), std::min(of_paths, d_seen.noise_floor),
                          of_paths);
    }

private:
    double noise_var_of(const diffuse_fit& fit) const
    {
        return d_seen.noise_var_given(fit.taps.misfit.energy, fit.taps.freedom);
    }
    double cost_of(const diffuse_fit& fit) const
    {
        return fit.taps.misfit.energy / fit.noise_var + fit.taps.complexity;
    }

    int d_most_rounds;
    const carrier_statistics& d_seen;
    const delay_search& d_search;
    const delay_grid& d_grid;
    double d_resolution;
    path_thresholds d_needed;
};

} // namespace

diffuse_fit fit_diffuse(const list<path>& seeds,
                        const complex_row& residual,
                        double noise_var,
                        const carrier_statistics& seen,
                        const delay_search& search,
                        fit_effort effort)
{
    list<delay_window> support = support_of(seeds, seen.carriers.resolution());
    const learner rough(seen, search, search.coarse, effort);
    noise_var = rough.first_noise_var(noise_var);
    rough.widen(support, seen.profile(search.coarse, residual), noise_var);
    double span = 0;
    for (const delay_window run : support)
        span += run.span() / seen.carriers.resolution() + 1;
    const delay_grid& grid = span < short_support ? search.close : search.coarse;
    const learner steps(seen, search, grid, effort);
    return steps.improve(
        steps.solve(std::move(support), steps.evidence_of(seen.profile(grid)), noise_var));
}

diffuse_fit fit_diffuse(const diffuse_fit& earlier,
                        const carrier_statistics& seen,
                        const delay_search& search,
                        fit_effort effort)
{
    const learner steps(seen, search, earlier.prior.grid, effort);
    const auto evidence = steps.evidence_of(earlier, real_row(earlier.prior.grid.count(), 0));
    return steps.improve(steps.solve(
        earlier.support, evidence,
        steps.first_noise_var(seen.noise_var.value_or(earlier.noise_var)), earlier.taps));
}

tap_prior
prior_around(const list<path>& paths, const carrier_statistics& seen, const delay_search& search)
{
    tap_prior prior{ search.coarse, real_row(search.coarse.count(), 0), seen.prior_shares() };
    for (const path& own : paths) {
        const real_row taper =
            taper_of({ { own.delay, own.delay } }, prior.grid, edge_decay / ray_spread);
        for (int tap = 0; tap < prior.grid.count(); ++tap)
            prior.variances[tap] += taper[tap] * own.variance;
    }
    return prior;
}

} // namespace gr::sparsechan
