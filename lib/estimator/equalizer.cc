// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/equalizer.h"

#include "estimator/expectation.h"
#include "estimator/gaussian_data.h"

namespace gr::sparsechan {
namespace {

//! It sets how ports are weighed against each other, so for one port any will do.
double data_power_of(const frame& given, const frame_fit& fit)
{
    if (given.cells.n_ports() == 1)
        return fit.noise_var;
    const alphabet* points = fit.model.points_at(given.cells, fit.model.n_symbols - 1);
    const double power = points != nullptr ? points->mean_energy : data_variance(given, fit);
    return power > limits::min_cell_power ? power : 1;
}

} // namespace

stream_equalizer::stream_equalizer(const frame& given, const frame_fit& fit, bool separates_ports)
    : d_frame(given), d_fit(fit),
      d_weights(product(given.at_each_antenna(given.cells.is_used()), fit.weights.carriers)),
      d_data_power(static_cast<float>(data_power_of(given, fit))),
      d_separates_ports(separates_ports)
{
}

kernels::stream_filter stream_equalizer::filter_for(const complex_row& response) const
{
    const auto make = [&](const complex_row& links, link_shape shape) {
        return kernels::link_math().make_filter(
            { links, d_weights, static_cast<float>(d_fit.noise_var), 0, shape }, d_data_power);
    };
    const link_shape shape = d_frame.shape();
    if (d_separates_ports)
        return make(response, shape);
    const int width = d_frame.carriers().width();
    kernels::stream_filter all{ complex_row(response.width()), real_row(shape.ports * width), {} };
    for (int port = 0; port < shape.ports; ++port) {
        const auto link = [&](int antenna) {
            return complex_row(*part(response, antenna * shape.ports + port, width));
        };
        const kernels::stream_filter own =
            make(stacked(shape.antennas, link), { shape.antennas, 1 });
        copy_part(own.precisions, 0, all.precisions, port, width);
        for (int antenna = 0; antenna < shape.antennas; ++antenna)
            copy_part(own.taps, antenna, all.taps, antenna * shape.ports + port, width);
    }
    return all;
}

void stream_equalizer::turn_to(int symbol)
{
    d_symbol = symbol;
    if (d_filter.taps.empty() || d_fit.motion || !d_fit.other_clocks.empty())
        d_filter = filter_for(response_at(d_frame, d_fit, symbol));
}

void stream_equalizer::write_cells(int port, gr_complex* out) const
{
    kernels::link_math().equalize(
        cells_of(d_frame, d_fit, d_symbol, d_fit.turn_at(d_frame.cells, d_symbol)), d_filter.taps,
        d_frame.shape(), port, d_frame.carriers().count, out);
}

void stream_equalizer::write_precisions(int port, float* out) const
{
    const double doubt = d_fit.motion ? d_fit.motion->doubt_at(d_frame.cells.time(d_symbol)) : 0;
    const auto precision =
        static_cast<float>(1 / (d_fit.noise_var / d_fit.weights.of_symbol(d_symbol) + doubt));
    const float* own =
        d_filter.precisions.data() + std::ptrdiff_t{ port } * d_frame.carriers().width();
    std::transform(own, own + d_frame.carriers().count, out,
                   [precision](float power) { return power * precision; });
}

void equalize(const frame& given, const frame_fit& fit, equalized_view out)
{
    if (out.cells == nullptr && out.precisions == nullptr)
        return;
    const band& carriers = given.carriers();
    const int first_symbol = given.cells.format().n_sync_words();
    const std::ptrdiff_t n_rows = given.cells.n_symbols() - first_symbol;
    const auto clear_guards = [&](auto* row) {
        std::fill(row, row + carriers.first, 0);
        std::fill(row + carriers.first + carriers.count, row + carriers.fft_len, 0);
        return row + carriers.first;
    };
    stream_equalizer streams(given, fit, out.separates_ports);
    for (int row = 0; row < n_rows; ++row) {
        streams.turn_to(first_symbol + row);
        for (int port = 0; port < given.cells.n_ports(); ++port) {
            const std::ptrdiff_t at = (port * n_rows + row) * carriers.fft_len;
            if (out.cells != nullptr)
                streams.write_cells(port, clear_guards(out.cells + at));
            if (out.precisions != nullptr)
                streams.write_precisions(port, clear_guards(out.precisions + at));
        }
    }
}

} // namespace gr::sparsechan
