// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/lte/lte_signals.h"

#include <volk/volk_alloc.hh>

namespace gr::sparsechan {
class fft_plans;
}

namespace gr::sparsechan::lte {

//! In samples at `least_rate`, as are all positions of the search.
constexpr int half_frame_len = static_cast<int>(frame_time) / 2 * least_fft_len;

//! Where a primary synchronisation signal may be, once in every half frame.
struct sync_candidate {
    int sector = 0;
    //! Of one of its FFT windows, by the strongest path.
    double position = 0;
    double cfo_hz = 0;
    //! Positive when the cell's clock is the faster.
    double clock_error = 0;
    //! The mean power of the correlations. Noise gives 1.
    float power = 0;
};

//! Correlates samples with the three primary signals, and adds up all their half frames.
class primary_search
{
public:
    primary_search(const std::vector<gr_complex>& samples, fft_plans& plans);

    //! The best place for each sector and each offset up to \p reach_hz, the strongest first.
    std::vector<sync_candidate> across_offsets(double reach_hz);
    //! The best place of the sector, with the clock's error searched finely.
    sync_candidate refined(int sector, double cfo_hz);
    //! The \p count best places of the sector, at the offset and the clock of \p like.
    std::vector<sync_candidate> others(int sector, const sync_candidate& like, int count);

private:
    void correlate(int sector, double cfo_hz);
    //! Adds the half frames' powers, each where a clock with this error would put it.
    void fold(double clock_error);
    sync_candidate highest(int sector, double cfo_hz, double clock_error) const;
    sync_candidate best_clock(int sector, double cfo_hz, int n_clocks);

    fft_plans& d_plans;
    int d_n_blocks, d_n_halves;
    volk::vector<gr_complex> d_spectra;
    std::array<volk::vector<gr_complex>, n_sectors> d_filters;
    //! For each position, with a margin at both ends.
    volk::vector<float> d_powers, d_folded;
};

} // namespace gr::sparsechan::lte
