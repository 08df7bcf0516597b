// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/detection.h"

#include <Eigen/Core>
#include <gnuradio/sparsechan/frame_format.h>

namespace gr::sparsechan {

/*!
 * \brief Undoes what happens within an FFT window: impulses, and changes of gain or phase.
 *
 * Either spreads over all carriers, so after the FFT it is only noise. An impulse shows as a peak,
 * and a change as a prefix that differs from its copy. A signal's own peaks leave the empty
 * carriers empty, so these confirm each repair, and say what the samples should have been.
 */
class window_repair
{
public:
    //! The format outlives it.
    explicit window_repair(const frame_format& format);

    /*!
     * \param sources  each symbol's window in the stream, with its prefix before it.
     * \param windows  copies of them, in rows. These are mended.
     */
    void mend(const detection& place,
              int antenna,
              const std::vector<const gr_complex*>& sources,
              gr_complex* windows);

private:
    using window = Eigen::Map<Eigen::VectorXcf>;

    //! At a scale at which the sync words have about unit power.
    struct symbol_sums {
        float energy, peak;
        //! Over the part of the prefix that no other symbol reaches, and its copy.
        float prefix_energy, copy_energy;
        gr_complex correlation;

        //! Of the copy's gain to the prefix's. Both have noise, so neither is taken for exact.
        gr_complex ratio() const;
        //! The share of their energy that is left when the copy is \p ratio times the prefix.
        float mismatch(gr_complex ratio) const;
    };

    void sum_symbols(const detection& place, const std::vector<const gr_complex*>& sources);
    //! What the carrier offset turns the signal by in one FFT length.
    gr_complex median_turn();
    //! The noise's share of the power.
    float median_mismatch();
    //! Sets d_work to \p samples, scaled and with the offset removed, and d_empty_cells from it.
    void load(const window& samples);
    //! Adds to d_trial_cells what \p sample at this place of a window puts there.
    void add_to_trial(Eigen::Index at, gr_complex sample);
    void store(window& samples) const;
    //! The most energy that a symbol's own peaks can have, against that of those beside it.
    float own_peaks(int symbol) const;
    //! Returns whether it changed d_work.
    bool remove_impulses(float typical_energy, float own_peaks, float noise_share);
    //! The samples at d_hit that best empty d_trial_cells again, in d_trial.
    void fill_hits(float noise_share);
    bool level_gain(gr_complex ratio);

    const frame_format& d_format;
    int d_fft_len;
    int d_cp_len;
    //! A row of the DFT for each of some empty carriers.
    Eigen::Matrix<gr_complex, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> d_empty_carriers;

    float d_scale = 1;
    double d_cfo = 0;
    int d_n_pairs = 0;
    std::vector<symbol_sums> d_sums;
    std::vector<std::pair<float, int>> d_ranked;
    std::vector<Eigen::Index> d_hit;
    Eigen::VectorXcf d_turns, d_work, d_trial, d_empty_cells, d_trial_cells;
};

} // namespace gr::sparsechan
