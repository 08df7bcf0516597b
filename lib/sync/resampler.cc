// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/resampler.h"

#include "kernels/interpolation.h"

#include <gnuradio/filter/firdes.h>

#include <algorithm>
#include <cmath>

namespace gr::sparsechan {
namespace {

//! Of ripple and aliases. A ripple would be fitted as two paths at this level.
constexpr double attenuation_db = 80;
//! Output times are rounded to this part of a cycle at the cutoff, for an error below -70 dB.
constexpr double phases_per_cycle = 4096;
//! In phases: more than a double's error in an output's time.
constexpr double phase_rounding = 1e-4;
constexpr int reach_multiple = kernels::filter_bank::taps_multiple / 2;

//! With rates in a simple ratio, a few phases hit every output's time exactly.
int count_phases(double input_rate, double output_rate, double cutoff)
{
    const auto most = static_cast<int>(std::ceil(phases_per_cycle * cutoff / input_rate));
    int count = 1;
    while (count < most && std::fmod(count * input_rate, output_rate) != 0)
        ++count;
    return count;
}

std::vector<float> kaiser_low_pass(double gain, double rate, double cutoff, double transition)
{
    // firdes takes its length from a rule of thumb, which falls this far short of Kaiser's.
    const double shortfall = (attenuation_db / 22) / ((attenuation_db - 7.95) / 14.36);
    return filter::firdes::low_pass_2(gain, rate, cutoff, transition * shortfall, attenuation_db,
                                      fft::window::WIN_KAISER, 0.1102 * (attenuation_db - 8.7));
}

} // namespace

resampler::resampler(
    double input_rate, double output_rate, double cutoff, double transition, double gain)
    : d_n_phases(count_phases(input_rate, output_rate, cutoff)),
      d_step(static_cast<long double>(input_rate) * d_n_phases / output_rate)
{
    const std::vector<float> prototype =
        kaiser_low_pass(gain * d_n_phases, input_rate * d_n_phases, cutoff, transition);
    const auto length = static_cast<int>(prototype.size()), middle = length / 2;
    d_reach = (middle / d_n_phases / reach_multiple + 1) * reach_multiple;
    for (int phase = 0; phase < d_n_phases; ++phase) {
        for (int tap = 1; tap <= 2 * d_reach; ++tap) {
            const int index = middle + (d_reach - tap) * d_n_phases + phase;
            d_taps.push_back(index >= 0 && index < length ? prototype[index] : 0);
        }
    }
    restart();
}

void resampler::restart()
{
    d_history.assign(d_reach - 1, 0);
    d_n_outputs = d_history_begin = 0;
}

void resampler::process(const gr_complex* input,
                        std::size_t count,
                        bool is_last,
                        std::vector<gr_complex>& out)
{
    d_history.insert(d_history.end(), input, input + count);
    if (is_last)
        d_history.resize(d_history.size() + d_reach);

    // An output whose time is i steps reads from d_history[i / d_n_phases] on.
    const std::int64_t n_windows = static_cast<std::int64_t>(d_history.size()) - 2 * d_reach + 1;
    const auto step = static_cast<double>(d_step),
               time =
                   static_cast<double>(d_n_outputs * d_step - d_history_begin * d_n_phases + 0.5L),
               end = static_cast<double>(n_windows * d_n_phases);
    auto n_due = static_cast<int>(std::max(0.0, std::ceil((end - time) / step)));
    // Rounding may have put the last at the very end.
    n_due -= n_due > 0 && time + step * (n_due - 1) > end - phase_rounding;
    out.resize(out.size() + n_due);
    kernels::apply_filters({ d_taps.data(), d_n_phases, 2 * d_reach }, d_history.data(), time, step,
                           n_due, out.data() + out.size() - n_due);
    d_n_outputs += n_due;

    // Waiting until half can go keeps the cost of moving the rest constant per sample.
    if (const std::int64_t spent = n_windows - 1; spent > 2 * d_reach) {
        d_history.erase(d_history.begin(), d_history.begin() + spent);
        d_history_begin += spent;
    }
}

} // namespace gr::sparsechan
