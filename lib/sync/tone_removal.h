// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

namespace gr::sparsechan {

/*!
 * \brief If one steady tone is most of the samples' power, subtracts it, and their mean.
 *
 * Such a tone leaks from any FFT window into every carrier, so weighing carriers cannot undo it.
 * Returns whether there was one. Without one, this costs two passes over the samples.
 */
bool remove_tone(gr_complex* samples, int n_samples);

} // namespace gr::sparsechan
