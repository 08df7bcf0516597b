// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/noise_weights.h"

#include "kernels/median.h"

namespace gr::sparsechan {
namespace {

//! Noise that is not quite white, or doubtful decisions, give this much without any interferer.
constexpr double carrier_slack = 1.3, symbol_slack = 1.5;
//! A weight that changes by less than this factor is not worth another pass.
constexpr float worthwhile_change = 2;
//! No fading makes a carrier this much stronger than the median.
constexpr float strongest_over_median = 20;
//! The median of so few sums is no guide.
constexpr int least_sums = 3;
//! In cells: a sum over fewer is left out of that median.
constexpr double least_of_carrier = 0.9, least_of_symbol = 2;

//! The noise variance that the median sum stands for; none if there are too few.
std::optional<double> usual_variance(const list<error_sum>& errors, double least_count)
{
    // The median of a sum of n noise powers is about n - 0.3.
    constexpr double median_shortfall = 0.3;
    list<float> variances;
    for (const error_sum& own : errors)
        if (own.count > least_count)
            variances.push_back(static_cast<float>(own.energy / (own.count - median_shortfall)));
    if (size_of(variances) < least_sums)
        return std::nullopt;
    return median_of(std::move(variances));
}

bool is_beyond_chance(error_sum own, double variance, double nats)
{
    return own.energy > variance * em::most_by_chance(std::max(own.count, 1.0), nats);
}

struct judgement {
    int n_noisy = 0;
    bool has_changed = false;
};

judgement set_weights(float* weights, const list<error_sum>& errors, double usual, double slack)
{
    // Interference has skirts, so next to it a smaller excess is believed too; and where it was.
    list<char> is_noisy(errors.size());
    for (const int step : { 1, -1 }) {
        bool is_beside = false;
        for (int at = step > 0 ? 0 : size_of(errors) - 1; at >= 0 && at < size_of(errors);
             at += step)
            if (errors[at].count > 0)
                is_beside = is_noisy[at] |= is_beyond_chance(
                    errors[at], slack * usual,
                    is_beside || weights[at] < 1 ? em::one_in::fifty : em::one_in::million);
    }
    judgement made;
    for (const error_sum& own : errors) {
        const float before = *weights;
        if (own.count > 0)
            *weights = is_noisy[&own - errors.data()]
                           ? static_cast<float>(usual * std::max(own.count, 1.0) / own.energy)
                           : 1;
        made.has_changed |=
            *weights > worthwhile_change * before || worthwhile_change * *weights < before;
        made.n_noisy += *weights++ < 1;
    }
    return made;
}

real_row screened(const real_row& powers)
{
    real_row weights(powers.width(), 1);
    // An interferer raises the mean, so a lower bar decides whether to look for the median.
    const float mean = row_math().total(powers) /
                       static_cast<float>(std::max(1, row_math().count_positive(powers)));
    if (row_math().peak(powers.data(), powers.width()) <= strongest_over_median / 3 * mean ||
        !(mean > 0))
        return weights;
    list<float> known_powers;
    std::copy_if(powers.data(), powers.data() + powers.width(), std::back_inserter(known_powers),
                 [](float own) { return own > 0; });
    const float usual = median_of(std::move(known_powers));
    for (int index = 0; index < powers.width(); ++index)
        if (powers[index] > strongest_over_median * usual)
            weights[index] = usual / powers[index];
    return weights;
}

noise_weights with_links(noise_weights weights, int width, int n_ports)
{
    if (n_ports > 1)
        weights.links = repeated(weights.carriers, width, n_ports);
    return weights;
}

//! What the sums leave on each carrier of one antenna, once the response has changed.
list<error_sum> carrier_errors(const noise_weights& earlier,
                               const kernels::carrier_sums& sums,
                               const complex_row& change,
                               int antenna,
                               int width)
{
    // Where a carrier has several cells their scatter is used, which no fault of the fit can raise.
    // But where decisions are guesses, the scatter is not what they leave.
    constexpr float spare_cells = 2.5f;
    const int n_ports = sums.weight.width() / sums.count.width();
    list<error_sum> errors(width);
    for (int k = 0; k < width; ++k) {
        const int at = antenna * width + k;
        error_sum scatter{ sums.residual[at], sums.count[at] }, left = scatter;
        for (int port = 0; port < n_ports; ++port) {
            const int link = (antenna * n_ports + port) * width + k;
            if (!(sums.weight[link] > 0))
                continue;
            scatter += { -std::norm(sums.gradient[link]) / sums.weight[link], -1 };
            left.energy += sums.weight[link] * std::norm(change[link]) -
                           2 * (std::conj(change[link]) * sums.gradient[link]).real();
        }
        errors[k] = scatter.count > spare_cells && earlier.carriers[at] == 1 ? scatter : left;
    }
    return errors;
}

} // namespace

noise_weights
screen_carriers(const complex_row& received, const real_row& known_powers, int n_ports)
{
    const int width = known_powers.width();
    noise_weights made{ each_part(received, width,
                                  [&](const complex_row& own) {
                                      return screened(
                                          product(row_math().powers(own), known_powers));
                                  }),
                        {},
                        {} };
    for (int index = 0; index < received.width(); ++index)
        made.n_noisy_carriers += made.carriers[index] < 1;
    return with_links(std::move(made), width, n_ports);
}

std::optional<noise_weights> judge_carriers(const noise_weights& earlier,
                                            const kernels::carrier_sums& sums,
                                            const complex_row& change,
                                            int width,
                                            double noise_var,
                                            double least_noise)
{
    // Most frames end here: no carrier is suspect.
    const int n_antennas = sums.count.width() / width,
              n_ports = sums.weight.width() / sums.count.width();
    const real_row removed =
        summed(product(row_math().powers(change), sums.weight), width, n_ports);
    const auto variance = static_cast<float>(std::max(noise_var, least_noise));
    int n_suspects = earlier.n_noisy_carriers;
    for (int k = 0; k < sums.count.width(); ++k)
        n_suspects += sums.residual[k] - removed[k] >
                      variance * (2 * sums.count[k] + static_cast<float>(em::one_in::ten_thousand));
    if (n_suspects == 0)
        return std::nullopt;

    noise_weights made = earlier;
    made.n_noisy_carriers = 0;
    bool has_changed = false;
    for (int antenna = 0; antenna < n_antennas; ++antenna) {
        const list<error_sum> errors = carrier_errors(earlier, sums, change, antenna, width);
        const std::optional<double> median = usual_variance(errors, least_of_carrier);
        if (!median)
            return std::nullopt;
        // A fit leaves less than the noise on carriers with one cell. One antenna may have it all.
        constexpr double least_share = 0.01, fitted_share = 1.2;
        const double usual =
            std::max(least_noise, std::clamp(fitted_share * *median, least_share * noise_var,
                                             n_antennas * noise_var));
        const judgement found =
            set_weights(&made.carriers[antenna * width], errors, usual, carrier_slack);
        made.n_noisy_carriers += found.n_noisy;
        has_changed |= found.has_changed;
    }
    return has_changed || (made.n_noisy_carriers == 0) != (earlier.n_noisy_carriers == 0)
               ? std::optional(with_links(std::move(made), width, n_ports))
               : std::nullopt;
}

std::optional<noise_weights>
judge_symbols(const noise_weights& earlier, const list<error_sum>& errors, double least_noise)
{
    error_sum total;
    for (const error_sum& own : errors)
        total += own;
    const bool any_suspect = std::any_of(errors.begin(), errors.end(), [&](error_sum own) {
        return own.energy * total.count >
               total.energy * (symbol_slack * own.count + em::one_in::ten_thousand);
    });
    if (!any_suspect && earlier.n_noisy_symbols == 0)
        return std::nullopt;
    const std::optional<double> median = usual_variance(errors, least_of_symbol);
    if (!median)
        return std::nullopt;
    noise_weights made = earlier;
    made.symbols.resize(errors.size(), 1);
    const judgement found =
        set_weights(made.symbols.data(), errors, std::max(*median, least_noise), symbol_slack);
    made.n_noisy_symbols = found.n_noisy;
    return found.has_changed ? std::optional(std::move(made)) : std::nullopt;
}

} // namespace gr::sparsechan
