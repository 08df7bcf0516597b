// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/preamble.h"

#include <optional>

namespace gr::sparsechan {

//! What a block shows of a preamble, the least first.
enum class preamble_sign {
    none,
    //! One may start in it, but more likely in a block to come.
    ahead,
    here
};

/*!
 * \brief Spares the search most blocks, when part of the preamble repeats.
 *
 * A repeat survives any offset and channel, and costs almost nothing to look for. A transmitter
 * that wakes late or leaks its carrier can spoil it, but then the power rises. The gate only saves
 * time: it lets through a few percent of noise, and everything if nothing repeats.
 */
class preamble_gate
{
public:
    //! For blocks of \p block_len samples, in whose first \p n_starts a preamble may start.
    preamble_gate(const preamble& sync, int block_len, int n_starts);

    //! The next block follows silence.
    void reset() { d_energy_before = 0; }

    /*!
     * \brief Looks for a preamble that explains over \p least_share of its samples.
     *
     * Takes each block of the stream in turn, divided by \p size and with no mean.
     */
    preamble_sign examine(const gr_complex* block, double size, float least_share);
    //! The same for a block from which something has since been taken out.
    preamble_sign examine_again(const gr_complex* block, float least_share);

private:
    //! Of the samples that would repeat if the preamble began so many chunks into the block.
    struct window {
        int start;
        //! The square of the share of their power that repeats.
        double coherence;
        //! The product of the energies of the two runs.
        double energies;
    };

    void measure_energies(const gr_complex* block);
    preamble_sign sign_of(const gr_complex* block, float least_share);
    //! None if no window repeats beyond chance, and in \p least_share of its power.
    std::optional<window> strongest_repeat(const gr_complex* block, float least_share);
    //! A short training field repeats at the preamble's lag too, but also at half of that.
    bool has_shorter_period(const gr_complex* block, const window& found) const;
    bool shows_onset(double energy_before) const;
    //! Of d_onset_chunks chunks.
    float energy_from(int chunk) const;

    int d_lag = 0;
    int d_chunk_len = 0;
    //! These count chunks.
    int d_first = 0;
    int d_repeat_chunks = 0;
    int d_onset_chunks = 0;
    int d_start_chunks = 0;
    int d_surely_on = 0;

    std::vector<gr_complex> d_correlations;
    std::vector<float> d_energies;
    //! Just before the next block, at the stream's own scale.
    double d_energy_before = 0;
    bool d_has_onset = false;
};

} // namespace gr::sparsechan
