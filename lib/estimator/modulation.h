// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimator/frame_fit.h"

#include <deque>

namespace gr::sparsechan {

//! Recognises BPSK, 8PSK or a square QAM, at any scale, in data that were taken to be Gaussian.
//! Deciding on data then gains up to 6 dB.
class modulation_finder
{
public:
    //! The points at the scale at which they were sent, good until `forget`; null if none is far
    //! likelier than the others and than Gaussian data.
    const alphabet* recognise(const frame& given, const frame_fit& fit);
    void forget() { d_n_found = 0; }

private:
    //! At unit power. Each is studied when it is first needed.
    std::vector<std::optional<alphabet>> d_candidates;
    std::deque<alphabet> d_found;
    std::size_t d_n_found = 0;
};

} // namespace gr::sparsechan
