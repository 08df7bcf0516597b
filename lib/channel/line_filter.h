// SPDX-License-Identifier: GPL-3.0-or-later
// Kalman's filter and smoother for what changes at a steady rate, but for a random walk.
#pragma once

#include "kernels/row_math.h"

#include <cmath>

namespace gr::sparsechan {

inline double plus(double value, double other, double factor) { return value + factor * other; }
inline complex_row plus(const complex_row& row, const complex_row& other, double factor)
{
    return kernels::row_math().plus(row, other, static_cast<float>(factor));
}

//! The value is a number or a complex row.
template <class Value>
struct line {
    Value level{};
    Value rate{};

    Value at(double time) const { return plus(level, rate, time); }
};

//! Variances that the walks of the level and of the rate gain in unit time.
struct line_noise {
    double level = 0;
    double rate = 0;
};

//! The part of the filter that does not depend on the measured values.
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
        void correct(line<Value>& state, const Value& innovation) const
        {
            state = { plus(state.level, innovation, level), plus(state.rate, innovation, rate) };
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

template <class Value>
class line_filter
{
public:
    line_filter(line<Value> start, line_covariance prior)
        : state(std::move(start)), covariance(prior)
    {
    }

    void advance(double time, line_noise noise)
    {
        state.level = state.at(time);
        covariance.advance(time, noise);
    }

    //! \p innovation is the measured value less the level.
    line_covariance::gains measure(const Value& innovation, double weight)
    {
        d_determinant *= 1 + covariance.level * weight;
        if (d_determinant > largest_product)
            d_log_determinant += std::log(std::exchange(d_determinant, 1));
        const line_covariance::gains gains = covariance.measure(weight);
        gains.correct(state, innovation);
        return gains;
    }

    //! Of the innovations' covariance, in units of the measurements' own.
    double log_determinant() const { return d_log_determinant + std::log(d_determinant); }

    line<Value> state;
    line_covariance covariance;

private:
    static constexpr double largest_product = 1e100;

    double d_determinant = 1, d_log_determinant = 0;
};

//! A filter that remembers its steps, so that it can smooth them afterwards. That is slower.
template <class Value>
class line_smoother : public line_filter<Value>
{
public:
    using line_filter<Value>::line_filter;

    void advance(double time, line_noise noise)
    {
        line_filter<Value>::advance(time, noise);
        d_elapsed += time;
    }

    line_covariance::gains measure(const Value& innovation, double weight)
    {
        d_steps.push_back(
            { this->state, innovation, std::exchange(d_elapsed, 0), this->covariance, {} });
        return d_steps.back().gains = line_filter<Value>::measure(innovation, weight);
    }

    //! The line at each measurement, given all: the Bryson-Frazier form, which inverts nothing.
    list<line<Value>> smooth() const
    {
        list<line<Value>> out(d_steps.size());
        const Value nothing = plus(this->state.level, this->state.level, -1);
        line<Value> pull{ nothing, nothing };
        for (std::size_t i = d_steps.size(); i-- > 0;) {
            const step& now = d_steps[i];
            pull.level = plus(
                plus(plus(pull.level, pull.level, -now.gains.level), pull.rate, -now.gains.rate),
                now.innovation, now.gains.innovation_weight);
            const line_covariance& doubt = now.covariance;
            out[i] = {
                plus(plus(now.predicted.level, pull.level, doubt.level), pull.rate, doubt.cross),
                plus(plus(now.predicted.rate, pull.level, doubt.cross), pull.rate, doubt.rate)
            };
            pull.rate = plus(pull.rate, pull.level, now.elapsed);
        }
        return out;
    }

private:
    struct step {
        line<Value> predicted;
        Value innovation;
        double elapsed;
        line_covariance covariance;
        line_covariance::gains gains;
    };

    list<step> d_steps;
    double d_elapsed = 0;
};

} // namespace gr::sparsechan
