// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/cell_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cell_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/posteriors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

//! A data cell is taken to be empty when zero fits it better by this many noise variances.
constexpr float empty_cell_margin = 5;

struct no_data {
};

void prepare(const point_set& alphabet, const carrier_state& carriers)
{
    const information_table& table = alphabet.information;
    const hn::RebindToSigned<tag> integers;
    const vec to_table = all(1 / (carriers.noise_var * table.lowest_snr));
    for (int i = 0; i < carriers.width; i += lanes) {
        const vec gain = norm(load(carriers.response + i, carriers.width));
        store(all(1) / (gain + all(1e-20f)), carriers.inverse_gain + i);

        // A float's exponent and first two fraction bits count quarters of an octave.
        static_assert(information_table::steps_per_octave == 4);
        const vec snr = hn::Max(gain * load(carriers.trust + i) * to_table, all(1));
        const auto quarter = hn::ShiftRight<21>(hn::BitCast(integers, snr));
        const auto entry = hn::Min(quarter - hn::Set(integers, 127 * 4),
                                   hn::Set(integers, information_table::size - 1));
        alignas(64) std::int32_t entries[row_block];
        hn::Store(entry, integers, entries);
        for (int lane = 0; lane < lanes; ++lane) {
            carriers.data_weight[i + lane] = table.on_response[entries[lane]];
            carriers.data_phase_weight[i + lane] = table.on_phase[entries[lane]];
        }
    }
}

template <symbol_detail Detail, class Posterior>
HWY_INLINE symbol_sums expect_with(const Posterior& posterior,
                                   const symbol_cells symbol,
                                   const carrier_state carriers,
                                   const carrier_sums sums)
{
    const int width = carriers.width;
    const vec inverse_noise = all(1 / carriers.noise_var);
    oscillator phase(symbol.phase.start, symbol.phase.step);
    cvec match = czero();
    vec slope_match = zero(), weight0 = zero(), weight1 = zero(), weight2 = zero();
    vec residual = zero(), count = zero(), known_residual = zero(), known_excess = zero(),
        known_energy = zero();
    vec leakage_match = zero(), leakage_weight = zero();

    vec u = ramp(carriers.origin);
    for (int i = 0; i < width; i += lanes, u = u + all(lanes)) {
        const cvec turn = phase.at(i);
        const cvec received = conj_times(turn, load(symbol.received + i, width));
        const cvec response = load(carriers.response + i, width);
        const cvec matched = conj_times(response, received);
        const vec gain = norm(response), trust = load(carriers.trust + i);

        cvec mean = load(symbol.known + i, width);
        vec weight = norm(mean), phase_weight = weight, variance = zero();
        const auto is_known = weight > zero();
        vec share = hn::IfThenElseZero(is_known, all(1));
        if constexpr (!std::is_same_v<Posterior, no_data>) {
            const cvec cell = scaled(matched, load(carriers.inverse_gain + i));
            const vec precision = gain * trust * inverse_noise;
            const vec data_weight = load(carriers.data_weight + i);
            const mask is_ignored = load(symbol.is_data + i) * data_weight == zero();
            const moments data = posterior(cell, precision, is_ignored);
            const auto is_data = hn::AndNot(
                is_ignored, (norm(cell - data.mean) + data.variance - norm(cell)) * precision <
                                all(empty_cell_margin));
            mean = { hn::IfThenElse(is_data, data.mean.re, mean.re),
                     hn::IfThenElse(is_data, data.mean.im, mean.im) };
            variance = hn::IfThenElseZero(is_data, data.variance);
            weight = hn::IfThenElse(is_data, data_weight, weight);
            phase_weight =
                hn::IfThenElse(is_data, load(carriers.data_phase_weight + i), phase_weight);
            share = hn::IfThenElse(is_data, hn::NegMulAdd(precision, variance, all(1)), share);
        }

        const auto is_used = weight > zero();
        const cvec error = minus_times(received, response, mean);
        const vec error_power = hn::IfThenElseZero(is_used, norm(error));
        const vec symbol_trust = all(symbol.trust);
        const cvec gradient = plus_scaled(conj_times(mean, error), response, hn::Neg(variance));
        store(plus_scaled(load(sums.gradient + i, width), gradient, symbol_trust),
              sums.gradient + i, width);
        add_to(sums.weight + i, weight * symbol_trust);
        add_to(sums.residual + i, error_power * symbol_trust);
        add_to(sums.count + i, share);

        const cvec agreement = scaled(conj_times(mean, matched), trust);
        const vec information = phase_weight * gain * trust;
        match = match + agreement;
        slope_match = hn::MulAdd(agreement.im, u, slope_match);
        weight0 = weight0 + information;
        weight1 = hn::MulAdd(information, u, weight1);
        weight2 = hn::MulAdd(information * u, u, weight2);
        residual = hn::MulAdd(error_power, trust * trust, residual);
        known_residual =
            hn::MulAdd(hn::IfThenElseZero(is_known, error_power), trust * trust, known_residual);
        if constexpr (!std::is_same_v<Posterior, no_data>) {
            known_excess = known_excess + hn::IfThenElseZero(is_known, agreement.re - information);
            known_energy = known_energy + hn::IfThenElseZero(is_known, information);
        }
        count = hn::MulAdd(share, trust, count);
        if (Detail == symbol_detail::all && symbol.leakage != nullptr) {
            const cvec leakage = conj_times(turn, load(symbol.leakage + i, width));
            const vec used = hn::IfThenElseZero(is_used, trust);
            leakage_match = hn::MulAdd(conj_times(error, leakage).im, used, leakage_match);
            leakage_weight = hn::MulAdd(norm(leakage), share * trust, leakage_weight);
        }
    }

    if constexpr (Detail == symbol_detail::none)
        return {};
    const auto first = sum_each(match.re, match.im, slope_match, weight0);
    const auto second = sum_each(weight1, weight2, residual, count);
    symbol_sums total{ { first[0], first[1] },
                       first[2],
                       { first[3], second[0], second[1] },
                       second[2],
                       second[3],
                       second[2],
                       first[0] - first[3],
                       first[3],
                       0,
                       0 };
    if constexpr (!std::is_same_v<Posterior, no_data> && Detail == symbol_detail::all) {
        const auto known = sum_each(known_residual, known_excess, known_energy, zero());
        total.known_residual = known[0];
        total.known_excess = known[1];
        total.known_energy = known[2];
    }
    if (symbol.leakage != nullptr) {
        total.leakage_match = sum(leakage_match);
        total.leakage_weight = sum(leakage_weight);
    }
    return total;
}

symbol_sums expect(const symbol_cells& symbol,
                   const point_set* alphabet,
                   const carrier_state& carriers,
                   const carrier_sums& sums)
{
    using detail = symbol_detail;
    if (alphabet == nullptr)
        return symbol.detail == detail::none
                   ? expect_with<detail::none>(no_data{}, symbol, carriers, sums)
                   : expect_with<detail::all>(no_data{}, symbol, carriers, sums);
    if (!alphabet->is_grid)
        return expect_with<detail::all>(general_posterior{ alphabet->points }, symbol, carriers,
                                        sums);
    const grid_posterior grid{ alphabet->real_levels, alphabet->imag_levels };
    return symbol.detail == detail::all
               ? expect_with<detail::all>(grid, symbol, carriers, sums)
               : expect_with<detail::turns_and_error>(grid, symbol, carriers, sums);
}

void posterior(const point_set& alphabet,
               const float* cells,
               float precision,
               int width,
               float* mean,
               float* variance)
{
    const grid_posterior on_grid{ alphabet.real_levels, alphabet.imag_levels };
    const general_posterior on_points{ alphabet.points };
    const mask none = hn::FirstN(tag(), 0);
    for (int i = 0; i < width; i += lanes) {
        const cvec cell = load(cells + i, width);
        const moments data = alphabet.is_grid ? on_grid(cell, all(precision), none)
                                              : on_points(cell, all(precision), none);
        store(data.mean, mean + i, width);
        store(data.variance, variance + i);
    }
}

void add_data_power(
    const float* received, const float* is_data, int width, float* power, float* count)
{
    for (int i = 0; i < width; i += lanes) {
        add_to(power + i, norm(load(received + i, width)) * load(is_data + i));
        add_to(count + i, load(is_data + i));
    }
}

void divide(const float* received, const float* known, int width, float* out)
{
    for (int i = 0; i < width; i += lanes) {
        const cvec sent = load(known + i, width);
        store(scaled(conj_times(sent, load(received + i, width)), inverse_or_zero(norm(sent))),
              out + i, width);
    }
}

std::complex<float> match_known(
    const float* received, const float* known, const float* response, const float* trust, int width)
{
    cvec total = czero();
    for (int i = 0; i < width; i += lanes) {
        const cvec expected = times(load(response + i, width), load(known + i, width));
        total =
            plus_scaled(total, conj_times(expected, load(received + i, width)), load(trust + i));
    }
    return sum(total);
}

float explained(const float* gradient, const float* weight, const float* trust, int width)
{
    vec total = zero();
    for (int i = 0; i < width; i += lanes)
        total = hn::MulAdd(norm(load(gradient + i, width)) * inverse_or_zero(load(weight + i)),
                           trust != nullptr ? load(trust + i) : all(1), total);
    return sum(total);
}

void add_explained(const float* gradient,
                   const float* weight,
                   float factor,
                   int width,
                   float* energies,
                   float* counts)
{
    for (int i = 0; i < width; i += lanes) {
        const vec inverse = inverse_or_zero(load(weight + i));
        add_to(energies + i, norm(load(gradient + i, width)) * inverse * all(factor));
        add_to(counts + i, hn::IfThenElseZero(inverse > zero(), all(factor)));
    }
}

void errors_after(
    const carrier_sums& sums, const float* before, const float* after, int width, float* out)
{
    for (int i = 0; i < width; i += lanes) {
        const cvec change = load(after + i, width) - load(before + i, width);
        const vec gained = conj_times(change, load(sums.gradient + i, width)).re;
        const vec weight = load(sums.weight + i), residual = load(sums.residual + i),
                  count = load(sums.count + i);
        const vec scatter =
            hn::NegMulAdd(norm(load(sums.gradient + i, width)), inverse_or_zero(weight), residual);
        store(hn::IfThenElse(count > all(3.5f), scatter * count / (count - all(1)),
                             hn::MulAdd(norm(change), weight, residual - gained - gained)),
              out + i);
    }
}

void invert(const float* response,
            const float* is_used,
            const float* trust,
            float noise_var,
            int width,
            float* taps,
            float* precisions)
{
    for (int i = 0; i < width; i += lanes) {
        const cvec own = load(response + i, width);
        const vec gain = norm(own), used = load(is_used + i);
        store(scaled({ own.re, hn::Neg(own.im) }, used / (gain + all(1e-20f))), taps + i, width);
        store(gain * used * load(trust + i) * all(1 / noise_var), precisions + i);
    }
}

void equalize(const float* received,
              phase_ramp phase,
              const float* taps,
              int count,
              int width,
              std::complex<float>* out)
{
    oscillator tone(phase.start, phase.step);
    for (int i = 0; i < count; i += lanes) {
        const cvec cell =
            times(conj_times(tone.at(i), load(received + i, width)), load(taps + i, width));
        if (i + lanes <= count) {
            store(cell, out + i);
        } else {
            std::complex<float> last[row_block];
            store(cell, last);
            std::copy_n(last, count - i, out + i);
        }
    }
}

const cell_kernels* cell_table()
{
    static constexpr cell_kernels table = { prepare,      expect,      posterior, add_data_power,
                                            divide,       match_known, explained, add_explained,
                                            errors_after, invert,      equalize };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(cell_table);
const cell_kernels& cell_math() { return *HWY_DYNAMIC_DISPATCH(cell_table)(); }

} // namespace gr::sparsechan::kernels
#endif
