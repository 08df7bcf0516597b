// SPDX-License-Identifier: GPL-3.0-or-later
// What was sent, given a cell. Highway includes this once for each instruction set.
#if defined(SPARSECHAN_POSTERIORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPARSECHAN_POSTERIORS_INL_H
#undef SPARSECHAN_POSTERIORS_INL_H
#else
#define SPARSECHAN_POSTERIORS_INL_H
#endif

#include "kernels/cell_math.h"
#include "kernels/vectors-inl.h"

#include <limits>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {

constexpr float log2_e = 1.44269504f;

//! In bits.
constexpr float certain_log_odds = 20;

//! The log-odds against a data cell being empty, as the last ones of a packet are.
constexpr float empty_cell_odds = 5;

using mask = hn::Mask<tag>;

struct information {
    vec on_response, on_phase;
};

HWY_INLINE information information_at(const information_table& table, vec snr)
{
    // A float's exponent and first two fraction bits count quarters of an octave.
    static_assert(information_table::steps_per_octave == 4);
    const hn::RebindToSigned<tag> integers;
    const vec ratio = hn::Max(snr * all(1 / table.lowest_snr), all(1));
    const auto quarter = hn::ShiftRight<21>(hn::BitCast(integers, ratio));
    const auto entry = hn::Min(hn::Max(quarter - hn::Set(integers, 127 * 4), hn::Zero(integers)),
                               hn::Set(integers, information_table::size - 1));
    // Gathers are slow, and only fades need them.
    if (hn::AllTrue(integers, entry > hn::Set(integers, table.first_certain - 1)))
        return { all(table.on_response.back()), all(table.on_phase.back()) };
    return { hn::GatherIndex(tag(), table.on_response.data(), entry),
             hn::GatherIndex(tag(), table.on_phase.data(), entry) };
}

struct moments {
    cvec mean;
    vec variance;
};

struct axis_moments {
    vec mean, variance;
};

HWY_INLINE axis_moments axis_posterior(const axis_levels& axis,
                                       vec value,
                                       vec precision,
                                       mask is_ignored)
{
    if (axis.count == 1)
        return { all(axis.lowest), zero() };

    const vec spacing = all(axis.spacing), one = all(1);
    const vec place = (value - all(axis.lowest)) * all(1 / axis.spacing);
    const vec sharpness = precision * all(log2_e * axis.spacing * axis.spacing);
    if (axis.count == 2) {
        // Away from fades every decision is certain, and the same carriers are so in each symbol.
        const vec log_odds = sharpness * (one - place - place);
        if (hn::AllTrue(tag(), hn::Or(hn::Abs(log_odds) > all(certain_log_odds), is_ignored)))
            return { hn::IfThenElse(log_odds > zero(), all(axis.lowest),
                                    all(axis.lowest + axis.spacing)),
                     zero() };
        const vec odds = exp2(hn::Min(log_odds, all(40)));
        const vec upper = one / (one + odds);
        return { hn::MulAdd(upper, spacing, all(axis.lowest)),
                 upper * upper * odds * spacing * spacing };
    }

    if (axis.count == 4) {
        // Mirrored so that the value is above the middle; the odds are against the level at +1/2.
        const vec centred = place - all(1.5f), twice = sharpness + sharpness;
        const vec minus_half = exp2(hn::Neg(twice) * hn::Abs(centred));
        const vec outer = exp2(hn::Min(twice * (hn::Abs(centred) - one), all(40)));
        const vec far = exp2(hn::Neg(twice) * hn::MulAdd(all(2), hn::Abs(centred), one));
        const vec share = one / (one + minus_half + outer + far);
        const vec shift = (outer - minus_half - far - far) * share;
        const vec spread = outer * (one + all(4) * minus_half) + minus_half + all(4) * far;
        return { hn::MulAdd(hn::CopySign(shift + all(0.5f), centred), spacing,
                            all(axis.lowest + 1.5f * axis.spacing)),
                 hn::MulAdd(far, hn::MulAdd(all(9), outer, minus_half), spread) * share * share *
                     spacing * spacing };
    }

    // The nearest level and its two neighbours. Where more would matter, cells tell next to
    // nothing, and the information table leaves them out.
    const vec top = all(static_cast<float>(axis.count - 1));
    const vec nearest = hn::Min(hn::Max(hn::Round(place), zero()), top);
    const vec twice_off = (place - nearest) * all(2);
    const vec above = hn::IfThenElseZero(nearest < top, exp2(sharpness * (twice_off - one)));
    const vec below =
        hn::IfThenElseZero(nearest > zero(), exp2(hn::Neg(sharpness) * (twice_off + one)));
    const vec share = one / (one + above + below);
    const vec shift = (above - below) * share;
    return { hn::MulAdd(nearest + shift, spacing, all(axis.lowest)),
             hn::NegMulAdd(shift, shift, (above + below) * share) * spacing * spacing };
}

struct grid_posterior {
    axis_levels real_levels, imag_levels;

    HWY_INLINE moments operator()(cvec cell, vec precision, mask is_ignored) const
    {
        const axis_moments real = axis_posterior(real_levels, cell.re, precision, is_ignored);
        const axis_moments imag = axis_posterior(imag_levels, cell.im, precision, is_ignored);
        return { { real.mean, imag.mean }, real.variance + imag.variance };
    }
};

struct general_posterior {
    const std::vector<std::complex<float>>& points;

    HWY_INLINE moments operator()(cvec cell, vec precision, mask /*is_ignored*/) const
    {
        vec least = all(std::numeric_limits<float>::max());
        cvec nearest = czero();
        for (const auto& point : points) {
            const vec distance = norm(cell - all(point));
            const auto closer = distance < least;
            nearest = { hn::IfThenElse(closer, all(point.real()), nearest.re),
                        hn::IfThenElse(closer, all(point.imag()), nearest.im) };
            least = hn::Min(least, distance);
        }
        // Moments about the nearest point keep a tiny variance exact.
        const vec sharpness = precision * all(log2_e);
        vec total = zero(), spread = zero();
        cvec shift = czero();
        for (const auto& point : points) {
            const vec odds = exp2(hn::Min(sharpness * (least - norm(cell - all(point))), zero()));
            const cvec apart = all(point) - nearest;
            total = total + odds;
            shift = plus_scaled(shift, apart, odds);
            spread = hn::MulAdd(norm(apart), odds, spread);
        }
        const vec share = all(1) / total;
        shift = scaled(shift, share);
        return { nearest + shift, spread * share - norm(shift) };
    }
};

inline moments any_posterior(const point_set& set, cvec cell, vec precision, mask is_ignored)
{
    return set.is_grid
               ? grid_posterior{ set.real_levels, set.imag_levels }(cell, precision, is_ignored)
               : general_posterior{ set.points }(cell, precision, is_ignored);
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
