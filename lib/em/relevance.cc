// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/relevance.h"

#include "em/relevance_rule.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace gr::sparsechan::em {
namespace {

//! The penalty of a tap when nearly all are in use. Any less, and some would dither for ever.
constexpr double least_penalty = 0.05;
//! The taps in use explain all but this share of a column that adds nothing to them.
constexpr double dependent = 1e-10;
constexpr int max_rounds = 50;
//! The log-odds against taps that are not sparse at all.
constexpr double tied_penalty = 3;
//! Up to this many taps, that is always tried.
constexpr Index cheap_taps = 128;
//! In nats: what a tap pays for its variance, and what a trial must gain to be kept.
constexpr double variance_penalty = 1.25, least_gain = 0.1;
//! A round adds as many taps as there are, and an exploration half as many; but at least these.
constexpr Index least_batch = 8, least_explored = 12;
constexpr int exploring_rounds = 3, most_refits = 8;
//! Weights have settled when they change by less: a tied one, and each tap's own.
constexpr double tied_tolerance = 0.02, own_tolerance = 0.1;
//! Of a column's energy: a smaller weight is lost in rounding, and a tied one that is larger
//! leaves no tap.
constexpr double least_weight = 1e-13, most_tied_weight = 1e3;

template <class T>
cholesky<T> posterior_precision(regression<T>& problem, const relevant_taps& prior)
{
    matrix<T> precision = problem.gram(prior.taps);
    for (Index i = 0; i < precision.cols(); ++i)
        precision(i, i) += std::max(prior.weights[i], least_weight * std::real(precision(i, i)));
    return cholesky<T>(std::move(precision));
}

/*!
 * Tipping and Faul's analysis of the evidence: given the other taps, one with correlation q and
 * unexplained column energy s stands at z = |q|^2 / (s noise_var). Its best weight is s / (z - 1),
 * which adds d (z - 1 - log z) / 2 to the log-evidence.
 */
template <class T>
class evidence_search
{
public:
    evidence_search(regression<T>& problem, std::optional<double> noise_var, relevant_taps start)
        : d_problem(&problem), d_noise_var(noise_var), d_prior(std::move(start))
    {
    }

    const relevant_taps& prior() const { return d_prior; }

    //! Adds and drops taps until no single change pays.
    void settle()
    {
        prune();
        for (int round = 0; round < max_rounds && grow(std::max<Index>(size(), least_batch));
             ++round) {
            const Index grown = size();
            prune();
            if (size() < grown && stalled())
                break;
        }
    }

    //! Settles, then explores for as long as that helps.
    void search()
    {
        settle();
        for (int round = 0; round < max_rounds; ++round) {
            evidence_search trial = *this;
            trial.explore();
            trial.retreat(size() + 1);
            if (!(trial.score() > score() + least_gain))
                return;
            *this = std::move(trial);
        }
    }

    //! MacKay's rule for the one weight of a tied prior.
    void refit_tied(int passes)
    {
        for (int pass = 0; pass < passes; ++pass) {
            const cholesky<T> factor = posterior_precision(*d_problem, d_prior);
            update_mean(factor);
            const double weight = d_prior.weights[0];
            const double learned = size() - weight * factor.whitener().squaredNorm();
            const double next =
                1 /
                relevance<double>{ d_mean.squaredNorm() / noise_var(), learned }.next_variance();
            if (!(next > 0 && next < most_tied_weight * d_problem->diagonal().sum()))
                return;
            d_prior.weights.assign(size(), next);
            if (std::abs(next / weight - 1) < tied_tolerance)
                return;
        }
    }

    double score()
    {
        const cholesky<T> factor = posterior_precision(*d_problem, d_prior);
        update_mean(factor);
        double cost = d_problem->observations() * std::log(noise_var()) + d_misfit / noise_var() +
                      factor.log_determinant();
        double penalties = 0;
        for (Index i = 0; i < size(); ++i) {
            cost -= std::log(d_prior.weights[i]);
            penalties += penalty(i + 1);
        }
        return -dimensions<T> * cost / 2 - (d_prior.tied ? tied_penalty : penalties);
    }

private:
    Index size() const { return d_prior.taps.size(); }

    double noise_var() const
    {
        return std::max(d_noise_var.value_or(d_misfit / d_problem->observations()),
                        d_problem->noise_floor());
    }

    static double gain(double z) { return z > 1 ? dimensions<T> * (z - 1 - std::log(z)) / 2 : 0; }

    //! The log-odds against an n-th tap if all counts are as likely, and more for its variance.
    double penalty(Index n) const
    {
        const double odds = static_cast<double>(d_problem->taps() - n + 1) / n;
        return d_free ? least_penalty : std::max(least_penalty, variance_penalty + std::log(odds));
    }

    //! Lets in many taps for nothing, then settles: some pay only together, or in another's place.
    void explore()
    {
        d_free = true;
        const Index batch = std::max<Index>(size() / 2, least_explored);
        for (int round = 0; round < exploring_rounds && grow(batch); ++round)
            prune();
        d_free = false;
        settle();
    }

    //! Tries the stronger half of the taps, and so on down to \p fewest: noise can lock itself in.
    void retreat(Index fewest)
    {
        evidence_search part = *this;
        while (part.size() > std::max<Index>(fewest, 1)) {
            for (Index keep = part.size() / 2; part.size() > keep;) {
                const std::vector<double>& weights = part.d_prior.weights;
                const auto shrinkage = [&](Index i) {
                    return weights[i] / d_problem->diagonal()[part.d_prior.taps[i]];
                };
                Index weakest = 0;
                for (Index i = 1; i < part.size(); ++i)
                    weakest = shrinkage(i) > shrinkage(weakest) ? i : weakest;
                part.forget(weakest);
            }
            evidence_search trial = part;
            trial.settle();
            if (trial.score() > score())
                *this = std::move(trial);
        }
    }

    //! The last tap moves into the gap.
    void forget(Index place)
    {
        d_prior.taps[place] = d_prior.taps.back();
        d_prior.weights[place] = d_prior.weights.back();
        d_prior.taps.pop_back();
        d_prior.weights.pop_back();
    }

    bool stalled()
    {
        const double before = std::exchange(d_last_score, score());
        return std::abs(d_last_score - before) < least_penalty;
    }

    void update_mean(const cholesky<T>& factor)
    {
        const vector<T> match = gather(d_problem->match(), d_prior.taps);
        d_mean = factor.solve(match);
        d_misfit = d_problem->energy() - std::real(match.dot(d_mean));
    }

    //! Adds the best tap, up to \p most times, while it pays. Returns whether any did.
    bool grow(Index most)
    {
        regression<T>& problem = *d_problem;
        const Index before = size();
        const Index room = problem.observations() - (d_noise_var ? 0 : 1);
        const Index limit = std::min({ before + most, problem.taps(), room });
        if (limit <= before)
            return false;

        // Column i of `shared` is what the i-th tap in use, made orthogonal, shares with all taps.
        const cholesky<T> factor = posterior_precision(problem, d_prior);
        update_mean(factor);
        matrix<T> shared(problem.taps(), limit);
        for (Index i = 0; i < before; ++i)
            shared.col(i) = problem.gram_column(d_prior.taps[i]);
        vector<T> q = problem.match() - product<T>(shared.leftCols(before), d_mean);
        shared.leftCols(before) = factor.whiten(shared.leftCols(before).adjoint()).adjoint();
        ArrayXd s = problem.diagonal();
        for (Index i = 0; i < before; ++i) {
            s -= shared.col(i).array().abs2();
            s[d_prior.taps[i]] = 0;
        }

        while (size() < limit) {
            Index best = 0;
            double explained = 0;
            for (Index j = 0; j < s.size(); ++j) {
                if (s[j] > dependent * problem.diagonal()[j] &&
                    std::norm(q[j]) > explained * s[j]) {
                    explained = std::norm(q[j]) / s[j];
                    best = j;
                }
            }
            const double z = explained / noise_var();
            if (gain(z) <= penalty(size() + 1))
                break;
            const double weight = s[best] / (z - 1), pivot = std::sqrt(s[best] + weight);
            const vector<T> overlap = shared.row(best).head(size()).adjoint();
            auto fresh = shared.col(size());
            fresh = (problem.gram_column(best) - product<T>(shared.leftCols(size()), overlap)) *
                    (1 / pivot);
            const T amount = q[best] / pivot;
            q -= amount * fresh;
            s -= fresh.array().abs2();
            s[best] = 0;
            d_misfit -= std::norm(amount);
            d_prior.taps.push_back(best);
            d_prior.weights.push_back(weight);
        }
        return size() > before;
    }

    //! Refits the weights by MacKay's rule, and drops the taps that do not pay.
    void prune()
    {
        for (int pass = 0; pass < most_refits; ++pass) {
            const cholesky<T> factor = posterior_precision(*d_problem, d_prior);
            update_mean(factor);
            matrix<T> covariance = gram_of<T>(factor.whitener());
            const Index before = size();
            while (drop_weakest(covariance)) {
            }
            double change = 0;
            for (Index i = 0; i < size(); ++i) {
                double& weight = d_prior.weights[i];
                const auto own = relevance<double>::of(std::norm(d_mean[i]) / noise_var(),
                                                       std::real(covariance(i, i)), 1 / weight);
                const double next = 1 / own.next_variance();
                change = std::max(change, std::abs(next / weight - 1));
                weight = next;
            }
            if (size() == before && change < own_tolerance)
                return;
        }
    }

    //! The top left corner of \p covariance stays that of the taps in use.
    bool drop_weakest(matrix<T>& covariance)
    {
        Index weakest = -1;
        double least = HUGE_VAL;
        for (Index i = 0; i < size(); ++i) {
            const double variance = std::real(covariance(i, i));
            const double learned = 1 - d_prior.weights[i] * variance;
            const double z = variance > 0 && learned > dependent
                                 ? std::norm(d_mean[i]) / (variance * learned * noise_var())
                                 : 0;
            if (z < least) {
                least = z;
                weakest = i;
            }
        }
        if (weakest < 0 || gain(least) > penalty(size()))
            return false;

        const Index last = size() - 1;
        const vector<T> column = covariance.col(weakest).head(size());
        const double precision = 1 / std::real(column[weakest]);
        d_misfit += std::norm(d_mean[weakest]) * precision;
        d_mean.head(size()) -= T(d_mean[weakest] * precision) * column;
        for (Index i = 0; i < size(); ++i)
            covariance.col(i).head(size()) -= (Eigen::numext::conj(column[i]) * precision) * column;
        covariance.col(weakest) = covariance.col(last);
        covariance.row(weakest) = covariance.row(last);
        d_mean[weakest] = d_mean[last];
        forget(weakest);
        return true;
    }

    regression<T>* d_problem;
    std::optional<double> d_noise_var;
    relevant_taps d_prior;
    bool d_free = false;
    double d_last_score = -HUGE_VAL;
    vector<T> d_mean;
    double d_misfit = 0; //!< |y - M mean|^2 + sum of weights |mean|^2
};

} // namespace

template <class T>
double learn_relevance(regression<T>& problem,
                       const std::optional<double>& noise_var,
                       relevant_taps& prior)
{
    evidence_search<T> best(problem, noise_var, prior);
    if (!prior.taps.empty()) {
        prior.tied ? best.refit_tied(1) : best.settle();
        prior = best.prior();
        return best.score();
    }

    // A noise variance that falls as taps come in keeps early mistakes out, so begin with that.
    if (noise_var) {
        evidence_search<T> annealed(problem, std::nullopt, {});
        annealed.search();
        best = { problem, noise_var, annealed.prior() };
    }
    best.search();

    const Index taps = problem.taps(), used = best.prior().taps.size();
    if (taps <= problem.observations() && (taps <= cheap_taps || used > taps / 8)) {
        relevant_taps all{ index_list(taps), std::vector(taps, problem.diagonal().mean()), true };
        std::iota(all.taps.begin(), all.taps.end(), 0);
        evidence_search<T> dense(problem, noise_var, std::move(all));
        dense.refit_tied(most_refits);
        if (dense.score() > best.score())
            best = std::move(dense);
    }
    prior = best.prior();
    return best.score();
}

template <class T>
vector<T> posterior_mean(regression<T>& problem, const relevant_taps& prior)
{
    const vector<T> mean =
        posterior_precision(problem, prior).solve(gather(problem.match(), prior.taps));
    vector<T> h = vector<T>::Zero(problem.taps());
    for (Index i = 0; i < mean.size(); ++i)
        h[prior.taps[i]] = mean[i];
    return h;
}

template double learn_relevance(regression<double>&, const std::optional<double>&, relevant_taps&);
template double learn_relevance(regression<complex>&, const std::optional<double>&, relevant_taps&);
template vector<double> posterior_mean(regression<double>&, const relevant_taps&);
template vector<complex> posterior_mean(regression<complex>&, const relevant_taps&);

} // namespace gr::sparsechan::em
