// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/channel_estimate.h>
#include <gnuradio/sparsechan/frame_format.h>
#include <gnuradio/sparsechan/options.h>

#include <memory>

namespace gr::sparsechan {

//! One received frame. It owns none of the samples, cells or points that it names.
struct frame_view {
    //! ports x fft_len cells of one symbol, DC in the middle. A cell is known if any port's is
    //! non-zero.
    struct pilot_row {
        int symbol;
        const gr_complex* cells;
    };
    //! The data's points from one symbol on. None means Gaussian data.
    struct constellation_change {
        int symbol;
        const gr_complex* points;
        int n_points;
    };

    //! n_symbols rows of fft_len values: cells with DC in the middle, or samples with no prefix.
    //! They are the first antenna's; the strides below lead to the others'.
    const gr_complex* symbols = nullptr;
    int n_symbols = 0;
    bool time_domain = false;
    //! Both lists are in order of symbol, counted from the first sync word.
    std::vector<pilot_row> pilots;
    std::vector<constellation_change> constellations;

    //! Symbols after the sync words that were taken out upstream: the carrier lists start here.
    int symbols_skipped = 0;
    //! How many of the last symbol's occupied carriers, in the format's order, are not empty.
    std::optional<int> last_symbol_cells;
    //! The middle of the offset search, in carrier spacings. The estimate's `cfo` includes it.
    double cfo_hint = 0;
    //! How far from `cfo_hint` the offset can be. It overrides `options::max_cfo`.
    std::optional<double> cfo_reach;
    //! What a receiver knows that has followed the signal: the standard deviations of the offset
    //! about `cfo_hint`, in carrier spacings, and of the sample clock's relative error about zero.
    std::optional<double> cfo_hint_std, sfo_std;
    //! A rough response to start from, of any common phase, for frames with few known cells.
    //! It is shaped as `channel_estimate::response`.
    const gr_complex* response_hint = nullptr;
    //! A beamformer may have given each carrier a channel of its own, which one known symbol cannot
    //! tell from noise. The data are then first read through what each carrier has measured.
    bool is_precoded = false;

    //! Values from one antenna to the next, and from one symbol to the next. 0: packed as
    //! antennas x symbols x fft_len.
    std::size_t antenna_stride = 0, symbol_stride = 0;

    //! If symbols that hold nothing of use are left out: the number that each of the others had in
    //! the whole frame, rising. It sets only their times.
    std::vector<int> symbol_numbers;

    //! The fft_len values of one antenna's symbol.
    const gr_complex* symbol_at(int antenna, int symbol, int fft_len) const
    {
        const std::size_t to_symbol = symbol_stride != 0 ? symbol_stride : fft_len;
        const std::size_t to_antenna = antenna_stride != 0 ? antenna_stride : n_symbols * to_symbol;
        return symbols + antenna * to_antenna + symbol * to_symbol;
    }
};

/*!
 * \brief Where to put the symbols that follow the sync words. Either pointer may be null.
 *
 * Each has n_symbols - n_sync_words rows of fft_len values, DC in the middle, for one port after
 * the other. Carriers that never hold data or pilots, and all of a frame that gave no estimate,
 * are zero in both.
 */
struct equalized_view {
    //! Unsliced and unbiased, at the scale at which they were sent.
    gr_complex* cells = nullptr;
    //! The inverse of each cell's noise variance.
    float* precisions = nullptr;
    //! False leaves the ports mixed, each as if the others were silent: for a space-time code,
    //! which cancels them itself.
    bool separates_ports = true;
};

/*!
 * \brief Finds the sparse channel and the carrier offset of OFDM frames, by EM-MAP.
 *
 * It keeps its workspace between frames, but each result depends on its own frame alone.
 * Use one for each thread.
 */
class SPARSECHAN_API frame_estimator
{
public:
    //! Throws std::invalid_argument when the options are wrong, or do not suit the format.
    explicit frame_estimator(const frame_format& format, const options& opt = {});
    frame_estimator(frame_estimator&&) noexcept;
    frame_estimator& operator=(frame_estimator&&) noexcept;
    ~frame_estimator();

    //! Plans the FFTs that the format's frames may need, so that the first of them need not wait.
    void prepare();

    //! A bad frame does not throw: it gives a `status`. Reusing \p result saves allocations.
    void compute(const frame_view& frame, channel_estimate& result, equalized_view equalized = {});

private:
    class impl;
    std::unique_ptr<impl> d_impl;
};

} // namespace gr::sparsechan
