// SPDX-License-Identifier: GPL-3.0-or-later
// The sums over a symbol's carriers. Highway includes this once for each instruction set.
#if defined(SPARSECHAN_SYMBOL_TOTALS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPARSECHAN_SYMBOL_TOTALS_INL_H
#undef SPARSECHAN_SYMBOL_TOTALS_INL_H
#else
#define SPARSECHAN_SYMBOL_TOTALS_INL_H
#endif

#include "kernels/posteriors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {

//! Becomes `symbol_sums`. All that it is given is weighted by its noise.
class symbol_totals
{
public:
    //! \p u is the carrier's number.
    HWY_INLINE void add_turn(vec u, cvec pull, vec on_phase, vec on_response)
    {
        d_pull = d_pull + pull;
        d_slope_pull = hn::MulAdd(pull.im, u, d_slope_pull);
        d_weight0 = d_weight0 + on_phase;
        d_weight1 = hn::MulAdd(on_phase, u, d_weight1);
        d_weight2 = hn::MulAdd(on_phase * u, u, d_weight2);
        d_response_weight = d_response_weight + on_response;
    }

    HWY_INLINE void add_error(vec error, vec share, mask is_known, cvec pull, vec energy)
    {
        d_residual = d_residual + error;
        d_count = d_count + share;
        d_known_residual = d_known_residual + hn::IfThenElseZero(is_known, error);
        d_known_pull = d_known_pull + hn::IfThenElseZero(is_known, pull.re);
        d_known_energy = d_known_energy + hn::IfThenElseZero(is_known, energy);
    }

    HWY_INLINE symbol_sums sums() const
    {
        const auto first = sum_each(d_pull.re, d_pull.im, d_slope_pull, d_weight0);
        const auto second = sum_each(d_weight1, d_weight2, d_residual, d_count);
        const auto third =
            sum_each(d_known_residual, d_known_pull, d_known_energy, d_response_weight);
        // The information on the response is the mean of that on its gain and on its phase.
        return { { first[0], first[1] },
                 first[2],
                 { first[3], second[0], second[1] },
                 std::max(third[3], 2 * third[3] - first[3]),
                 second[2],
                 second[3],
                 third[0],
                 third[1],
                 third[2] };
    }

    HWY_INLINE symbol_totals()
        : d_pull(czero()), d_slope_pull(zero()), d_weight0(zero()), d_weight1(zero()),
          d_weight2(zero()), d_response_weight(zero()), d_residual(zero()), d_count(zero()),
          d_known_residual(zero()), d_known_pull(zero()), d_known_energy(zero())
    {
    }

private:
    cvec d_pull;
    vec d_slope_pull, d_weight0, d_weight1, d_weight2, d_response_weight;
    vec d_residual, d_count, d_known_residual, d_known_pull, d_known_energy;
};

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
