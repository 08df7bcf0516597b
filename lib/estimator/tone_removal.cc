// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/tone_removal.h"

#include "estimator/expectation.h"
#include "estimator/tones.h"

namespace gr::sparsechan {
namespace {

//! A tone is fitted to about this many symbols at a time, so that it may drift.
constexpr int symbols_per_tone = 16;
constexpr int most_tones = 4, least_symbols = 4;
//! Midway between two bins, a tone shows this share of its power in each.
constexpr double scalloping = 0.4;
//! A tone that has this share of the power of all carriers is none of them, however few they are.
constexpr double dominant_share = 0.6;
constexpr int least_carriers = 16;

//! The windows of a frame, in pieces.
using pieces = list<sample_windows>;

template <class Samples>
pieces cut(const frame& given, const Samples& samples_of)
{
    const int n_symbols = given.cells.n_symbols(),
              count = std::max(1, n_symbols / symbols_per_tone);
    pieces made(count, { {}, {}, given.carriers().fft_len });
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        sample_windows& piece = made[std::min(count - 1, symbol / symbols_per_tone)];
        piece.rows.push_back(samples_of(symbol));
        piece.times.push_back(given.cells.time(symbol));
    }
    return made;
}

void append(const pieces& frame, list<gr_complex>& samples)
{
    for (const sample_windows& piece : frame) {
        for (const complex_row& row : piece.rows) {
            samples.resize(samples.size() + piece.length);
            row_math().write(row, { piece.length, 0, piece.length },
                             &samples[samples.size() - piece.length]);
        }
    }
}

pieces windows_of(const frame& given, int antenna)
{
    return cut(given, [&](int symbol) { return given.received.samples(antenna, symbol); });
}

//! All antennas' samples; none if \p clean, which gives no pieces for no change, changes none.
template <class Clean>
list<gr_complex> cleaned(const frame& given, const Clean& clean)
{
    list<gr_complex> samples;
    for (int antenna = 0, n_appended = 0; antenna < given.shape().antennas; ++antenna) {
        const pieces own = clean(antenna);
        if (own.empty() && n_appended == 0)
            continue;
        for (; n_appended <= antenna; ++n_appended)
            append(n_appended == antenna && !own.empty() ? own : windows_of(given, n_appended),
                   samples);
    }
    return samples;
}

//! The power of each bin, summed over the windows, with DC at index 0.
real_row spectrum_of(const sample_windows& piece, fft_plans& plans)
{
    const kernels::cyclic_run whole{ piece.length, 0, piece.length };
    real_row powers(piece.length, 0);
    for (const complex_row& row : piece.rows)
        row_math().add(row_math().powers(transform(plans.forward(piece.length), row, whole, whole)),
                       powers);
    return powers;
}

//! The strongest tone, and the power that it has in one window's cells.
std::pair<tone, double> strongest_tone(const sample_windows& piece, const real_row& spectrum)
{
    const auto bin = static_cast<int>(
        std::max_element(spectrum.data(), spectrum.data() + piece.length) - spectrum.data());
    const float before = spectrum[(bin + piece.length - 1) % piece.length],
                after = spectrum[(bin + 1) % piece.length];
    const double side = std::sqrt(std::max(before, after) / (spectrum[bin] + 1e-30f));
    const double guess = (2 * bin < piece.length ? bin : bin - piece.length) +
                         (after > before ? 0.5 : -0.5) * side / (1 + side);
    const tone found = tone_near(piece, guess);
    return { found, std::norm(found.amplitude) * square<double>(piece.length) };
}

//! In mean carriers: how strong fading, boosting and the data of a few symbols can make one.
double strongest_carrier(double n_used, int n_symbols)
{
    const double by_fading = (4 + 3 * std::log(n_used)) * (1 + 2.0 / square(n_symbols));
    return n_used < least_carriers ? by_fading : std::min(by_fading, dominant_share * n_used);
}

/*!
 * A receiver's own DC sits in one bin only until the symbols are tuned, so it goes first. A spur no
 * stronger than the carriers could be signal, and does little harm.
 */
bool has_dc_spur(
    const frame& given, int antenna, const real_row& powers, int n_summed, double n_used)
{
    const double own = powers[given.carriers().fft_len / 2],
                 carrier = (row_math().total(powers) - own) / n_used;
    if (given.cells.uses_dc() || own < carrier || given.cells.n_symbols() < least_symbols)
        return false;
    std::complex<double> sum;
    error_sum all;
    for (int symbol = 0; symbol < std::min(given.cells.n_symbols(), symbols_per_tone); ++symbol) {
        const gr_complex cell = given.received.bins(symbol, given.carriers().fft_len / 2,
                                                    1)[antenna * kernels::row_block];
        sum += cell;
        all += { std::norm(cell), 1 };
    }
    const double steady = std::norm(sum) / all.count;
    return steady * n_summed > carrier * all.count &&
           em::evidence_of_excess({ steady, 1 }, { all.energy - steady, all.count - 1 }) >
               em::one_in::thousand;
}

//! The most by which a bin is above one two away. Beyond its two bins a tone falls, and fading not.
float sharpest_peak(const real_row& powers, int size)
{
    float most = 0;
    for (int bin = 0; bin < size; ++bin)
        most = std::max(most,
                        powers[bin] - std::min(powers[bin < 2 ? bin + size - 2 : bin - 2],
                                               powers[bin + 2 < size ? bin + 2 : bin + 2 - size]));
    return most;
}

//! \p powers are those of the bins of two symbols.
pieces without_strong_tones(const frame& given, int antenna, const real_row& powers)
{
    const int size = given.carriers().fft_len;
    const double n_used = row_math().total(given.cells.is_used()),
                 least = strongest_carrier(n_used, given.cells.n_symbols());
    const double least_peak = scalloping * least * row_math().total(powers) / (n_used + least);
    const bool may_have_tone = row_math().peak(powers.data(), size) > least_peak &&
                               sharpest_peak(powers, size) > least_peak;
    const bool has_spur = has_dc_spur(given, antenna, powers, 2, n_used);
    if (!may_have_tone && !has_spur)
        return {};

    bool has_changed = has_spur;
    pieces windows = windows_of(given, antenna);
    for (sample_windows& piece : windows) {
        if (has_spur)
            piece = without(piece, tone_at(piece, 0));
        for (int count = 0; count < most_tones && may_have_tone; ++count) {
            const real_row spectrum = spectrum_of(piece, given.plans);
            const auto [found, power] = strongest_tone(piece, spectrum);
            const double rest =
                row_math().total(spectrum) / static_cast<double>(piece.rows.size()) - power;
            if (!(power * n_used > least * rest))
                break;
            piece = without(std::move(piece), found);
            has_changed = true;
        }
    }
    return has_changed ? windows : pieces();
}

//! What \p fit leaves of a symbol's cells, at each antenna.
complex_row errors_of(const frame& given, const frame_fit& fit, int symbol)
{
    const band& carriers = given.carriers();
    const symbol_turn turn = fit.turn_at(given.cells, symbol);
    decided_symbol own = decide(given, fit, symbol);
    // Between the carriers in use, and where noise hides the data, all is error.
    for (int k = 0; k < own.error.width(); ++k)
        if (given.cells.is_used()[k % carriers.width()] == 0 ||
            (fit.weights.carriers[k] < 1 && own.error[k] == 0.0f))
            own.error.set(k, own.received[k]);
    return turned(own.error, carriers.width(), turn.gain, carriers.ramp(turn.phase, turn.slope));
}

pieces without_residual_tone(const frame& given,
                             const frame_fit& fit,
                             int antenna,
                             const list<complex_row>& cell_errors)
{
    const band& carriers = given.carriers();
    pieces errors = cut(given, [&](int symbol) {
        return given.received.modulate(*part(cell_errors[symbol], antenna, carriers.width()),
                                       fit.tuned.cfo);
    });
    pieces windows = windows_of(given, antenna);
    bool has_changed = false;
    for (std::size_t index = 0; index < errors.size(); ++index) {
        sample_windows& piece = errors[index];
        for (int count = 0; count < most_tones; ++count) {
            const real_row spectrum = spectrum_of(piece, given.plans);
            const auto [found, power] = strongest_tone(piece, spectrum);
            // A tone holds most of its bin, where other interference would not.
            const auto n_rows = static_cast<double>(piece.rows.size());
            const double least =
                (em::one_in::million + std::log(n_rows * carriers.count)) * fit.noise_var;
            if (power * n_rows <
                std::max<double>(least,
                                 scalloping * row_math().peak(spectrum.data(), piece.length)))
                break;
            piece = without(std::move(piece), found);
            windows[index] = without(std::move(windows[index]), found);
            has_changed = true;
        }
    }
    return has_changed ? windows : pieces();
}

} // namespace

list<gr_complex> without_strong_tones(const frame& given)
{
    // A steady tone is in the first symbol and in the last.
    const int size = given.carriers().fft_len;
    real_row powers = row_math().powers(given.received.bins(0, 0, size));
    row_math().add(row_math().powers(given.received.bins(given.cells.n_symbols() - 1, 0, size)),
                   powers);
    return cleaned(given, [&](int antenna) {
        return without_strong_tones(given, antenna, *part(powers, antenna, kernels::padded(size)));
    });
}

list<gr_complex> without_residual_tone(const frame& given, const frame_fit& fit)
{
    // In fewer symbols, any cell that the fit has missed looks like a tone.
    if (given.cells.n_symbols() < least_symbols)
        return {};
    list<complex_row> errors(given.cells.n_symbols());
    for (int symbol = 0; symbol < size_of(errors); ++symbol)
        errors[symbol] = errors_of(given, fit, symbol);
    return cleaned(given,
                   [&](int antenna) { return without_residual_tone(given, fit, antenna, errors); });
}

} // namespace gr::sparsechan
