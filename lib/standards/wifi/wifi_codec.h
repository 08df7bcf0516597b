// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "grid/soft_bits.h"
#include "standards/wifi/viterbi.h"
#include "standards/wifi/wifi_signalling.h"

#include <map>

namespace gr::sparsechan::wifi {

//! Rows of cells with DC in the middle, and their precisions: `n_rows` for one stream after
//! another.
struct equalized_rows {
    const gr_complex* cells;
    const float* precisions;
    //! A field's symbols beyond these are taken as lost.
    int n_rows;
};

//! Goes from equalized symbols to bits, and back. Use one object for each thread.
class codec
{
public:
    //! The \p n_bits of a signalling field, the first lowest. None when its rows are blank.
    std::optional<std::uint64_t> decode_signalling(equalized_rows rows, int n_bits);

    //! Whether the symbol just read as SIGNAL could as well begin the data of a 6 Mb/s frame.
    bool could_be_service() const;

    //! Gives the field's bytes, whether or not they are right.
    void
    decode_data(const data_field& field, equalized_rows rows, std::vector<std::uint8_t>& bytes);

    /*!
     * \brief Writes the data cells that were sent, if the last field decoded was decoded rightly.
     *
     * Each symbol has \p rows_per_symbol rows, which begin with those of its streams.
     */
    void reencode(gr_complex* cells, int rows_per_symbol = 1);

private:
    //! How the bits of one mode lie in a symbol.
    struct mapping {
        explicit mapping(const mode& own);

        soft_demapper demapper;
        //! A plane is a row with one bit of each cell of one stream.
        int row_len, n_planes;
        //! For each encoder's bits before puncturing: where in the planes, or else just past them.
        std::vector<std::uint16_t> places;
    };

    //! Fills d_bytes with the field's bits before the code's tail.
    void decode(const data_field& field, equalized_rows rows);
    void demap(equalized_rows rows);
    void decode_convolutional();
    void encode_convolutional();

    std::map<decltype(mode().key()), mapping> d_mappings;
    viterbi_decoder d_viterbi;
    ldpc_decoder d_ldpc;

    //! The last field, and its bits as they entered the encoders: scrambled, with tail and padding.
    data_field d_field;
    mapping* d_mapping = nullptr;
    std::vector<std::uint8_t> d_bytes;
    //! All of one encoder, and then those of the next.
    std::vector<std::int8_t> d_soft_bits;
    std::vector<std::int8_t> d_planes;
    std::vector<float> d_llrs;
    std::vector<std::uint8_t> d_bytes_of_one;
};

} // namespace gr::sparsechan::wifi
