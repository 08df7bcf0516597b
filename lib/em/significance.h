// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <cmath>

//! Tests against chance. Evidence is in nats: noise reaches x with a probability of about exp(-x).
namespace gr::sparsechan::em {

//! -log of the false-alarm rates that the estimator works at.
namespace one_in {
constexpr double fifty = 3.9, three_hundred = 5.7, five_hundred = 6.2, thousand = 6.9,
                 ten_thousand = 9.2, million = 13.8;
} // namespace one_in

//! A sum of squared errors, and how many noise variances it should be.
struct error_sum {
    double energy = 0;
    double count = 0;

    double variance() const { return energy / count; }
    error_sum& operator+=(error_sum other)
    {
        energy += other.energy;
        count += other.count;
        return *this;
    }
};

//! What a sum of \p count complex noise powers of unit mean passes at this false-alarm rate.
inline double most_by_chance(double count, double nats)
{
    return count + std::sqrt(2 * count * nats) + 2 * nats / 3;
}

//! The same for the powers of a few links, and exact: for one it is \p nats.
inline double sum_by_chance(int count, double nats)
{
    // The sum passes x with probability exp(-x) (1 + x + ... + x^(count - 1) / (count - 1)!).
    constexpr int newton_steps = 2;
    double level = count > 1 ? most_by_chance(count, nats) : nats;
    for (int step = 0; step < newton_steps && count > 1; ++step) {
        double term = 1, series = 1;
        for (int order = 1; order < count; ++order)
            series += term *= level / order;
        level -= (level - std::log(series) - nats) * series / term;
    }
    return level;
}

//! The square of the deviations that a real Gaussian passes, either way, at this false-alarm rate.
constexpr double squared_deviations(double nats) { return 2 * nats - 3; }

//! The evidence that the variance of \p own is more than \p factor times that of \p usual: the
//! log-likelihood ratio of the F-test.
inline double evidence_of_excess(error_sum own, error_sum usual, double factor = 1)
{
    own.energy /= factor;
    if (!(own.count > 0 && usual.count > 0 && own.energy * usual.count > usual.energy * own.count))
        return 0;
    const double pooled = (own.energy + usual.energy) / (own.count + usual.count);
    return own.count * std::log(pooled / own.variance()) +
           usual.count * std::log(pooled / std::max(usual.variance(), 1e-30 * pooled));
}

} // namespace gr::sparsechan::em
