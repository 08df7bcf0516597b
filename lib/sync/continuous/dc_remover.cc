// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/dc_remover.h"

#include "em/significance.h"

#include <volk/volk.h>

namespace gr::sparsechan {
namespace {

//! A million samples: the notch is a hundredth of the narrowest carrier spacing.
constexpr double most_blocks = 1024;
//! A signal may crowd this much of its power about DC, against an even spread.
constexpr double crowding = 4;

} // namespace

void dc_remover::append(const gr_complex* samples, std::size_t count, sample_buffer& out)
{
    while (count > 0) {
        const std::size_t taken = std::min(count, block_len - d_n_held);
        std::copy_n(samples, taken, &d_block[d_n_held]);
        if (d_offset != gr_complex(0))
            std::transform(samples, samples + taken, d_cleaned.begin(),
                           [offset = d_offset](gr_complex sample) { return sample - offset; });
        out.append(d_offset != gr_complex(0) ? d_cleaned.data() : samples, taken);
        samples += taken;
        count -= taken;
        if ((d_n_held += taken) == block_len)
            take_block();
    }
}

void dc_remover::take_block()
{
    gr_complex sum, energy;
    volk_32fc_accumulator_s32fc(&sum, d_block.data(), block_len);
    volk_32fc_x2_conjugate_dot_prod_32fc(&energy, d_block.data(), d_block.data(), block_len);
    d_n_held = 0;
    d_n_blocks = std::min(d_n_blocks + 1, most_blocks);
    d_mean += (std::complex<double>(sum) / double{ block_len } - d_mean) / d_n_blocks;
    d_power += (energy.real() / double{ block_len } - d_power) / d_n_blocks;

    const double by_chance = em::one_in::million / (d_n_blocks * block_len);
    const bool is_the_radios =
        std::norm(d_mean) > crowding * (by_chance + d_own_share) * (d_power - std::norm(d_mean));
    d_offset = is_the_radios ? gr_complex(d_mean) : 0;
}

} // namespace gr::sparsechan
