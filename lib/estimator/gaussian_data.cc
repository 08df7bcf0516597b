// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/gaussian_data.h"

namespace gr::sparsechan {

data_power measure_data_power(const frame& given, const frame_fit& fit)
{
    const int count = given.carriers().count;
    data_power made{ given.at_each_antenna(real_row(count, 0)), real_row(count, 0) };
    for (int symbol = 0; symbol < fit.model.n_symbols; ++symbol) {
        const symbol_map& map = given.cells[symbol];
        if (map.n_data == 0 || fit.weights.of_symbol(symbol) < 1)
            continue;
        const real_row powers = row_math().powers(given.received.cells(symbol, fit.tuned));
        const auto factor = static_cast<float>(1 / square(fit.turn_at(given.cells, symbol).gain));
        for (int first = 0; first < powers.width(); first += made.count.width())
            for (int k = 0; k < made.count.width(); ++k)
                made.power[first + k] += factor * powers[first + k] * map.is_data[k];
        row_math().add(map.is_data, made.count);
    }
    return made;
}

double data_variance(const data_power& data, const complex_row& response, double noise_var)
{
    const int width = data.count.width(), n_antennas = data.power.width() / width;
    const double signal =
        row_math().total(data.power) - n_antennas * noise_var * row_math().total(data.count);
    return std::max(0.0, signal) /
           (row_math().energy(response, repeated(data.count, width, response.width() / width)) +
            1e-30);
}

double data_variance(const frame& given, const frame_fit& fit)
{
    return data_variance(measure_data_power(given, fit),
                         given.radios.applied_to(fit.channel.response), fit.noise_var);
}

std::optional<carrier_statistics> with_gaussian_data(const carrier_statistics& seen,
                                                     const data_power& data,
                                                     const channel_fit& channel)
{
    const auto noise = static_cast<float>(channel.noise_var);
    const auto beta = static_cast<float>(data_variance(data, channel.response, noise));
    const auto n_carriers = static_cast<float>(row_math().count_positive(data.count));
    if (!(beta > 0) || !std::isfinite(beta))
        return seen;

    // Each carrier's power over what is expected of it, less one; and how that grows with
    // |response|^2.
    const real_row powers = row_math().powers(channel.response);
    real_row excess(powers.width()), sensitivity(powers.width());
    float pull = 0, stiffness = 1e-20f;
    for (int k = 0; k < powers.width(); ++k) {
        const float expected = beta * powers[k] + noise, count = data.count[k];
        excess[k] = data.power[k] / (std::max(count, 1.0f) * expected) - std::min(count, 1.0f);
        sensitivity[k] = beta / expected;
        pull += count * sensitivity[k] * powers[k] * excess[k];
        stiffness += count * square(sensitivity[k] * powers[k]);
    }
    const auto response_error = static_cast<float>(channel.freedom) * noise / seen.total_weight;
    float surprise = 0;
    for (int k = 0; k < powers.width(); ++k) {
        excess[k] -= pull / stiffness * sensitivity[k] * powers[k];
        surprise += data.count[k] * square(excess[k]) /
                    (1 + 4 * data.count[k] * response_error * square(sensitivity[k]) * powers[k]);
    }
    // The square of a power has a long tail: its variance is up to eight times that of a noise
    // power.
    constexpr double long_tail = 8;
    if (!(surprise < long_tail * em::most_by_chance(n_carriers / long_tail, em::one_in::thousand)))
        return std::nullopt;

    // The evidence is on amplitude alone, so its weight is doubled. It may not outweigh the known
    // cells, or it would hold the phase where it is.
    constexpr float largest_excess = 4;
    const float most = seen.total_weight / n_carriers;
    real_row weight = seen.weight, added(powers.width());
    for (int k = 0; k < powers.width(); ++k) {
        const float strength = data.count[k] * noise * sensitivity[k];
        const float full_weight = 2 * strength * sensitivity[k] * powers[k];
        const float kept = most / std::max(most, full_weight);
        added[k] = kept * (full_weight + strength * std::min(excess[k], largest_excess));
        weight[k] += kept * full_weight;
    }
    // Such data tell nothing of the noise, which therefore stays as the known cells have it.
    carrier_statistics made(seen.carriers,
                            row_math().plus_weighted(seen.match, channel.response, added),
                            std::move(weight), {});
    made.noise_var = noise;
    return made;
}

} // namespace gr::sparsechan
