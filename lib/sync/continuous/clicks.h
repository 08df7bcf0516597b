// SPDX-License-Identifier: GPL-3.0-or-later
// The clicks that snapping shrimp, rain and rigging add to sound.
#pragma once

#include <gnuradio/gr_complex.h>

#include <vector>

namespace gr::sparsechan {

class fft_plans;

//! Zeros the clicks among one symbol's \p samples, of which \p n_sent are not silence. Returns
//! whether there were any.
bool blank_clicks(std::vector<gr_complex>& samples, int n_sent);

//! Whether known cells alone make peaks that would pass for clicks, as equal pilots do.
bool sounds_like_clicks(const std::vector<gr_complex>& known, int n_data, fft_plans& plans);

} // namespace gr::sparsechan
