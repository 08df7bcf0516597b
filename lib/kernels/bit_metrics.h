// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <vector>

namespace gr::sparsechan::kernels {

//! Label bits that choose among 2^k points, whatever the other bits are.
struct bit_group {
    std::vector<gr_complex> points;
    //! For each of the k bits of an index into `points`, lowest first, its row of the output.
    std::vector<int> planes;
};

constexpr int max_label_bits = 16;
//! max_log_llrs needs this many floats of scratch memory for each point of a group.
constexpr std::size_t max_bit_lanes = 16;

//! Fills the group's rows of \p out, which are \p n_cells long. What is not finite becomes zero.
void max_log_llrs(const bit_group& group,
                  const gr_complex* cells,
                  const float* precisions,
                  std::size_t n_cells,
                  float* scratch,
                  float* out);

} // namespace gr::sparsechan::kernels
