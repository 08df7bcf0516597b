// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/frame_state.h"

namespace gr::sparsechan::ofdm {

using kernels::row_math;

frame_state::frame_state(const frame_format& format, const options& given)
    : opt(given), map(format), cells(format.fft_len()), track(map, given.track),
      sums(map, cells, track, trust)
{
}

frame_status frame_state::load(const frame_view& frame)
{
    view = &frame;
    frame_status status = map.describe(frame);
    if (status == frame_status::ok)
        status = cells.load(frame, map.carriers(), map.uses_dc());
    if (status != frame_status::ok)
        return status;

    transform.set_band(map.carriers());
    d_responses.resize(2, 2 * width());
    known_range.reset();
    uses_points = false;
    cell_energy = 0;
    for (int symbol = 0; symbol < map.n_symbols(); ++symbol) {
        const symbol_map& own = map[symbol];
        const alphabet* points = own.n_data > 0 ? map.alphabet_at(symbol) : nullptr;
        uses_points |= points != nullptr;
        const float known = own.known_energy / static_cast<float>(std::max(1, own.n_known()));
        cell_energy =
            std::max<double>(cell_energy, points != nullptr ? points->mean_energy : known);
    }
    return status;
}

double frame_state::response_power() const
{
    return row_math().energy(response(), map.is_used(), width()) /
           row_math().total(map.is_used(), width());
}

double frame_state::decision_noise_var() const
{
    const double response_error = cell_energy * fitted.freedom / statistics.total_weight();
    return fitted.noise_var * (1 + std::min(1.0, response_error));
}

/*!
 * An offset of d carriers leaks (pi d)^2 / 3 of each cell's power into the others. Where the
 * offset is measured by that leakage, it must also be small beside its own uncertainty.
 */
double frame_state::tuning_error() const
{
    const double power = cell_energy *
                         row_math().energy(response(), statistics.get().weight, width()) /
                         statistics.total_weight();
    const double offset = track.cfo() - cells.tuning();
    const double sensitivity =
        std::max(two_pi * two_pi / 12 * power, fits_leakage ? 0.1 * sums.leakage().weight : 0);
    return offset * offset * sensitivity / fitted.noise_var;
}

void frame_state::tune_if_needed()
{
    constexpr double most_error = 0.03;
    if (tuning_error() > most_error && std::abs(track.cfo()) < 2 * map.carriers().fft_len)
        cells.tune(track.cfo());
}

measurement frame_state::leakage() const
{
    // The channel's fit has taken up its share of the leakage, and noise is no part of it.
    const double unfitted = std::max(0.5, 1 - fitted.freedom / statistics.count());
    const double signal = std::max(0.2, 1 - fitted.noise_var / statistics.mean_energy());
    const measurement left = sums.leakage();
    return { cells.tuning() + left.value / (unfitted * signal),
             unfitted * signal * signal * left.weight / fitted.noise_var };
}

bool frame_state::offset_is_alias(double least_spacing)
{
    const auto [measured, weight] = leakage();
    const double deviation = 1 / std::sqrt(weight), apart = std::abs(measured - track.cfo());
    if (known_range || !(apart > std::max(2.5 * deviation, least_spacing / 3)) || !(apart < 2))
        return false;
    const double reach = std::max(2 * deviation, apart / 2);
    known_range = { measured - reach, measured + reach };
    return true;
}

bool frame_state::gather(bool takes_given_noise)
{
    statistics.gather(map.carriers(), sums, response(), trust);
    carrier_statistics& seen = statistics.get();
    if (opt.noise_var && takes_given_noise) {
        const double scale = cells.scale();
        seen.noise_var = std::min(1e20, std::max(*opt.noise_var * scale * scale, seen.noise_floor));
    }
    return statistics.total_weight() > 0 && std::isfinite(statistics.total_energy());
}

void frame_state::add_hint()
{
    if (view->response_hint != nullptr)
        statistics.add_hint(view->response_hint, cells.scale(), map.is_used());
}

double frame_state::fit_channel(channel_fit& fit)
{
    float* before = d_responses[1];
    std::copy_n(response(), 2 * width(), before);
    fitted = fit.fit(statistics.get(), response());
    last_fit = &fit;

    const double unfitted = std::max(0.2, 1 - fitted.freedom / statistics.count());
    trust_has_changed = trust.judge_carriers(
        statistics.carrier_errors(sums, before, response()), sums.per_carrier().count,
        static_cast<float>(fitted.noise_var), static_cast<float>(unfitted));

    row_math().add_scaled(before, response(), -1, 2 * width(), before);
    return row_math().energy(before, statistics.get().weight, width()) /
           (fitted.noise_var * (fitted.freedom + 1));
}

double frame_state::fit_track(bool keeps_mean)
{
    const double removed =
        track.fit(fitted.noise_var, fits_leakage ? leakage() : measurement{}, keeps_mean);
    return removed / (fitted.noise_var * statistics.count());
}

} // namespace gr::sparsechan::ofdm
