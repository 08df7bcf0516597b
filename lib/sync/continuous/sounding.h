// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/sounding_profile.h"
#include "sync/continuous/symbol_cutter.h"

#include <gnuradio/sparsechan/limits.h>

namespace gr::sparsechan {

//! A symbol with cells that serve for detection. They need not be pilots of the estimate.
struct known_symbol {
    //! Of its FFT window's first sample, from the frame's start.
    double window;
    //! n_bins values, DC in the middle, and zero where unknown. Not owned.
    const gr_complex* cells;
};

//! Symbols that are close enough in time to measure the channel together, as staggered pilots do.
using sounding = std::vector<known_symbol>;

//! How the channel differs between soundings that are some time apart.
struct sounding_change {
    //! In turns at DC, and in samples; the later sounding's less the earlier's.
    double turn, turn_variance, slide, slide_variance;
};

//! The cells that were received in some soundings of one frame.
struct sounded_cells {
    //! Soundings that \p stream does not hold are left out. To be tried at other shifts, the
    //! cells must have \p all_bins.
    sounded_cells(const stream_span& stream,
                  const signal_place& cut_at,
                  const symbol_shape& given_shape,
                  const std::vector<sounding>& soundings,
                  symbol_cutter& cutter,
                  bool all_bins = false);

    signal_place place;
    symbol_shape shape;
    int n_antennas, n_bins;
    std::vector<const sounding*> held;
    //! Antennas x symbols x n_bins.
    std::vector<gr_complex> cells;
};

//! The impulse responses that the soundings give, on each antenna.
class channel_soundings
{
public:
    //! The delays are \p delay_span samples about the guard's middle. The signal is taken to be
    //! \p shift carriers higher than it was cut for. Only \p most_carriers in the band's middle
    //! count.
    channel_soundings(const sounded_cells& received,
                      double delay_span,
                      symbol_cutter& cutter,
                      int shift = 0,
                      int most_carriers = limits::max_fft_len);

    //! As they were cut.
    const signal_place& place() const { return d_place; }
    //! Without looks if there was nothing to hear.
    const sounding_profile& profile() const { return d_profile; }
    //! From the frame's start.
    double mean_time() const;
    //! The gaps at which soundings are compared, rising.
    std::vector<double> gaps() const;
    //! The slide is searched up to \p reach samples from \p expected.
    sounding_change change_over(double gap, double expected, double reach);

private:
    //! The pairs of soundings that are 1, 2, 4... apart, and the outer two.
    std::vector<std::pair<int, int>> pairs() const;
    const gr_complex* response(int index, int antenna) const;
    void find_path_taps();

    signal_place d_place;
    int d_n_antennas;
    //! The band's middle, in cycles for each sample.
    double d_middle = 0;
    std::vector<double> d_times;
    //! Antennas x soundings x delays.
    std::vector<gr_complex> d_responses;
    sounding_profile d_profile;
    float d_noise = 1;
    //! The taps that hold paths, and the share of each that is not noise.
    std::vector<std::pair<int, float>> d_path_taps;
};

} // namespace gr::sparsechan
