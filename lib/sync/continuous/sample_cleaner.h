// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <array>
#include <vector>

namespace gr::sparsechan {

/*!
 * \brief Takes a radio's DC offset out of a signal that never pauses, by a mean over many frames.
 *
 * Samples that are not finite, or too large to be squared, become zeros.
 */
class sample_cleaner
{
public:
    //! A mean that the signal's \p own_share of the power could explain is left in.
    explicit sample_cleaner(double own_share) : d_own_share(own_share) {}

    //! The result is valid until the next call.
    const gr_complex* clean(const gr_complex* samples, std::size_t count);

private:
    //! The offset changes only between blocks, however the samples come.
    static constexpr std::size_t block_len = 1024;

    void take_block(const gr_complex* block);

    double d_own_share;
    std::vector<gr_complex> d_cleaned;
    std::array<gr_complex, block_len> d_block{};
    std::size_t d_n_held = 0;
    double d_n_blocks = 0, d_power = 0;
    std::complex<double> d_mean;
    gr_complex d_offset;
};

} // namespace gr::sparsechan
