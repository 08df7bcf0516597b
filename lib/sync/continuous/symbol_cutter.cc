// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/symbol_cutter.h"

#include "kernels/fft_plans.h"
#include "kernels/interpolation.h"
#include "sync/continuous/clicks.h"

#include <volk/volk.h>

#include <cmath>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

double fraction_of(double turns) { return turns - std::round(turns); }

} // namespace

class symbol_cutter::impl
{
public:
    void cut(const stream_span& stream,
             const signal_place& place,
             const symbol_shape& shape,
             const std::vector<double>& windows,
             gr_complex* cells);

    fft_plans plans;
    std::uint64_t n_blanked = 0;

private:
    //! Where the stream's samples from \p first on can be read, with zeros outside it.
    const gr_complex* padded(const stream_span& stream, int antenna, std::int64_t first, int count);
    const gr_complex*
    stretched(const stream_span& stream, int antenna, double first, double step, int count);
    void set_rotation(double turns_per_sample, int count);

    std::vector<gr_complex> d_padded, d_stretched, d_blanked, d_rotation;
};

const gr_complex*
symbol_cutter::impl::padded(const stream_span& stream, int antenna, std::int64_t first, int count)
{
    const std::int64_t from = std::max(first, stream.begin),
                       to = std::min(first + count, stream.end);
    if (to - from == count)
        return stream.at(antenna, first);
    d_padded.assign(count, 0);
    if (from < to)
        std::copy(stream.at(antenna, from), stream.at(antenna, to), &d_padded[from - first]);
    return d_padded.data();
}

const gr_complex* symbol_cutter::impl::stretched(
    const stream_span& stream, int antenna, double first, double step, int count)
{
    constexpr int reach = kernels::interpolation_reach;
    const double whole = std::floor(first) - reach;
    const gr_complex* samples = padded(stream, antenna, std::llround(whole),
                                       static_cast<int>(step * count) + 4 * reach + 2);
    d_stretched.resize(count);
    kernels::interpolate(samples, first - whole, step, count, d_stretched.data());
    return d_stretched.data();
}

void symbol_cutter::impl::set_rotation(double turns_per_sample, int count)
{
    complex_row tone = complex_row::zeros(count);
    row_math().add_tone(1, { 0, turns_per_sample }, tone);
    d_rotation.resize(count);
    row_math().write(tone, { count, 0, count }, d_rotation.data());
}

void symbol_cutter::impl::cut(const stream_span& stream,
                              const signal_place& place,
                              const symbol_shape& shape,
                              const std::vector<double>& windows,
                              gr_complex* cells)
{
    const int size = shape.fft_len, count = size + (shape.zero_padded ? shape.guard_len : 0);
    const int lowest = -(shape.n_bins / 2);
    const bool stretches = std::abs(place.sfo * lowest) > shape.harmless_shift;
    const double step = stretches ? 1 / (1 + place.sfo) : 1;
    set_rotation(-place.cfo * step, count);
    fft::fft_complex_fwd& fft = plans.forward(size);
    gr_complex* window = fft.get_inbuf();

    const double origin = place.position(windows.front());
    for (int antenna = 0; antenna < stream.n_antennas(); ++antenna) {
        for (const double time : windows) {
            // A window that is not stretched is right in its middle, once its cells are turned.
            const double wanted = place.position(time + size / 2.0) - step * size / 2;
            const double first = stretches ? wanted : std::round(wanted);
            const gr_complex* samples = stretches
                                            ? stretched(stream, antenna, first, step, count)
                                            : padded(stream, antenna, std::llround(first), count);
            if (shape.blanks_clicks) {
                d_blanked.assign(samples, samples + count);
                n_blanked += blank_clicks(d_blanked, size);
                samples = d_blanked.data();
            }
            volk_32fc_x2_multiply_32fc(window, samples, d_rotation.data(), size);
            for (int at = size; at < count; ++at)
                window[at % size] += samples[at] * d_rotation[at];
            fft.execute();

            const double slope = (wanted - first) / size;
            const phase_ramp ramp{ fraction_of(place.cfo * (origin - first) + slope * lowest),
                                   slope };
            const complex_row kept =
                row_math().read(fft.get_outbuf(), { size, lowest, shape.n_bins }, 1);
            row_math().write(row_math().turned(kept, shape.gain, ramp),
                             { shape.n_bins, 0, shape.n_bins }, cells);
            cells += shape.n_bins;
        }
    }
}

symbol_cutter::symbol_cutter() : d_impl(std::make_unique<impl>()) {}
symbol_cutter::~symbol_cutter() = default;

std::uint64_t symbol_cutter::n_blanked() const { return d_impl->n_blanked; }

fft_plans& symbol_cutter::plans() { return d_impl->plans; }

void symbol_cutter::cut(const stream_span& stream,
                        const signal_place& place,
                        const symbol_shape& shape,
                        const std::vector<double>& windows,
                        std::vector<gr_complex>& cells)
{
    cells.resize(stream.antennas.size() * windows.size() * shape.n_bins);
    if (!cells.empty())
        d_impl->cut(stream, place, shape, windows, cells.data());
}

void add_clocks(const signal_place& place, const symbol_shape& shape, channel_estimate& estimate)
{
    // A frame that gave no estimate is all zeros.
    if (estimate.noise_var == 0)
        return;
    const auto whole = [&](double cfo) {
        return cfo * (1 + place.sfo) + place.cfo * shape.fft_len;
    };
    estimate.cfo = whole(estimate.cfo);
    std::transform(estimate.port_cfo.begin(), estimate.port_cfo.end(), estimate.port_cfo.begin(),
                   whole);
    estimate.sfo_ppm = estimate.sfo_ppm * (1 + place.sfo) + 1e6 * place.sfo;
}

} // namespace gr::sparsechan
