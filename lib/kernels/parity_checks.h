// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <vector>

namespace gr::sparsechan::kernels {

//! An identity matrix whose row r has its one in column r + shift, cyclically.
struct shifted_block {
    int column, shift;
};

/*!
 * \brief The checks of a quasi-cyclic LDPC code.
 *
 * The decoder keeps each column's beliefs in the order of the block that last wrote them, so a
 * block is read with one unaligned load.
 */
struct parity_checks {
    //! The most blocks in a row.
    static constexpr int max_degree = 32;

    struct edge {
        int column;
        //! Its shift beyond that of the column's block before it, and beyond that of the last.
        int from_previous, from_last;
    };

    parity_checks(int block_len,
                  int n_columns,
                  const std::vector<std::vector<shifted_block>>& rows);

    int block_len;
    std::vector<edge> edges;
    //! Of each row, in `edges`.
    std::vector<int> degrees;
    std::vector<int> last_shifts;
};

//! A belief is ln P(0) / P(1) times this.
constexpr int beliefs_per_llr = 20;
//! No belief that goes in is larger.
constexpr std::int16_t certain_belief = 100 * beliefs_per_llr;

/*!
 * \brief Layered belief propagation, until all checks hold or they cease to get better.
 * \param beliefs  one for each bit of the codeword. They are replaced by the posteriors.
 * \return whether all checks hold.
 */
bool propagate_beliefs(const parity_checks& code,
                       int most_iterations,
                       std::int16_t* beliefs,
                       std::vector<std::int16_t>& room);

} // namespace gr::sparsechan::kernels
