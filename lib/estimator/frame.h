// SPDX-License-Identifier: GPL-3.0-or-later
// What every step is given: one frame, which none of them changes.
#pragma once

#include "estimator/calibration.h"
#include "estimator/clocks.h"
#include "estimator/pilot_plan.h"

namespace gr::sparsechan {

struct frame {
    const frame_view& view;
    const options& opt;
    const cell_map& cells;
    const pilot_plan& pilots;
    const demodulator& received;
    //! Those that count, and the factors by which their input has been multiplied.
    const list<antenna_input>& antennas;
    const calibration& radios;
    fft_plans& plans;

    const band& carriers() const { return cells.carriers(); }
    link_shape shape() const { return { size_of(antennas), cells.n_ports() }; }
    clock_prior known_clocks() const
    {
        // In carriers, and as a share: less would be lost to rounding.
        constexpr double least_std = 1e-12;
        const double cfo_std = std::max(view.cfo_hint_std.value_or(HUGE_VAL), least_std);
        return { { view.cfo_hint, 1 / square(cfo_std) },
                 std::clamp(view.sfo_std.value_or(usual_sfo), least_std, usual_sfo) };
    }
    real_row at_each_antenna(real_row row) const
    {
        return repeated(std::move(row), carriers().width(), size_of(antennas));
    }
};

} // namespace gr::sparsechan
