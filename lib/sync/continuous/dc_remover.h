// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/sample_buffer.h"

#include <array>

namespace gr::sparsechan {

//! Takes a radio's DC offset out of a signal that never pauses, by a mean over many frames.
class dc_remover
{
public:
    //! A mean that the signal's \p own_share of the power could explain is left in.
    explicit dc_remover(double own_share) : d_own_share(own_share) {}

    void append(const gr_complex* samples, std::size_t count, sample_buffer& out);

private:
    //! The offset changes only between blocks, however the samples come.
    static constexpr std::size_t block_len = 1024;

    void take_block();

    double d_own_share;
    std::array<gr_complex, block_len> d_block{}, d_cleaned{};
    std::size_t d_n_held = 0;
    double d_n_blocks = 0, d_power = 0;
    std::complex<double> d_mean;
    gr_complex d_offset;
};

} // namespace gr::sparsechan
