// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/clicks.h"

#include "em/significance.h"
#include "kernels/fft_plans.h"
#include "kernels/sample_sums.h"

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! Over the mean power. OFDM is as good as Gaussian, so one sample in a million reaches the first.
//! The filters spread a click, which lasts for as long as every other sample is above the second.
constexpr auto click_power = static_cast<float>(em::one_in::million);
constexpr float skirt_power = 2.5f;
//! Loud clicks raise the mean, and hide others until they are gone.
constexpr int most_rounds = 4;

//! Zeros the samples from \p from on, for as long as they are part of a click.
template <class Iterator>
void blank_skirt(Iterator from, Iterator end, float least)
{
    const auto is_loud = [least](gr_complex sample) { return std::norm(sample) > least; };
    for (; from != end && (is_loud(*from) || (from + 1 != end && is_loud(from[1]))); ++from)
        *from = 0;
}

} // namespace

bool blank_clicks(std::vector<gr_complex>& samples, int n_sent)
{
    for (int round = 0; round < most_rounds; ++round) {
        const float mean =
            kernels::sum_powers(samples.data(), static_cast<int>(samples.size()), 1).energy /
            static_cast<float>(n_sent);
        bool has_click = false;
        for (auto sample = samples.begin(); sample != samples.end(); ++sample) {
            if (!(std::norm(*sample) > click_power * mean))
                continue;
            has_click = true;
            blank_skirt(sample, samples.end(), skirt_power * mean);
            blank_skirt(std::make_reverse_iterator(sample), samples.rend(), skirt_power * mean);
        }
        if (!has_click)
            return round > 0;
    }
    return true;
}

bool sounds_like_clicks(const std::vector<gr_complex>& known, int n_data, fft_plans& plans)
{
    // The data and the noise add to a peak, so it must stay well below a click.
    constexpr float most_share = 0.75f;
    const auto n_known = static_cast<float>(
        std::count_if(known.begin(), known.end(), [](gr_complex cell) { return cell != 0.0f; }));
    const auto size = static_cast<int>(known.size());
    auto& modulator = plans.inverse(2 * size);
    std::fill_n(std::copy(known.begin(), known.end(), modulator.get_inbuf()), size, 0);
    modulator.execute();
    // The data are taken to be as strong as the known cells.
    const float mean = kernels::sum_powers(known.data(), size, 1).energy *
                       (1 + static_cast<float>(n_data) / n_known);
    return std::any_of(
        modulator.get_outbuf(), modulator.get_outbuf() + modulator.outbuf_length(),
        [&](gr_complex sample) { return std::norm(sample) > most_share * click_power * mean; });
}

} // namespace gr::sparsechan
