// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/data_cells.h"
#include "grid/soft_bits.h"
#include "standards/wifi/viterbi.h"
#include "standards/wifi/wifi_format.h"

namespace gr::sparsechan::wifi {

//! What a frame's SIGNAL field says.
struct signal_field {
    int rate_index = 0; //!< Into `rates`.
    int length = 0;     //!< In bytes, with the FCS.

    const wifi::rate& rate() const { return rates[rate_index]; }
    int data_symbols() const { return rate().data_symbols(length); }
};

/*!
 * \brief Goes from equalized symbols to bits, and back.
 *
 * Symbols are rows of fft_len cells, DC in the middle. Use one object for each thread.
 */
class codec
{
public:
    codec();

    const std::vector<gr_complex>& points(const signal_field& signal) const
    {
        return d_mappings[signal.rate_index].points;
    }

    //! Nothing when the symbol is blank, the parity wrong, or the rate or the length impossible.
    std::optional<signal_field> decode_signal(const gr_complex* cells, const float* precisions);

    //! Whether the symbol just read as SIGNAL could as well begin the data of a 6 Mb/s frame.
    bool could_be_service() const;

    //! Decodes the symbols after SIGNAL into the frame's bytes, whether or not they are right.
    void decode_data(const signal_field& signal,
                     const gr_complex* cells,
                     const float* precisions,
                     std::vector<std::uint8_t>& frame);

    //! Writes the data cells that were sent, if the last field decoded was decoded rightly.
    void reencode(gr_complex* cells) const;

private:
    //! How the bits of one rate lie in a symbol.
    struct mapping {
        explicit mapping(const rate& rate);

        std::vector<gr_complex> points;
        soft_demapper demapper;
        //! For each bit of the rate-1/2 code, plane * n_data_carriers + cell, or `punctured`.
        std::vector<std::uint16_t> places;
    };

    //! Fills d_bytes with the \p n_bits bits that come before the code's tail.
    void decode(int rate_index, int n_bits, const gr_complex* cells, const float* precisions);

    std::vector<mapping> d_mappings;
    const data_carriers d_carriers{ format(), 0 };
    viterbi_decoder d_viterbi;
    std::vector<std::int8_t> d_soft_bits;

    //! The last field as it entered the encoder: scrambled, with its tail and padding.
    std::vector<std::uint8_t> d_bytes;
    int d_rate_index = 0;
    int d_n_symbols = 0;
};

} // namespace gr::sparsechan::wifi
