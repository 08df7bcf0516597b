// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/parity_checks.h"
#include "standards/wifi/wifi_format.h"

namespace gr::sparsechan::wifi {

//! Of blocks, in every matrix.
constexpr int ldpc_columns = 24;
constexpr std::array<int, 3> ldpc_word_lens = { 648, 1296, 1944 };

const kernels::parity_checks& ldpc_code(int word_len, code_rate rate);

//! How a payload is spread over codewords (IEEE 802.11-2020, 19.3.11.7.5).
struct ldpc_plan {
    //! \p n_available bits are those of the fewest symbols that hold \p n_payload at this rate.
    ldpc_plan(int n_payload, int n_available, code_rate rate);

    code_rate rate;
    int n_payload, n_words = 1, word_len;
    //! Zeros that fill the words' data, and are not sent.
    int n_shortened;
    //! Too much of the parity would be left out, so the frame has a further symbol.
    bool needs_more_symbols;
};

class ldpc_decoder
{
public:
    /*!
     * \param soft_bits  the \p n_sent bits of all words, scaled as for viterbi_decoder. They are
     *                   replaced by the decisions: positive for a one.
     * \param bytes      gets the payload, the first bit lowest. It must hold zeros.
     */
    void decode(const ldpc_plan& plan, std::int8_t* soft_bits, int n_sent, std::uint8_t* bytes);

private:
    std::vector<std::int16_t> d_word, d_room;
};

} // namespace gr::sparsechan::wifi
