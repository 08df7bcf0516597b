// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/report.h"

#include "channel/angles.h"
#include "channel/path_list.h"
#include "estimator/antennas.h"
#include "estimator/delay_aliases.h"
#include "estimator/verdict.h"

namespace gr::sparsechan {
namespace {

//! The strength of an interferer is only estimated; in simulation that doubles the variance.
constexpr double interference_doubt = 2;

double mean_noise_var(const frame_fit& fit)
{
    double total = fit.model.n_symbols - size_of(fit.weights.symbols);
    // A symbol's noise is weighed after its gain is taken out, and that of a drowned one may be
    // nil.
    for (int symbol = 0; symbol < size_of(fit.weights.symbols); ++symbol) {
        const double gain = symbol < size_of(fit.clocks.turns) ? fit.clocks.turns[symbol].gain : 1;
        total += std::max(1.0, square(std::min(gain, 1.0)) / fit.weights.symbols[symbol]);
    }
    return fit.noise_var * total / fit.model.n_symbols;
}

//! A link of an antenna that was used.
struct reported_link {
    int in_fit;
    std::size_t in_result;
    //! Its port's turn at time zero.
    symbol_turn start;
    //! From the estimator's scale to the input's.
    float unscaling;
};

list<reported_link>
links_of(const frame& given, const frame_fit& fit, const list<antenna_level>& levels)
{
    const int n_ports = given.cells.n_ports();
    list<reported_link> links;
    for (int link = 0; link < given.shape().links(); ++link) {
        const int port = link % n_ports;
        const antenna_input& antenna = given.antennas[link / n_ports];
        if (!levels[link / n_ports].is_dead)
            links.push_back({ link, static_cast<std::size_t>(antenna.index * n_ports + port),
                              fit.clocks_of(port).at_time_zero(), 1 / antenna.scale });
    }
    return links;
}

void report_paths(const frame& given,
                  const frame_fit& fit,
                  const list<path>& paths,
                  const list<reported_link>& links,
                  channel_estimate& result)
{
    const band& carriers = given.carriers();
    const double shift = fit.clocks.at_time_zero().slope * carriers.fft_len;
    const double shared_variance =
        square<double>(carriers.fft_len) * fit.clocks.slope_variance +
        square(fit.delay_coupling * carriers.resolution()) * fit.clocks.cfo_variance;
    const std::size_t count = paths.size();
    for (const path& own : paths) {
        result.delays.push_back(static_cast<float>(own.delay - shift));
        result.delay_std.push_back(
            static_cast<float>(std::sqrt(own.delay_variance + shared_variance)));
    }
    result.delay_spread = delay_spread_of(paths);

    result.gains.assign(count * result.n_antennas * result.n_ports, 0);
    list<float> fitted_variances, variances;
    if (!given.opt.antennas.positions().empty()) {
        path_fit listed = evaluate_paths(paths, fit.seen);
        listed.noise_var = std::max(listed.noise_var, fit.noise_var);
        fitted_variances = gain_variances(listed, fit.seen);
        variances.resize(result.gains.size());
    }
    for (const reported_link& link : links) {
        const float size = static_cast<float>(link.start.gain) * link.unscaling /
                           given.radios.size_of_link(link.in_fit);
        for (std::size_t p = 0; p < count; ++p) {
            const double turns =
                link.start.phase + carriers.middle() * (paths[p].delay - shift) / carriers.fft_len;
            result.gains[link.in_result * count + p] =
                paths[p].gains[link.in_fit] *
                std::polar(size, static_cast<float>(two_pi * (turns - std::round(turns))));
            if (!variances.empty())
                variances[link.in_result * count + p] =
                    fitted_variances[link.in_fit * count + p] * square(size);
        }
    }
    find_angles(given.opt.antennas, variances.data(), result);
}

void report_responses(const frame& given,
                      const frame_fit& fit,
                      const list<path>& paths,
                      const list<reported_link>& links,
                      channel_estimate& result)
{
    const band& carriers = given.carriers();
    const int size = carriers.fft_len, width = carriers.width();
    const kernels::cyclic_run inside{ size, carriers.first, carriers.count };
    const real_row& is_used = given.cells.is_used();
    const complex_row whole = given.radios.applied_to(fit.channel.response);
    double energy = 0, diffuse_energy = 0;
    for (const reported_link& link : links) {
        const auto [phase, slope, gain] = link.start;
        const auto at_start = [&](const complex_row& stack) {
            return row_math().turned(*part(stack, link.in_fit, width),
                                     static_cast<float>(link.start.gain),
                                     carriers.ramp(link.start.phase, link.start.slope));
        };
        // Outside the band only the listed paths say anything, and nothing does of the radios.
        complex_row listed = complex_row::zeros(size);
        for (const path& own : paths) {
            const double step = slope - own.delay / size;
            row_math().add_tone(own.gains[link.in_fit] * static_cast<float>(gain),
                                { phase + step * (carriers.origin() - carriers.first), step },
                                listed);
        }
        gr_complex* response = &result.response[link.in_result * size];
        row_math().write(listed, { size, 0, size }, response);
        complex_row fitted = at_start(fit.channel.response);
        energy += row_math().energy(fitted, is_used);
        diffuse_energy += row_math().energy(
            row_math().plus(fitted, row_math().read(response, inside, 1), -1), is_used);
        if (given.radios.is_known()) {
            std::fill_n(response, size, 0);
            fitted = at_start(whole);
        }
        row_math().write(fitted, inside, response);
        row_math().scale(response, link.unscaling, size, response);
    }
    result.diffuse_power = std::min(1.0, diffuse_energy / energy);
}

void report_measurements(const frame& given,
                         const frame_fit& fit,
                         const list<reported_link>& links,
                         channel_estimate& result)
{
    const band& carriers = given.carriers();
    const complex_row measured = given.radios.applied_to(fit.seen.measured());
    const real_row weights = given.radios.whole_weights(fit.seen.weight);
    for (const reported_link& link : links) {
        const double size = link.start.gain * link.unscaling;
        const std::size_t row = link.in_result * carriers.fft_len;
        row_math().write(row_math().turned(*part(measured, link.in_fit, carriers.width()),
                                           static_cast<float>(size),
                                           carriers.ramp(link.start.phase, link.start.slope)),
                         { carriers.fft_len, carriers.first, carriers.count },
                         &result.measured[row]);
        // Times the weight of any frame, this still fits a float.
        constexpr double most_precision = 1e20;
        const auto precision =
            static_cast<float>(std::min(most_precision, 1 / (fit.noise_var * square(size))));
        const float* own = weights.data() + std::ptrdiff_t{ link.in_fit } * carriers.width();
        std::transform(own, own + carriers.count, &result.measured_precision[row + carriers.first],
                       [precision](float weight) { return weight * precision; });
    }
}

void report_noise(const frame& given,
                  const frame_fit& fit,
                  const list<antenna_level>& levels,
                  channel_estimate& result)
{
    const double mean = mean_noise_var(fit), gain = fit.clocks.turns.front().gain;
    double total_snr = 0, n_used = 0;
    for (int antenna = 0; antenna < size_of(levels); ++antenna) {
        const auto [index, scale] = given.antennas[antenna];
        if (levels[antenna].is_dead)
            continue;
        const double noise_var = mean * levels[antenna].noise_share,
                     snr = levels[antenna].power / noise_var;
        result.antenna_used[index] = true;
        result.noise_var += result.antenna_noise_var[index] = noise_var * square(gain / scale);
        result.antenna_snr_db[index] = 10 * std::log10(snr);
        total_snr += snr;
        ++n_used;
    }
    result.noise_var /= n_used;
    result.snr_db = 10 * std::log10(total_snr / n_used);
}

void report_clocks(const frame& given, const frame_fit& fit, channel_estimate& result)
{
    // The clocks follow the band's middle, which a clock error moves unless it is DC.
    const double middle = given.carriers().middle();
    for (int port = 0; port < result.n_ports; ++port)
        result.port_cfo[port] = fit.clocks_of(port).cfo - middle * fit.clocks_of(port).sfo;
    const clock_fit& clocks = fit.clocks;
    result.cfo = result.port_cfo.front();
    // Within a chirp, a clock error that nothing has measured passes for part of the offset.
    constexpr double share_of_band = 1.0 / 8;
    const double of_chirp =
        clocks.sfo_variance * square(fit.delay_coupling * given.carriers().count * share_of_band);
    result.cfo_std = std::sqrt(of_chirp + doubt_of_lock(given, fit) +
                               (fit.weights.n_noisy_carriers > 0 ? interference_doubt : 1) *
                                   clocks.cfo_variance +
                               (clocks.sfo != 0 ? square(middle) * clocks.sfo_variance : 0));
    // Paths that fade mimic a drift, so among them only a clear one is reported.
    result.sfo_ppm = 1e6 * (fit.motion ? clocks.sfo : clocks.measured_sfo);
}

} // namespace

bool report(const frame& given, const frame_fit& fit, channel_estimate& result)
{
    result.reject(result.status, given.carriers().fft_len, given.cells.n_symbols(),
                  given.opt.antennas.size(), given.cells.n_ports());
    const list<path> paths =
        given.opt.prior == prior::adaptive
            ? without_aliases(given, fit, list_paths(fit.channel, fit.seen, *fit.search))
            : fit.channel.sparse.paths;
    const list<antenna_level> levels = levels_of(given, fit);
    const list<reported_link> links = links_of(given, fit, levels);
    report_noise(given, fit, levels, result);
    report_paths(given, fit, paths, links, result);
    report_responses(given, fit, paths, links, result);
    report_measurements(given, fit, links, result);
    report_clocks(given, fit, result);
    result.iterations = fit.run.iterations;
    result.converged = fit.run.converged;
    return std::isfinite(result.cfo + result.cfo_std + result.sfo_ppm + result.snr_db +
                         result.diffuse_power + result.delay_spread) &&
           kernels::are_finite(result.response, result.gains, result.delays, result.delay_std,
                               result.measured);
}

} // namespace gr::sparsechan
