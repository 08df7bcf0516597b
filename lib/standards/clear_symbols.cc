// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/clear_symbols.h"

#include "kernels/sample_sums.h"

#include <gnuradio/fft/fft.h>
#include <gnuradio/math.h>
#include <volk/volk.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! The squared distance from a point to its nearest boundary, over the noise variance. At this a
//! carrier of mean strength errs once in 250,000 cells.
constexpr float clear_margin = 10;
//! No precision is taken to be better than the rounding of the cells.
constexpr float least_noise = 1e-12f;

//! Turns a frame's windows into rows of cells, DC in the middle, each with a phase of its own.
class demodulator
{
public:
    explicit demodulator(int fft_len) : d_fft(fft_len) {}

    //! There are many decoders to a thread, and a plan takes a millisecond to make.
    static demodulator& of_this_thread(int fft_len)
    {
        thread_local std::unique_ptr<demodulator> own;
        if (!own || own->d_fft.inbuf_length() != fft_len)
            own = std::make_unique<demodulator>(fft_len);
        return *own;
    }

    void set_offset(double cfo)
    {
        d_turns.resize(d_fft.inbuf_length());
        kernels::fill_turns(-cfo / d_fft.inbuf_length(), d_fft.inbuf_length(), d_turns.data());
    }

    void transform(const gr_complex* window, gr_complex* cells)
    {
        const int fft_len = d_fft.inbuf_length();
        volk_32fc_x2_multiply_32fc(d_fft.get_inbuf(), window, d_turns.data(), fft_len);
        d_fft.execute();
        const gr_complex* out = d_fft.get_outbuf();
        std::rotate_copy(out, out + (fft_len + 1) / 2, out + fft_len, cells);
    }

    std::vector<gr_complex> response;

private:
    fft::fft_complex_fwd d_fft;
    std::vector<gr_complex> d_turns;
};

gr_complex nearest_point(gr_complex cell, const std::vector<gr_complex>& points)
{
    return *std::min_element(points.begin(), points.end(), [cell](gr_complex one, gr_complex two) {
        return std::norm(cell - one) < std::norm(cell - two);
    });
}

float squared_half_distance(const std::vector<gr_complex>& points)
{
    float least = HUGE_VALF;
    for (auto one = points.begin(); one != points.end(); ++one)
        for (auto other = points.begin(); other != one; ++other)
            least = std::min(least, std::norm(*one - *other) / 4);
    return least;
}

//! A symbol's gain against \p response, by least squares on its pilots. All point at DC.
std::optional<gr_complex> pilot_gain(const gr_complex* cells,
                                     const gr_complex* response,
                                     const std::vector<int>& carriers,
                                     const std::vector<gr_complex>& values)
{
    gr_complex match;
    float energy = 0;
    for (std::size_t index = 0; index < carriers.size(); ++index) {
        const gr_complex expected = response[carriers[index]] * values[index];
        match += cells[carriers[index]] * std::conj(expected);
        energy += std::norm(expected);
    }
    return energy > 0 ? std::optional(match / energy) : std::nullopt;
}

} // namespace

bool read_clear_symbols(received_frame& frame,
                        const frame_format& format,
                        int n_rows,
                        const std::vector<gr_complex>& points)
{
    const int fft_len = format.fft_len(), last_word = format.n_sync_words() - 1;
    const frame_view& view = frame.view;
    demodulator& own = demodulator::of_this_thread(fft_len);
    own.set_offset(view.cfo_hint);
    const auto demodulate = [&](int symbol, gr_complex* cells) {
        own.transform(view.symbol_at(frame.clearest_antenna, symbol, fft_len), cells);
        return cells + format.bin(0);
    };

    own.response.resize(fft_len);
    const gr_complex* response = demodulate(last_word, own.response.data());
    for (int bin = 0; bin < fft_len; ++bin) {
        const gr_complex sent = format.sync_words()[last_word][bin];
        own.response[bin] *= sent == gr_complex{} ? 0 : std::conj(sent) / std::norm(sent);
    }

    frame.cells.resize(static_cast<std::size_t>(n_rows) * fft_len);
    frame.precisions.assign(frame.cells.size(), 0);
    const float margin = squared_half_distance(points);
    for (int row = 0; row < n_rows; ++row) {
        const int symbol = last_word + 1 + row;
        const std::size_t first = static_cast<std::size_t>(row) * fft_len;
        gr_complex* cells = demodulate(symbol, &frame.cells[first]);
        float* precisions = &frame.precisions[first + format.bin(0)];

        const auto elapsed = format.symbol_start(symbol + 1) - format.symbol_start(last_word + 1);
        const double turn = 2 * GR_M_PI * view.cfo_hint * static_cast<double>(elapsed) / fft_len;
        const gr_complex gain =
            pilot_gain(cells, response, format.pilot_carriers_at(row), format.pilot_symbols_at(row))
                .value_or(gr_complex(std::polar(1.0, turn)));

        const std::vector<int>& carriers = format.occupied_carriers_at(row);
        float power = 0, error = 0;
        for (int carrier : carriers) {
            const gr_complex channel = gain * response[carrier];
            const float weight = precisions[carrier] = std::norm(channel);
            cells[carrier] *= std::conj(channel) / weight;
            power += weight;
            error += weight * std::norm(cells[carrier] - nearest_point(cells[carrier], points));
        }
        // A carrier that the word lacks, or any value out of range, has made the error NaN.
        if (!(margin * power > clear_margin * error) || !std::isnormal(least_noise * power))
            return false;
        const float noise_var =
            std::max(error, least_noise * power) / static_cast<float>(carriers.size());
        for (int carrier : carriers)
            precisions[carrier] /= noise_var;
    }
    return true;
}

} // namespace gr::sparsechan
