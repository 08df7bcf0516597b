// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/cell_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cell_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/symbol_totals-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

//! Keeps the inverse of a response that is zero finite.
constexpr float tiny_power = 1e-20f;

struct no_data {
};

decision_rows prepare(const point_set& points, const assumed_channel& channel, float least_power)
{
    const reader response(channel.response);
    decision_rows made{ &points, real_row(response.width), real_row(response.width) };
    const vec inverse_noise = all(1 / channel.noise_var);
    for (int i = 0; i < response.width; i += lanes) {
        const vec power = norm(response(i));
        const vec counted = hn::IfThenElseZero(power >= all(least_power), power);
        const information worth = information_at(
            points.information, counted * load(channel.noise_weights.data() + i) * inverse_noise);
        store(worth.on_response, made.information.data() + i);
        store(worth.on_phase, made.phase_information.data() + i);
    }
    return made;
}

template <class Posterior>
HWY_INLINE symbol_sums expect_with(const Posterior& posterior,
                                   const symbol_cells& symbol,
                                   const decision_rows& data,
                                   const assumed_channel& channel,
                                   carrier_sums& sums,
                                   sent_cells* sent)
{
    const reader cells(symbol.received), known(symbol.known), responses(channel.response);
    const writer gradients(sums.gradient);
    const float *is_data_at = symbol.is_data.data(), *noise_weights = channel.noise_weights.data(),
                *informations = data.information.data(),
                *phase_informations = data.phase_information.data();
    float *weights = sums.weight.data(), *residuals = sums.residual.data(),
          *counts = sums.count.data();
    const vec symbol_weight = all(symbol.noise_weight), inverse_gain = all(1 / symbol.gain);
    const vec inverse_noise = all(symbol.noise_weight / channel.noise_var);
    oscillator phase(symbol.phase.start, symbol.phase.step);
    symbol_totals totals;

    vec u = ramp(channel.origin);
    for (int i = 0; i < cells.width; i += lanes, u = u + all(lanes)) {
        const cvec received = conj_times(phase.at(i), scaled(cells(i), inverse_gain));
        const cvec response = responses(i);
        const vec noise_weight = load(noise_weights + i), power = norm(response) * noise_weight;

        cvec mean = known(i);
        vec weight = norm(mean), phase_weight = weight, variance = zero();
        const auto is_known = weight > zero();
        vec share = hn::IfThenElseZero(is_known, all(1));
        if constexpr (!std::is_same_v<Posterior, no_data>) {
            const cvec cell =
                scaled(conj_times(response, received), all(1) / (norm(response) + all(tiny_power)));
            const vec precision = power * inverse_noise, information = load(informations + i);
            const mask is_ignored = load(is_data_at + i) * information == zero();
            const moments point = posterior(cell, precision, is_ignored);
            const auto is_data = hn::AndNot(
                is_ignored, (norm(cell - point.mean) + point.variance - norm(cell)) * precision <
                                all(empty_cell_odds));
            mean = choose(is_data, point.mean, mean);
            variance = hn::IfThenElseZero(is_data, point.variance);
            weight = hn::IfThenElse(is_data, information, weight);
            phase_weight = hn::IfThenElse(is_data, load(phase_informations + i), phase_weight);
            share = hn::IfThenElse(is_data, hn::NegMulAdd(precision, variance, all(1)), share);
        }

        const cvec error = minus_times(received, response, mean);
        const vec error_power = hn::IfThenElseZero(weight > zero(), norm(error));
        const cvec gradient = plus_scaled(conj_times(mean, error), response, hn::Neg(variance));
        gradients(i, plus_scaled(gradients(i), gradient, symbol_weight));
        add_to(weights + i, weight * symbol_weight);
        add_to(residuals + i, error_power * symbol_weight);
        add_to(counts + i, share);

        const cvec pull = scaled(conj_times(response, gradient), noise_weight);
        totals.add_turn(u, pull, phase_weight * power, weight * power);
        totals.add_error(error_power * noise_weight, share, is_known, pull, phase_weight * power);
        if (HWY_UNLIKELY(sent != nullptr)) {
            writer(sent->mean)(i, mean);
            store(share, sent->certainty.data() + i);
        }
    }
    return totals.sums();
}

symbol_sums expect(const symbol_cells& symbol,
                   const decision_rows* data,
                   const assumed_channel& channel,
                   carrier_sums& sums,
                   sent_cells* sent)
{
    if (sent != nullptr)
        *sent = { complex_row(symbol.known.width()), real_row(symbol.known.width()) };
    if (data == nullptr)
        return expect_with(no_data{}, symbol, {}, channel, sums, sent);
    const point_set& set = *data->points;
    if (set.is_grid)
        return expect_with(grid_posterior{ set.real_levels, set.imag_levels }, symbol, *data,
                           channel, sums, sent);
    return expect_with(general_posterior{ set.points }, symbol, *data, channel, sums, sent);
}

std::pair<complex_row, real_row>
posterior(const point_set& points, const complex_row& cells, float precision)
{
    const mask none = hn::FirstN(tag(), 0);
    const reader in(cells);
    complex_row means(in.width);
    real_row variances(in.width);
    for (int i = 0; i < in.width; i += lanes) {
        const moments point = any_posterior(points, in(i), all(precision), none);
        writer{ means }(i, point.mean);
        store(point.variance, variances.data() + i);
    }
    return { std::move(means), std::move(variances) };
}

//! log mean(exp(-precision distance(index))), over \p count squared distances.
template <class Distance>
HWY_INLINE vec log_mean_match(int count, vec precision, const Distance& distance)
{
    vec least = distance(0), total = zero();
    for (int index = 1; index < count; ++index)
        least = hn::Min(least, distance(index));
    for (int index = 0; index < count; ++index)
        total = total + exp2(hn::Min(precision * all(log2_e) * (least - distance(index)), zero()));
    return hn::Log(tag(), total * all(1 / static_cast<float>(count))) - precision * least;
}

float log_match(const point_set& points, const complex_row& cells, const real_row& precisions)
{
    const reader in(cells);
    vec total = zero();
    for (int i = 0; i < in.width; i += lanes) {
        const cvec cell = in(i);
        const vec precision = load(precisions.data() + i);
        const auto on_axis = [&](const axis_levels& axis, vec value) HWY_ATTR {
            return log_mean_match(axis.count, precision, [&](int level) HWY_ATTR {
                const vec apart =
                    value - all(axis.lowest + axis.spacing * static_cast<float>(level));
                return apart * apart;
            });
        };
        const vec on_points =
            points.is_grid
                ? on_axis(points.real_levels, cell.re) + on_axis(points.imag_levels, cell.im)
                : log_mean_match(size_of(points.points), precision, [&](int index) HWY_ATTR {
                      return norm(cell - all(points.points[index]));
                  });
        const vec if_empty = hn::NegMulAdd(precision, norm(cell), all(-empty_cell_odds));
        total = total + hn::IfThenElseZero(precision > zero(), hn::Max(on_points, if_empty));
    }
    return sum(total);
}

const void* cell_table()
{
    static constexpr cell_kernels table = { prepare, expect, posterior, log_match };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(cell_table);
chosen_table chosen_cell_kernels([] { return HWY_DYNAMIC_DISPATCH(cell_table)(); });

} // namespace gr::sparsechan::kernels
#endif
