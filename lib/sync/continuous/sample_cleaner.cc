// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/sample_cleaner.h"

#include "em/significance.h"
#include "kernels/row_math.h"

#include <volk/volk.h>

namespace gr::sparsechan {
namespace {

//! The squares of an FFT's values, summed over a symbol, must fit a float.
constexpr float loudest = 1e11f;
//! A million samples: the notch is a hundredth of the narrowest carrier spacing.
constexpr double most_blocks = 1024;
//! A signal may crowd this much of its power about DC, against an even spread.
constexpr double crowding = 4;
//! A block with this many times the usual power is no more of the same.
constexpr double wild = 100;

} // namespace

const gr_complex* sample_cleaner::clean(const gr_complex* samples, std::size_t count)
{
    d_cleaned.assign(samples, samples + count);
    if (kernels::peak_of(samples, count) > loudest)
        std::replace_if(
            d_cleaned.begin(), d_cleaned.end(),
            [](gr_complex sample) { return !(std::abs(sample) <= loudest); }, gr_complex(0));
    for (gr_complex* run = d_cleaned.data(); count > 0;) {
        const std::size_t taken = std::min(count, block_len - d_n_held);
        const gr_complex offset = d_offset;
        if (taken < block_len)
            std::copy_n(run, taken, &d_block[d_n_held]);
        d_n_held += taken;
        if (d_n_held == block_len)
            take_block(taken < block_len ? d_block.data() : run);
        if (offset != gr_complex(0))
            std::transform(run, run + taken, run,
                           [offset](gr_complex sample) { return sample - offset; });
        run += taken;
        count -= taken;
    }
    return d_cleaned.data();
}

void sample_cleaner::take_block(const gr_complex* block)
{
    gr_complex sum, energy;
    volk_32fc_accumulator_s32fc(&sum, block, block_len);
    volk_32fc_x2_conjugate_dot_prod_32fc(&energy, block, block, block_len);
    d_n_held = 0;
    const std::complex<double> mean = std::complex<double>(sum) / double{ block_len };
    const double power = energy.real() / double{ block_len } - std::norm(mean);
    // A loud block counts for less, so that one wild sample does not spoil many frames.
    const double weight = power > wild * d_power && d_power > 0 ? wild * d_power / power : 1;
    d_n_blocks = std::min(d_n_blocks + 1, most_blocks);
    d_mean += weight * (mean - d_mean) / d_n_blocks;
    d_power += (weight * power - d_power) / d_n_blocks;

    const double by_chance = em::one_in::million / (d_n_blocks * block_len);
    const bool is_the_radios = std::norm(d_mean) > crowding * (by_chance + d_own_share) * d_power;
    d_offset = is_the_radios ? gr_complex(d_mean) : 0;
}

} // namespace gr::sparsechan
