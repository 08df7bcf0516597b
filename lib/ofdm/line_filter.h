// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cmath>
#include <complex>
#include <utility>
#include <vector>

namespace gr::sparsechan::ofdm {

//! A quantity that changes at a steady rate, but for a random walk of its level or of that rate.
template <class Value>
struct line {
    Value level{};
    Value rate{};

    line after(double time) const { return { level + rate * time, rate }; }
};

//! Variances that the two walks gain in unit time.
struct line_noise {
    double level = 0;
    double rate = 0;
};

//! The part of a Kalman filter for a `line` that does not depend on the measured values.
struct line_covariance {
    double level = 0, cross = 0, rate = 0;

    void advance(double time, line_noise noise)
    {
        const double walk = noise.rate * time;
        level += time * (2 * cross + time * (rate + walk / 3) + noise.level);
        cross += time * (rate + walk / 2);
        rate += walk;
    }

    struct gains {
        double level, rate;
        double innovation_weight; //!< The inverse of the innovation's variance.

        template <class Value>
        line<Value> correct(line<Value> predicted, Value innovation) const
        {
            return { predicted.level + innovation * level, predicted.rate + innovation * rate };
        }
    };

    //! Takes in a measurement of the level. \p weight is its inverse variance, and may be zero.
    gains measure(double weight)
    {
        const double kept = 1 / (1 + level * weight);
        const gains made{ level * weight * kept, cross * weight * kept, weight * kept };
        rate -= made.rate * cross;
        level *= kept;
        cross *= kept;
        return made;
    }
};

//! A Kalman smoother for any number of series that are measured at the same times.
class line_smoother
{
public:
    //! \p prior is the covariance at the first time.
    void design(const double* times,
                const std::vector<double>& weights,
                line_covariance prior,
                line_noise noise)
    {
        d_steps.resize(weights.size());
        d_log_determinant = 0;
        double determinant = 1;
        for (std::size_t i = 0; i < weights.size(); ++i) {
            step& now = d_steps[i];
            now.elapsed = i == 0 ? 0 : times[i] - times[i - 1];
            prior.advance(now.elapsed, noise);
            now.predicted = prior;
            determinant *= 1 + prior.level * weights[i];
            if (determinant > 1e100 || i + 1 == weights.size())
                d_log_determinant += std::log(std::exchange(determinant, 1));
            now.gains = prior.measure(weights[i]);
        }
        d_final = prior;
    }

    //! Up to a constant: -log likelihood of complex values, and twice that of real ones.
    template <class Value>
    double cost(const Value* values, line<Value> start) const
    {
        double total = d_log_determinant;
        for (const step& now : d_steps) {
            start = start.after(now.elapsed);
            const Value innovation = *values++ - start.level;
            total += std::norm(innovation) * now.gains.innovation_weight;
            start = now.gains.correct(start, innovation);
        }
        return total;
    }

    //! The Bryson-Frazier form, which inverts no covariance.
    template <class Value>
    void smooth(const Value* values, line<Value> start, line<Value>* out) const
    {
        for (std::size_t i = 0; i < d_steps.size(); ++i) {
            out[i] = start.after(d_steps[i].elapsed);
            start = d_steps[i].gains.correct(out[i], values[i] - out[i].level);
        }
        line<Value> pull;
        for (std::size_t i = d_steps.size(); i-- > 0;) {
            const step& now = d_steps[i];
            pull.level += (values[i] - out[i].level) * now.gains.innovation_weight -
                          pull.level * now.gains.level - pull.rate * now.gains.rate;
            out[i].level += pull.level * now.predicted.level + pull.rate * now.predicted.cross;
            out[i].rate += pull.level * now.predicted.cross + pull.rate * now.predicted.rate;
            pull.rate += pull.level * now.elapsed;
        }
    }

    double rate_variance() const { return d_final.rate; }

private:
    struct step {
        double elapsed;
        line_covariance predicted;
        line_covariance::gains gains;
    };

    std::vector<step> d_steps;
    line_covariance d_final;
    double d_log_determinant = 0;
};

} // namespace gr::sparsechan::ofdm
