// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/symbol_cutter.h"

namespace gr::sparsechan {

//! What the guards of a run of symbols tell, with no cell known.
struct guard_match {
    //! The first symbol that starts in the run, by the strongest path. The offset is known but for
    //! whole carriers, and not at all from silent guards.
    signal_place place;
    double cfo_deviation = 0;
    //! In nats, against noise.
    double evidence = 0;
    //! The least share of the power that the prefixes show to be signal.
    double signal_share = 0;
};

/*!
 * \brief Folds the symbols in \p range onto each other, to find their prefixes or their silence.
 *
 * A prefix comes again after an FFT length, turned by the carrier offset. \p symbol_len is the mean
 * time from one symbol to the next. The clock is taken to be off by \p sfo, which must not be wrong
 * by more than half a sample in an FFT length.
 */
guard_match fold_guards(const stream_span& stream,
                        sample_range range,
                        const symbol_shape& shape,
                        double symbol_len,
                        double sfo);

/*!
 * \brief A start at which the windows of so many symbols are clear of each other's echoes.
 *
 * \p strongest is what fold_guards() gave. A prefix matches its symbol's end best between the last
 * echo's arrival and the end of the first path's prefix.
 */
double clearest_start(const stream_span& stream,
                      const signal_place& strongest,
                      const symbol_shape& shape,
                      double symbol_len,
                      int n_symbols);

} // namespace gr::sparsechan
