// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/cell_math.h"

#include <gnuradio/gr_complex.h>

#include <memory>

namespace gr::sparsechan {

//! A constellation, with what the E-step needs to know of it.
struct alphabet : kernels::point_set {
    alphabet(const gr_complex* first_point, int n_points);

    void scale_by(float factor);

    //! The squared relative error of the response at which the outermost points meet a boundary.
    float margin = 0;
    //! A turn by one over this puts every point on another.
    int symmetry = 1;
};

//! Keeps the alphabets of recent frames, since studying one takes far longer than a frame.
class alphabet_cache
{
public:
    //! Null for no points, which means Gaussian data.
    std::shared_ptr<const alphabet> find(const gr_complex* points, int n_points);

private:
    std::vector<std::shared_ptr<const alphabet>> d_recent;
};

} // namespace gr::sparsechan
