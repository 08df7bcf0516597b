// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/mover.h"

#include "em/significance.h"

namespace gr::sparsechan::tracking {
namespace {

using complex = std::complex<double>;

// In frames.
constexpr double least_memory = 3, most_memory = 8192;
//! Gained with each frame. Half would keep all that was ever seen, in effect.
constexpr double memory_growth = 0.25;
//! The longest over which a lag is measured.
constexpr double most_lag_frames = 32;

//! The squared correlation of two paths' gains over the links.
double likeness(const list<gr_complex>& first, const list<gr_complex>& second)
{
    gr_complex sum = 0;
    for (int link = 0; link < size_of(first); ++link)
        sum += std::conj(first[link]) * second[link];
    return std::norm(sum) / (square(first.size()) * mean_power(first) * mean_power(second));
}

/*!
 * \brief Adds an innovation to a recent mean that has unit variance while innovations are white.
 * \return Its square.
 */
template <class Value>
double add_to_lag(Value& lag, Value innovation, double memory)
{
    const double rate = 1 / std::clamp(memory / 2, 2.0, most_lag_frames);
    lag = (1 - rate) * lag + std::sqrt(rate * (2 - rate)) * innovation;
    return std::norm(lag);
}

//! Grows the memory, or halves it if the \p lag of so many complex values is beyond chance.
bool adapt_memory(double& memory, double lag, double count)
{
    const bool lags = lag > em::most_by_chance(count, em::one_in::five_hundred);
    memory = std::clamp(lags ? memory / 2 : memory + memory_growth, least_memory, most_memory);
    return lags;
}

} // namespace

bool mover::note_innovation(const std::array<double, 3>& innovation)
{
    double energy = 0;
    for (std::size_t part = 0; part < lag.size(); ++part)
        energy += add_to_lag(lag[part], innovation[part], memory) / 2;
    const bool lags = adapt_memory(memory, energy, static_cast<double>(lag.size()) / 2);
    if (lags)
        lag = {};
    return lags;
}

void add_response(responses& rows, const mover& own, complex amplitude, const track_grid& grid)
{
    const complex_row steering = grid.steering(own.delay);
    for (int link = 0; link < grid.n_links(); ++link)
        row_math().add_scaled(steering, gr_complex(amplitude) * own.signature[link], rows[link]);
}

void learn_signature(mover& own, const measurement& left, double noise_var, const track_grid& grid)
{
    const complex_row steering = grid.steering(own.delay);
    list<complex> errors(grid.n_links());
    list<double> snrs(grid.n_links());
    complex common = 0;
    for (int link = 0; link < grid.n_links(); ++link) {
        // The noise keeps a faint path's steps short.
        snrs[link] = std::norm(own.amplitude) * row_math().total(left[link].weight);
        errors[link] = std::conj(own.amplitude) *
                       complex(row_math().inner(steering, left[link].match)) / (snrs[link] + 1);
        common += std::conj(complex(own.signature[link])) * errors[link] / double(grid.n_links());
    }
    double lag = 0;
    own.signature_lag.resize(grid.n_links());
    for (int link = 0; link < grid.n_links(); ++link) {
        const complex error = errors[link] - common * complex(own.signature[link]);
        own.signature[link] += gr_complex(error / own.signature_memory);
        lag += add_to_lag(own.signature_lag[link], error * std::sqrt(snrs[link] / noise_var),
                          own.signature_memory);
    }
    if (adapt_memory(own.signature_memory, lag, grid.n_links()))
        own.signature_lag.clear();
    const auto level = static_cast<float>(std::sqrt(mean_power(own.signature)));
    for (gr_complex& gain : own.signature)
        gain /= level;
}

bool are_alike(const mover& own, const list<gr_complex>& gains, double power)
{
    constexpr double least_likeness = 0.5, least_share = 0.1;
    return likeness(own.signature, gains) > least_likeness ||
           power * mean_power(gains) < least_share * std::norm(own.amplitude);
}

bool are_within(
    double share, const mover& own, double delay, double speed, double span, const band& carriers)
{
    return std::abs(own.delay - delay) < share * carriers.resolution() &&
           std::abs(own.speed - speed) / two_pi * span < share;
}

} // namespace gr::sparsechan::tracking
