// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/preamble.h"

namespace gr::sparsechan {

/*!
 * \brief Spares the search most blocks, when part of the preamble repeats.
 *
 * A repeat survives any offset and channel, and costs almost nothing to look for. The gate only
 * saves time: it lets through a few percent of noise, and everything if nothing repeats.
 */
class repetition_gate
{
public:
    //! For blocks of \p block_len samples, in whose first \p n_starts a preamble may start.
    repetition_gate(const preamble& sync, int block_len, int n_starts);

    //! \p block is as kernels::centre() leaves it.
    bool passes(const gr_complex* block);

private:
    int d_lag = 0;
    int d_first = 0;
    int d_chunk_len = 0;
    int d_window_chunks = 0;
    std::vector<gr_complex> d_correlations;
    std::vector<float> d_early_energies;
    std::vector<float> d_late_energies;
};

} // namespace gr::sparsechan
