// SPDX-License-Identifier: GPL-3.0-or-later
// What every step is given: one frame, which none of them changes.
#pragma once

#include "estimator/demodulator.h"
#include "estimator/pilot_plan.h"

namespace gr::sparsechan {

struct frame {
    const frame_view& view;
    const options& opt;
    const cell_map& cells;
    const pilot_plan& pilots;
    const demodulator& received;
    //! The factor by which the input has been multiplied.
    float scale;
    fft_plans& plans;

    const band& carriers() const { return cells.carriers(); }
};

} // namespace gr::sparsechan
