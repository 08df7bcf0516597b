// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/standard.h"

namespace gr::sparsechan::dvbt {

//! With no \p fft_len, both are searched for. Throws std::invalid_argument for a wrong one. The
//! stream has \p oversampling times the signal's own rate.
std::unique_ptr<continuous_standard> make_standard(std::optional<int> fft_len, double oversampling);

//! Whether a longer FFT can take the place of resampling, as at 10 Msamples/s in 8 MHz.
bool can_cut_at(double oversampling);

} // namespace gr::sparsechan::dvbt
