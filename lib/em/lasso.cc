// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/lasso.h"

#include <algorithm>

namespace gr::sparsechan::em {
namespace {

//! A tap has settled when its step moves M h by less than this share of |y|.
constexpr double settled = 1e-11;
constexpr int max_support_rounds = 200;
//! A round takes in as many zero taps as there are others, but at least so many.
constexpr std::size_t least_newcomers = 16;
//! A Newton step that must be cut to less is left to the sweeps.
constexpr double least_step_share = 1e-3;

//! std::abs guards against overflow, at several times the cost.
template <class T>
double magnitude(T value)
{
    return dimensions<T> == 1 ? std::abs(std::real(value)) : std::sqrt(std::norm(value));
}

/*!
 * The problem on a few taps. Coordinate descent finds which of them are zero; Newton's method on
 * the others does what would take it thousands of sweeps when columns are correlated.
 */
template <class T>
class working_set
{
public:
    working_set(matrix<T> gram, const vector<T>& match, vector<double> kinks, vector<T> start)
        : d_gram(std::move(gram)), d_kinks(std::move(kinks)), d_h(std::move(start)),
          d_gradient(match - product<T>(d_gram, d_h))
    {
    }

    const vector<T>& solve(double tolerance)
    {
        // The sweeps of a round cost about as much as its Newton step.
        const Index sweeps = 4 + d_h.size() * dimensions<T> / 16;
        for (int round = 0; round < max_support_rounds; ++round) {
            for (Index i = 0; i < sweeps; ++i)
                if (sweep() <= tolerance * tolerance)
                    return d_h;
            newton_step();
        }
        return d_h;
    }

private:
    //! Returns the largest squared change of M h that one tap made.
    double sweep()
    {
        double largest = 0;
        for (Index j = 0; j < d_h.size(); ++j) {
            const double curvature = std::real(d_gram(j, j));
            const T free = d_gradient[j] + curvature * d_h[j];
            const double size = magnitude(free);
            const T next = size > d_kinks[j] ? free * ((1 - d_kinks[j] / size) / curvature) : T{};
            const T step = next - d_h[j];
            if (step == T{})
                continue;
            d_h[j] = next;
            d_gradient -= step * d_gram.col(j);
            largest = std::max(largest, std::norm(step) * curvature);
        }
        return largest;
    }

    //! Coordinates are real: first each tap's size, then for complex taps the arc across it.
    void newton_step()
    {
        const index_list used = support(d_h);
        const Index count = used.size();
        vector<T> phase(count);
        vector<double> size(count), gradient(dimensions<T> * count);
        matrix<double> hessian(gradient.size(), gradient.size());
        for (Index i = 0; i < count; ++i) {
            size[i] = magnitude(d_h[used[i]]);
            phase[i] = d_h[used[i]] / size[i];
        }
        for (Index j = 0; j < count; ++j) {
            for (Index i = 0; i < count; ++i) {
                const T entry = Eigen::numext::conj(phase[i]) * d_gram(used[i], used[j]) * phase[j];
                hessian(i, j) = std::real(entry);
                if constexpr (dimensions<T> == 2) {
                    hessian(count + i, count + j) = entry.real();
                    hessian(count + i, j) = entry.imag();
                    hessian(i, count + j) = -entry.imag();
                }
            }
            const T turned = Eigen::numext::conj(phase[j]) * d_gradient[used[j]];
            gradient[j] = std::real(turned) - d_kinks[used[j]];
            if constexpr (dimensions<T> == 2) {
                gradient[count + j] = turned.imag();
                hessian(count + j, count + j) += d_kinks[used[j]] / size[j];
            }
        }

        const vector<double> move = descend_to_face(std::move(hessian), std::move(gradient), size);
        vector<T> step = vector<T>::Zero(d_h.size());
        for (Index i = 0; i < count; ++i) {
            step[used[i]] = phase[i] * move[i];
            if constexpr (dimensions<T> == 2)
                step[used[i]] += phase[i] * T(0, move[count + i]);
            if (move[i] == -size[i])
                step[used[i]] = -d_h[used[i]];
        }
        take_downhill_part(step);
    }

    //! Minimises the quadratic model. A tap whose size reaches zero on the way stays there.
    static vector<double>
    descend_to_face(matrix<double> hessian, vector<double> gradient, const vector<double>& size)
    {
        // With more taps than rows, this sends the step along the null space until one drops out.
        hessian.diagonal() *= 1 + 1e-11;
        cholesky<double> factor(hessian);
        vector<double> move = vector<double>::Zero(gradient.size());
        while (factor.ok()) {
            const vector<double> step = factor.solve(gradient);
            double reach = 1;
            Index blocking = -1;
            for (Index i = 0; i < size.size(); ++i) {
                if (step[i] < 0 && size[i] + move[i] + reach * step[i] < 0) {
                    reach = std::max(0.0, (size[i] + move[i]) / -step[i]);
                    blocking = i;
                }
            }
            move += reach * step;
            if (blocking < 0)
                break;
            gradient *= 1 - reach;
            for (Index i = blocking; i < move.size(); i += size.size()) {
                const double end = i == blocking ? -size[i] : 0;
                gradient -= (end - move[i]) * hessian.col(i);
                move[i] = end;
                factor.remove(i);
            }
        }
        return move;
    }

    void take_downhill_part(const vector<T>& step)
    {
        const vector<T> bend = product<T>(d_gram, step);
        const double slope = std::real(step.dot(d_gradient)), curvature = std::real(step.dot(bend));
        for (double share = 1; share > least_step_share; share /= 2) {
            double rise = share * (share * curvature / 2 - slope);
            for (Index j = 0; j < d_h.size(); ++j)
                rise += d_kinks[j] * (magnitude(d_h[j] + share * step[j]) - magnitude(d_h[j]));
            if (rise <= 0) {
                d_h += share * step;
                d_gradient -= share * bend;
                return;
            }
        }
    }

    matrix<T> d_gram;
    vector<double> d_kinks;
    vector<T> d_h;
    vector<T> d_gradient; //!< M^H y - G h
};

//! The zero taps that the data pull hardest past their kinks, \p most of them at most.
template <class T>
index_list newcomers(const regression<T>& problem,
                     const ArrayXd& kinks,
                     const vector<T>& h,
                     double tolerance,
                     std::size_t most)
{
    const vector<T> gradient = problem.correlation(h);
    std::vector<std::pair<double, Index>> ranked;
    for (Index j = 0; j < h.size(); ++j) {
        if (h[j] != T{} || magnitude(gradient[j]) <= kinks[j])
            continue;
        const double excess =
            (magnitude(gradient[j]) - kinks[j]) / std::sqrt(problem.diagonal()[j]);
        if (excess > 2 * tolerance)
            ranked.emplace_back(-excess, j);
    }
    std::sort(ranked.begin(), ranked.end());
    index_list chosen;
    for (std::size_t i = 0; i < std::min(most, ranked.size()); ++i)
        chosen.push_back(ranked[i].second);
    return chosen;
}

} // namespace

template <class T>
void solve_lasso(regression<T>& problem, const ArrayXd& kinks, const ArrayXd& weights, vector<T>& h)
{
    const double tolerance = settled * std::sqrt(problem.energy());
    index_list taps = support(h);
    for (int round = 0; round < max_support_rounds; ++round) {
        matrix<T> gram = problem.gram(taps);
        for (Index i = 0; i < gram.cols(); ++i)
            gram(i, i) += weights[taps[i]];
        working_set<T> set(std::move(gram), gather(problem.match(), taps),
                           gather<double>(kinks.matrix(), taps), gather(h, taps));
        const vector<T>& solved = set.solve(tolerance);
        for (Index i = 0; i < solved.size(); ++i)
            h[taps[i]] = solved[i];

        taps = support(h);
        const index_list added =
            newcomers(problem, kinks, h, tolerance, std::max(least_newcomers, taps.size()));
        if (added.empty())
            return;
        taps.insert(taps.end(), added.begin(), added.end());
    }
}

template void solve_lasso(regression<double>&, const ArrayXd&, const ArrayXd&, vector<double>&);
template void solve_lasso(regression<complex>&, const ArrayXd&, const ArrayXd&, vector<complex>&);

} // namespace gr::sparsechan::em
