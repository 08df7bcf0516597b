// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/report.h"

#include "channel/path_list.h"
#include "estimator/expectation.h"

namespace gr::sparsechan {
namespace {

using kernels::cell_math;

//! The strength of an interferer is only estimated; in simulation that doubles the variance.
constexpr double interference_doubt = 2;

template <class Value>
bool are_finite(const std::vector<Value>& values)
{
    return std::isfinite(row_math().peak(reinterpret_cast<const float*>(values.data()),
                                         values.size() * (std::is_same_v<Value, float> ? 1 : 2)));
}

double mean_noise_var(const frame_fit& fit)
{
    double total = fit.model.n_symbols - size_of(fit.weights.symbols);
    for (const float weight : fit.weights.symbols)
        total += 1 / weight;
    return fit.noise_var * total / fit.model.n_symbols;
}

void report_paths(const frame& given,
                  const frame_fit& fit,
                  const list<path>& paths,
                  channel_estimate& result)
{
    const band& carriers = given.carriers();
    const symbol_turn start = fit.clocks.at_time_zero();
    const double shared_variance =
        square<double>(carriers.fft_len) * fit.clocks.slope_variance +
        square(fit.delay_coupling * carriers.resolution()) * fit.clocks.cfo_variance;
    result.delays.clear();
    result.delay_std.clear();
    result.gains.clear();
    for (const path& own : paths) {
        const double delay = own.delay - start.slope * carriers.fft_len;
        const double turns = start.phase + carriers.middle() * delay / carriers.fft_len;
        result.delays.push_back(static_cast<float>(delay));
        result.delay_std.push_back(
            static_cast<float>(std::sqrt(own.delay_variance + shared_variance)));
        result.gains.push_back(
            own.gain * std::polar(static_cast<float>(start.gain / given.scale),
                                  static_cast<float>(two_pi * (turns - std::round(turns)))));
    }
    result.delay_spread = delay_spread_of(paths);
}

void report_response(const frame& given,
                     const frame_fit& fit,
                     const list<path>& paths,
                     channel_estimate& result)
{
    const band& carriers = given.carriers();
    const int size = carriers.fft_len;
    const symbol_turn start = fit.clocks.at_time_zero();

    // Outside the band only the listed paths say anything.
    complex_row listed = complex_row::zeros(size);
    for (const path& own : paths) {
        const double slope = start.slope - own.delay / size;
        row_math().add_tone(own.gain * static_cast<float>(start.gain),
                            { start.phase + slope * (carriers.origin() - carriers.first), slope },
                            listed);
    }
    result.response.resize(size);
    gr_complex* response = result.response.data();
    const kernels::cyclic_run inside{ size, carriers.first, carriers.count };
    row_math().write(listed, { size, 0, size }, response);
    const complex_row fitted =
        row_math().turned(fit.channel.response, static_cast<float>(start.gain),
                          carriers.ramp(start.phase, start.slope));
    const complex_row diffuse = row_math().plus(fitted, row_math().read(response, inside, 1), -1);
    row_math().write(fitted, inside, response);
    row_math().scale(response, 1 / given.scale, size, response);

    const real_row& is_used = given.cells.is_used();
    const double energy = row_math().energy(fitted, is_used),
                 noise_var = mean_noise_var(fit) * square(start.gain);
    result.diffuse_power = std::min(1.0, row_math().energy(diffuse, is_used) / energy);
    result.noise_var = noise_var / square<double>(given.scale);
    result.snr_db = 10 * std::log10(energy / (row_math().total(is_used) * noise_var));
}

} // namespace

bool report(const frame& given, const frame_fit& fit, channel_estimate& result)
{
    const list<path> paths = given.opt.prior == prior::adaptive
                                 ? list_paths(fit.channel, fit.seen, *fit.search)
                                 : fit.channel.sparse.paths;
    report_paths(given, fit, paths, result);
    report_response(given, fit, paths, result);

    // The clocks follow the band's middle, which a clock error moves unless it is DC.
    const clock_fit& clocks = fit.clocks;
    const double middle = given.carriers().middle();
    result.cfo = clocks.cfo - middle * clocks.sfo;
    result.cfo_std = std::sqrt((fit.weights.n_noisy_carriers > 0 ? interference_doubt : 1) *
                                   clocks.cfo_variance +
                               (clocks.sfo != 0 ? square(middle) * clocks.sfo_variance : 0));
    // Paths that fade mimic a drift, so among them only a clear one is reported.
    result.sfo_ppm = 1e6 * (fit.motion ? clocks.sfo : clocks.measured_sfo);
    result.antenna_used.assign(1, true);
    result.antenna_noise_var.assign(1, result.noise_var);
    result.antenna_snr_db.assign(1, result.snr_db);
    result.port_cfo.assign(1, result.cfo);
    result.n_symbols = given.cells.n_symbols();
    result.iterations = fit.run.iterations;
    result.converged = fit.run.converged;
    return std::isfinite(result.cfo + result.cfo_std + result.sfo_ppm + result.snr_db +
                         result.diffuse_power + result.delay_spread) &&
           are_finite(result.response) && are_finite(result.gains) && are_finite(result.delays) &&
           are_finite(result.delay_std);
}

void equalize(const frame& given, const frame_fit& fit, equalized_view out)
{
    if (out.cells == nullptr && out.precisions == nullptr)
        return;
    const band& carriers = given.carriers();
    const int first_symbol = given.cells.format().n_sync_words();
    const auto clear_guards = [&](auto* row) {
        std::fill(row, row + carriers.first, 0);
        std::fill(row + carriers.first + carriers.count, row + carriers.fft_len, 0);
        return row + carriers.first;
    };
    real_row weights = given.cells.is_used();
    for (int k = 0; k < weights.width(); ++k)
        weights[k] *= fit.weights.carriers[k];
    std::pair<complex_row, real_row> inverse;
    for (int symbol = first_symbol; symbol < given.cells.n_symbols(); ++symbol) {
        const double time = given.cells.time(symbol);
        if (fit.motion)
            inverse = cell_math().invert(fit.motion->response_at(time), weights);
        else if (symbol == first_symbol)
            inverse = cell_math().invert(fit.channel.response, weights);
        const auto at = static_cast<std::size_t>(symbol - first_symbol) * carriers.fft_len;
        if (out.cells != nullptr)
            cell_math().equalize(cells_of(given, fit, symbol, fit.turn_at(given.cells, symbol)),
                                 inverse.first, carriers.count, clear_guards(out.cells + at));
        if (out.precisions != nullptr) {
            const auto precision =
                static_cast<float>(1 / (fit.noise_var / fit.weights.of_symbol(symbol) +
                                        (fit.motion ? fit.motion->doubt_at(time) : 0)));
            std::transform(inverse.second.data(), inverse.second.data() + carriers.count,
                           clear_guards(out.precisions + at),
                           [precision](float power) { return power * precision; });
        }
    }
}

} // namespace gr::sparsechan
