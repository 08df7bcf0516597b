// SPDX-License-Identifier: GPL-3.0-or-later
// What several ports have sent, given a cell at each antenna. Highway includes this once for each
// instruction set.
#if defined(SPARSECHAN_STREAMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPARSECHAN_STREAMS_INL_H
#undef SPARSECHAN_STREAMS_INL_H
#else
#define SPARSECHAN_STREAMS_INL_H
#endif

#include "kernels/link_math.h"
#include "kernels/posteriors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {

template <int ports, class Value = cvec>
using per_port = std::array<Value, ports>;
template <int ports>
using port_matrix = per_port<ports, per_port<ports>>;

//! -log p(cells | x) = x^H gram x - 2 Re(x^H match), up to a constant.
template <int ports>
struct stream_evidence {
    HWY_INLINE stream_evidence()
    {
        match.fill(czero());
        gram.fill(match);
    }

    HWY_INLINE void add_antenna(const per_port<ports>& response, cvec cell, vec precision)
    {
        for (int p = 0; p < ports; ++p) {
            const cvec weighted = scaled(response[p], precision);
            match[p] = match[p] + conj_times(weighted, cell);
            for (int q = 0; q < ports; ++q)
                gram[p][q] = gram[p][q] + conj_times(weighted, response[q]);
        }
    }

    per_port<ports> match;
    port_matrix<ports> gram;
};

template <int ports>
struct stream_moments {
    per_port<ports> mean;
    //! [p][q] is the mean of x[p] conj(x[q]), about their means.
    port_matrix<ports> covariance;
};

template <int ports>
HWY_INLINE per_port<ports> times(const port_matrix<ports>& matrix, const per_port<ports>& column)
{
    per_port<ports> made;
    for (int p = 0; p < ports; ++p) {
        made[p] = czero();
        for (int q = 0; q < ports; ++q)
            made[p] = plus_times(made[p], matrix[p][q], column[q]);
    }
    return made;
}

//! The posterior's covariance under Gaussian priors of these precisions, by Gauss and Jordan.
template <int ports>
struct gaussian_streams {
    HWY_INLINE gaussian_streams(const port_matrix<ports>& gram, const per_port<ports, vec>& priors)
        : covariance(gram), determinant(all(1))
    {
        // With fewer antennas than ports, rounding must not make a pivot negative.
        constexpr float rounding = 1e-6f;
        port_matrix<ports>& m = covariance;
        for (int p = 0; p < ports; ++p)
            m[p][p] = { hn::MulAdd(m[p][p].re, all(1 + rounding), priors[p]), zero() };
        for (int p = 0; p < ports; ++p) {
            const vec pivot = hn::Max(m[p][p].re, priors[p]), inverse = all(1) / pivot;
            determinant = determinant * (pivot / priors[p]);
            m[p][p] = { all(1), zero() };
            for (int q = 0; q < ports; ++q)
                m[p][q] = scaled(m[p][q], inverse);
            for (int row = 0; row < ports; ++row) {
                if (row == p)
                    continue;
                const cvec factor = m[row][p];
                m[row][p] = czero();
                for (int q = 0; q < ports; ++q)
                    m[row][q] = minus_times(m[row][q], factor, m[p][q]);
            }
        }
    }

    port_matrix<ports> covariance;
    //! Over the priors'.
    vec determinant;
};

//! Each port by itself, with the others taken for Gaussian noise.
template <int ports>
struct separated_streams {
    HWY_INLINE separated_streams(const port_matrix<ports>& gram, float data_power)
    {
        const vec prior = all(1 / data_power);
        per_port<ports, vec> priors;
        priors.fill(prior);
        const gaussian_streams<ports> posterior(gram, priors);
        determinant = posterior.determinant;
        for (int p = 0; p < ports; ++p) {
            const vec error = posterior.covariance[p][p].re;
            precisions[p] = ports == 1 ? gram[0][0].re : hn::Max(all(1) / error - prior, zero());
            const vec unbiasing = inverse_or_zero(error * precisions[p]);
            for (int q = 0; q < ports; ++q)
                unmixing[p][q] = scaled(posterior.covariance[p][q], unbiasing);
        }
    }

    //! From the matches to unbiased cells.
    port_matrix<ports> unmixing;
    per_port<ports, vec> precisions;
    vec determinant;
};

/*!
 * Decides on each separated stream. One step of expectation propagation then joins the decisions,
 * so that what they leave of the cells is noise, and not each other's errors.
 */
template <int ports>
HWY_INLINE stream_moments<ports> linear_posterior(const stream_evidence<ports>& seen,
                                                  const separated_streams<ports>& streams,
                                                  const point_set& points,
                                                  mask is_ignored)
{
    // The share of its cell's variance that a Gaussian which stands for a decision may have.
    constexpr float least_share = 1e-6f, most_share = 0.8f;
    const per_port<ports> cells = times<ports>(streams.unmixing, seen.match);
    stream_moments<ports> made;
    per_port<ports, vec> priors;
    for (int p = 0; p < ports; ++p) {
        const moments own = any_posterior(points, cells[p], streams.precisions[p], is_ignored);
        made.mean[p] = own.mean;
        made.covariance[p][p] = { own.variance, zero() };
        if constexpr (ports > 1) {
            const vec share = hn::Min(
                hn::Max(own.variance * streams.precisions[p], all(least_share)), all(most_share));
            const vec odds = share / (all(1) - share);
            made.mean[p] = plus_scaled(own.mean, own.mean - cells[p], odds);
            priors[p] = hn::Max(streams.precisions[p] / odds, all(1 / points.mean_energy));
        }
    }
    if constexpr (ports > 1) {
        made.covariance = gaussian_streams<ports>(seen.gram, priors).covariance;
        per_port<ports> left = times<ports>(seen.gram, made.mean);
        for (int p = 0; p < ports; ++p)
            left[p] = seen.match[p] - left[p];
        const per_port<ports> change = times<ports>(made.covariance, left);
        for (int p = 0; p < ports; ++p)
            made.mean[p] = made.mean[p] + change[p];
    }
    return made;
}

/*!
 * Weighs every choice of points. The log-likelihood is linear in a choice's values, and their means
 * are the moments. \p costs has room for a vector for each choice.
 */
template <int ports>
HWY_INLINE stream_moments<ports>
joint_posterior(const stream_evidence<ports>& seen, const list<float>& choices, float* costs)
{
    constexpr int n_values = ports * (ports + 2);
    // In nats, behind the best: a choice that is so far off on all lanes adds nothing.
    constexpr float negligible = 14;
    const auto n_choices = static_cast<std::ptrdiff_t>(choices.size() / n_values);
    std::array<vec, n_values> factors, means;
    for (int p = 0, pair = 3 * ports; p < ports; ++p) {
        factors[2 * p] = seen.match[p].re * all(-2);
        factors[2 * p + 1] = seen.match[p].im * all(-2);
        factors[2 * ports + p] = seen.gram[p][p].re;
        for (int q = p + 1; q < ports; ++q) {
            factors[pair++] = seen.gram[p][q].re * all(2);
            factors[pair++] = seen.gram[p][q].im * all(-2);
        }
    }
    vec least = all(std::numeric_limits<float>::max()), total = zero();
    for (std::ptrdiff_t choice = 0; choice < n_choices; ++choice) {
        vec cost = zero();
        for (int value = 0; value < n_values; ++value)
            cost = hn::MulAdd(factors[value], all(choices[choice * n_values + value]), cost);
        store(cost, costs + choice * lanes);
        least = hn::Min(least, cost);
    }
    means.fill(zero());
    for (std::ptrdiff_t choice = 0; choice < n_choices; ++choice) {
        const vec behind = load(costs + choice * lanes) - least;
        const mask counts = behind < all(negligible);
        if (hn::AllFalse(tag(), counts))
            continue;
        const vec odds = hn::IfThenElseZero(counts, exp2(behind * all(-log2_e)));
        total = total + odds;
        for (int value = 0; value < n_values; ++value)
            means[value] = hn::MulAdd(odds, all(choices[choice * n_values + value]), means[value]);
    }

    // Where one choice stands alone, rounding must not pass for doubt.
    const vec share = all(1) / total, is_doubtful = hn::IfThenElseZero(total > all(1), all(1));
    stream_moments<ports> made;
    for (int p = 0; p < ports; ++p)
        made.mean[p] = scaled({ means[2 * p], means[2 * p + 1] }, share);
    for (int p = 0, pair = 3 * ports; p < ports; ++p) {
        made.covariance[p][p] = { (means[2 * ports + p] * share - norm(made.mean[p])) * is_doubtful,
                                  zero() };
        for (int q = p + 1; q < ports; ++q, pair += 2) {
            const cvec own = scaled(scaled({ means[pair], means[pair + 1] }, share) -
                                        conj_times(made.mean[p], made.mean[q]),
                                    is_doubtful);
            made.covariance[q][p] = own;
            made.covariance[p][q] = { own.re, hn::Neg(own.im) };
        }
    }
    return made;
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
