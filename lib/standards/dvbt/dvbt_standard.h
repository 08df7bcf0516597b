// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sync/continuous/standard.h"

namespace gr::sparsechan::dvbt {

//! With no \p fft_len, both are searched for. Throws std::invalid_argument for a wrong one.
std::unique_ptr<continuous_standard> make_standard(std::optional<int> fft_len);

} // namespace gr::sparsechan::dvbt
