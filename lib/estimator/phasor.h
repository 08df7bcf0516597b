// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/rows.h"

namespace gr::sparsechan {

//! exp(2j pi turns), which stays exact after many turns.
inline std::complex<double> unit(double turns)
{
    return std::polar(1.0, two_pi * std::remainder(turns, 1));
}

} // namespace gr::sparsechan
